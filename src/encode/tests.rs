use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest as LogsRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest as MetricsRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest as TraceRequest;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use prost::Message;
use serde::de::DeserializeOwned;

use super::*;
use crate::counters::{HISTOGRAM_BOUNDS_MS, Measure, Temporality};
use crate::model::{Detail, Fingerprint, Identity, Name, Prompt, Turn, TurnEnded, WireCreated};

static PRICE: Price = Price {
    api_model: None,
    cost: None,
};

fn decode<R: Message + Default + DeserializeOwned>(body: &[u8], json: bool) -> R {
    if json {
        assert!(!body.contains(&b'\n'));
        serde_json::from_slice(body).unwrap()
    } else {
        R::decode(body).unwrap()
    }
}

/// Its texts look like the places where a JSON request is put together.
fn envelope() -> Envelope {
    let awkward = "\"logRecords\":[\"spans\":[\"scopeLogs\":[\n";
    Envelope {
        version: awkward.to_owned(),
        resource: [(awkward.to_owned(), awkward.to_owned())].into(),
        custom: [("team".to_owned(), awkward.to_owned())].into(),
        ..Envelope::default()
    }
}

/// Neighbours differ in how many attributes they have, and in their types.
fn events() -> Vec<Event> {
    let event = |number: u64| Event {
        identity: Identity {
            fingerprint: Fingerprint(number),
            wire_created: WireCreated::new(1),
        },
        time: Millis::new(number),
        agent_name: number.is_multiple_of(5).then(|| Name::fixed("coder")),
        turn: None,
        detail: match number % 3 {
            0 => Detail::Prompt(Prompt {
                length: number,
                command: None,
            }),
            1 => Detail::TurnEnded(TurnEnded {
                outcome: Name::fixed("failed"),
                duration_ms: u64::MAX,
                error_code: Some(Name::fixed("code")),
            }),
            _ => Detail::Turn(Turn {
                outcome: number.is_multiple_of(2).then(|| Name::fixed("failed")),
                ..Turn::default()
            }),
        },
    };
    (1..=300).map(event).collect()
}

fn request(encoder: &mut Encoder, signal: Signal, events: &[Event], most_bytes: usize) -> Request {
    let origin = Origin::default();
    let records = events.iter().filter_map(|event| {
        Some(Record {
            time_nanos: event.time.nanos(),
            stream: event.streams().find(|stream| stream.signal() == signal)?,
            origin: &origin,
            event,
            project: None,
            price: &PRICE,
            place: None,
        })
    });
    encoder.records(signal, &envelope(), records, most_bytes)
}

#[test]
fn json_and_protobuf_say_the_same() {
    let body = |signal, json| request(&mut Encoder::new(json), signal, &events(), usize::MAX).body;
    let logs = [false, true].map(|json| decode::<LogsRequest>(&body(Signal::Logs, json), json));
    assert_eq!(
        logs[0].resource_logs[0].scope_logs[0].log_records.len(),
        200
    );
    assert_eq!(logs[0], logs[1]);
    let spans = [false, true].map(|json| decode::<TraceRequest>(&body(Signal::Traces, json), json));
    assert_eq!(spans[0].resource_spans[0].scope_spans[0].spans.len(), 100);
    assert_eq!(spans[0], spans[1]);
}

#[test]
fn a_message_keeps_nothing_of_the_one_before() {
    let mut used = Encoder::new(false);
    for one in events().chunks(1) {
        for signal in [Signal::Logs, Signal::Traces] {
            let fresh = request(&mut Encoder::new(false), signal, one, 0);
            assert_eq!(request(&mut used, signal, one, 0).body, fresh.body);
        }
    }
}

#[test]
fn a_request_has_its_first_record_and_as_many_more_as_fit() {
    for json in [false, true] {
        let mut encoder = Encoder::new(json);
        for most_bytes in (0..40_000).step_by(997) {
            let Request { body, items } =
                request(&mut encoder, Signal::Logs, &events(), most_bytes);
            let logs: LogsRequest = decode(&body, json);
            assert_eq!(logs.resource_logs[0].scope_logs[0].log_records.len(), items);
            assert!(items == 1 || (body.len()..body.len() + 1500).contains(&most_bytes));
        }
    }
}

#[test]
fn each_temporality_has_a_metric_of_its_own() {
    let key = |measure, temporality| SeriesKey {
        measure,
        session: None,
        project: None,
        shared: Fingerprint(0),
        temporality,
        repeat_of: None,
    };
    let keys = [
        key(Measure::Commits, Temporality::Cumulative),
        key(
            Measure::FirstToken(model::Served::by_anyone(Name::unknown())),
            Temporality::Delta,
        ),
        key(Measure::Commits, Temporality::Delta),
        key(Measure::Commits, Temporality::Cumulative),
    ];
    let point = Point {
        amounts: vec![1; HISTOGRAM_BOUNDS_MS.len() + 2],
        start: Millis::new(1),
        time: Millis::new(2),
    };
    let points = keys.each_ref().map(|key| SeriesPoint {
        key,
        project: None,
        point: &point,
    });
    let [protobuf, json] = [false, true].map(|json| {
        decode::<MetricsRequest>(&Encoder::new(json).points(&envelope(), &points).body, json)
    });
    assert_eq!(protobuf, json);
    let metrics = protobuf.resource_metrics[0].scope_metrics[0].metrics.iter();
    let shapes = metrics.map(|metric| match &metric.data {
        Some(Data::Sum(sum)) => ("sum", sum.aggregation_temporality, sum.data_points.len()),
        Some(Data::Histogram(all)) => (
            "histogram",
            all.aggregation_temporality,
            all.data_points.len(),
        ),
        other => panic!("{other:?}"),
    });
    assert_eq!(
        Vec::from_iter(shapes),
        [("sum", 1, 1), ("sum", 2, 2), ("histogram", 1, 1)]
    );
}

#[test]
fn a_probe_has_a_resource_and_a_scope_and_no_data() {
    for json in [false, true] {
        let request: MetricsRequest = decode(&probe(Signal::Metrics, json), json);
        let group = &request.resource_metrics[0];
        assert_eq!(
            group.resource.as_ref().unwrap().attributes[0].key,
            "service.name"
        );
        assert_eq!(
            group.scope_metrics[0].scope.as_ref().unwrap().name,
            "kimi-otel"
        );
        assert_eq!(group.scope_metrics[0].metrics, []);
    }
}
