//! Requests, decoded with the official messages and flattened for assertions.

use std::collections::BTreeMap;
use std::ops::Index;

use kimi_otel::model::Signal;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{metric::Data, number_data_point};
use prost::Message;
use serde_json::{Value, json};

pub type Attributes = BTreeMap<String, Value>;

/// A log record, span or point. Indexing gives an attribute, or null.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Item {
    /// A record's body, or a span's or metric's name.
    pub name: String,
    pub attributes: Attributes,
    pub resource: Attributes,
    pub start: u64,
    pub time: u64,
    pub trace: Vec<u8>,
    pub span: Vec<u8>,
    pub parent: Vec<u8>,
    pub failed: bool,
    pub unit: String,
    /// A histogram's is its count.
    pub value: f64,
    pub is_delta: bool,
}

impl Index<&str> for Item {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        self.attributes.get(key).unwrap_or(&Value::Null)
    }
}

impl Item {
    pub fn pick(&self, keys: &[&str]) -> Value {
        keys.iter().map(|key| self[key].clone()).collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Received {
    pub logs: Vec<Item>,
    pub points: Vec<Item>,
    pub spans: Vec<Item>,
}

impl Received {
    pub fn from_lines(text: &str) -> Self {
        let mut received = Self::default();
        text.lines()
            .for_each(|line| received.add_json(line.as_bytes()));
        received
    }

    pub fn add_protobuf(&mut self, signal: Signal, body: &[u8]) {
        match signal {
            Signal::Logs => self.add_logs(Message::decode(body).unwrap()),
            Signal::Metrics => self.add_metrics(Message::decode(body).unwrap()),
            Signal::Traces => self.add_spans(Message::decode(body).unwrap()),
        }
    }

    pub fn add_json(&mut self, body: &[u8]) {
        assert!(
            memchr::memmem::find(body, b":null").is_none(),
            "the Collector refuses a null"
        );
        match body[br#"{"resource"#.len()] {
            b'L' => self.add_logs(serde_json::from_slice(body).unwrap()),
            b'M' => self.add_metrics(serde_json::from_slice(body).unwrap()),
            _ => self.add_spans(serde_json::from_slice(body).unwrap()),
        }
    }

    fn add_logs(&mut self, request: ExportLogsServiceRequest) {
        for group in request.resource_logs {
            let resource = attributes(group.resource.unwrap().attributes);
            for record in group
                .scope_logs
                .into_iter()
                .flat_map(|scope| scope.log_records)
            {
                assert_eq!(
                    (record.observed_time_unix_nano, &*record.event_name),
                    (record.time_unix_nano, "")
                );
                let name = value(record.body.unwrap()).as_str().unwrap().to_owned();
                let (time, trace, span) = (record.time_unix_nano, record.trace_id, record.span_id);
                self.logs.push(Item {
                    time,
                    trace,
                    span,
                    ..item(name, record.attributes, &resource)
                });
            }
        }
    }

    fn add_spans(&mut self, request: ExportTraceServiceRequest) {
        for group in request.resource_spans {
            let resource = attributes(group.resource.unwrap().attributes);
            for span in group.scope_spans.into_iter().flat_map(|scope| scope.spans) {
                self.spans.push(Item {
                    start: span.start_time_unix_nano,
                    time: span.end_time_unix_nano,
                    trace: span.trace_id,
                    span: span.span_id,
                    parent: span.parent_span_id,
                    failed: span.status.is_some_and(|status| status.code == 2),
                    ..item(span.name, span.attributes, &resource)
                });
            }
        }
    }

    fn add_metrics(&mut self, request: ExportMetricsServiceRequest) {
        for group in request.resource_metrics {
            let resource = attributes(group.resource.unwrap().attributes);
            for metric in group
                .scope_metrics
                .into_iter()
                .flat_map(|scope| scope.metrics)
            {
                let mut push = |labels, start, time, value, temporality| {
                    let (unit, is_delta) = (metric.unit.clone(), temporality == 1);
                    self.points.push(Item {
                        start,
                        time,
                        value,
                        unit,
                        is_delta,
                        ..item(metric.name.clone(), labels, &resource)
                    });
                };
                let (numbers, temporality) = match metric.data.clone().unwrap() {
                    Data::Sum(sum) if sum.is_monotonic => {
                        (sum.data_points, sum.aggregation_temporality)
                    }
                    Data::Gauge(gauge) => (gauge.data_points, 0),
                    Data::Histogram(histogram) => {
                        for point in histogram.data_points {
                            assert_eq!(point.bucket_counts.len(), point.explicit_bounds.len() + 1);
                            let (start, time) = (point.start_time_unix_nano, point.time_unix_nano);
                            push(
                                point.attributes,
                                start,
                                time,
                                point.count as f64,
                                histogram.aggregation_temporality,
                            );
                        }
                        continue;
                    }
                    other => panic!("{other:?}"),
                };
                for point in numbers {
                    let Some(number_data_point::Value::AsDouble(value)) = point.value else {
                        panic!("{point:?}")
                    };
                    push(
                        point.attributes,
                        point.start_time_unix_nano,
                        point.time_unix_nano,
                        value,
                        temporality,
                    );
                }
            }
        }
    }

    pub fn events(&self, name: &str) -> Vec<&Item> {
        self.logs
            .iter()
            .filter(|log| log["event.name"] == name)
            .collect()
    }

    pub fn calls(&self) -> Vec<&Item> {
        self.events("api_request")
    }

    /// Some attributes of each event of one name.
    pub fn table(&self, name: &str, keys: &[&str]) -> Value {
        self.events(name)
            .iter()
            .map(|event| event.pick(keys))
            .collect()
    }

    /// The output tokens of each distinct call, sorted. Panics if a repeat differs from the first.
    pub fn distinct_outputs(&self) -> Vec<u64> {
        let mut first = BTreeMap::new();
        for log in &self.logs {
            assert_eq!(
                *first
                    .entry(log["log.record.uid"].to_string())
                    .or_insert(log),
                log,
                "a repeat differs"
            );
        }
        let mut outputs: Vec<_> = first
            .values()
            .filter_map(|log| log["output_tokens"].as_u64())
            .collect();
        outputs.sort_unstable();
        outputs
    }

    /// Each series' points in the order that they arrived.
    pub fn series(&self, metric: &str, with: &[(&str, &str)]) -> Vec<Vec<&Item>> {
        let mut series = BTreeMap::<_, Vec<_>>::new();
        for point in self.points.iter().filter(|p| {
            p.name.ends_with(metric) && with.iter().all(|(key, value)| p[key] == *value)
        }) {
            let instance = &point.resource["service.instance.id"];
            let labels = (&point.name, instance, &point.attributes, point.is_delta);
            series.entry(format!("{labels:?}")).or_default().push(point);
        }
        series.into_values().collect()
    }

    /// What a backend would add up. Panics if a counter fell.
    pub fn total(&self, metric: &str, with: &[(&str, &str)]) -> f64 {
        let total = |mut points: Vec<&Item>| {
            if points[0].is_delta {
                points.sort_by_key(|point| (point.start, point.time));
                points.dedup();
                return points.iter().map(|point| point.value).sum();
            }
            assert!(
                points.is_sorted_by(|a, b| a.value <= b.value),
                "a counter fell: {points:?}"
            );
            points[points.len() - 1].value
        };
        self.series(metric, with).into_iter().map(total).sum()
    }

    /// What Prometheus makes of it: the deltas, and the rises of each series, where a fall is a reset.
    pub fn increase(&self, metric: &str) -> f64 {
        let mut series = BTreeMap::<_, Vec<_>>::new();
        for point in self.points.iter().filter(|p| p.name.ends_with(metric)) {
            let instance = &point.resource["service.instance.id"];
            let labels = (&point.name, instance, &point.attributes, point.is_delta);
            series.entry(format!("{labels:?}")).or_default().push(point);
        }
        let increase = |mut points: Vec<&Item>| -> f64 {
            points.sort_by_key(|point| point.time);
            points.dedup();
            if points[0].is_delta {
                return points.iter().map(|point| point.value).sum();
            }
            let rise = |pair: &[&Item]| match (pair[0].value, pair[1].value) {
                (before, after) if after < before => after,
                (before, after) => after - before,
            };
            points.windows(2).map(rise).sum()
        };
        series.into_values().map(increase).sum()
    }

    /// Every call arrived, each repeat was identical, and the counters are exact.
    #[track_caller]
    pub fn assert_has(&self, outputs: &[u64]) {
        let mut outputs = outputs.to_vec();
        outputs.sort_unstable();
        assert_eq!(self.distinct_outputs(), outputs);
        assert_eq!(
            self.total("token.usage", &[("type", "output")]),
            outputs.iter().sum::<u64>() as f64
        );
        assert_eq!(self.total("api_request.count", &[]), outputs.len() as f64);
    }
}

fn item(name: String, own: Vec<KeyValue>, resource: &Attributes) -> Item {
    Item {
        name,
        attributes: attributes(own),
        resource: resource.clone(),
        ..Item::default()
    }
}

fn attributes(pairs: Vec<KeyValue>) -> Attributes {
    let count = pairs.len();
    let map: Attributes = pairs
        .into_iter()
        .map(|pair| (pair.key, value(pair.value.unwrap())))
        .collect();
    assert_eq!(map.len(), count, "a key is repeated in {map:?}");
    map
}

fn value(any: AnyValue) -> Value {
    match any.value.unwrap() {
        any_value::Value::StringValue(text) => json!(text),
        any_value::Value::BoolValue(flag) => json!(flag),
        any_value::Value::IntValue(number) => json!(number),
        any_value::Value::DoubleValue(number) => json!(number),
        any_value::Value::ArrayValue(array) => array.values.into_iter().map(value).collect(),
        other => panic!("{other:?}"),
    }
}
