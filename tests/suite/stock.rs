//! Our requests are those that the stock `opentelemetry-otlp` exporter makes of the same data.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use opentelemetry::logs::{self, LogRecord, Logger, LoggerProvider};
use opentelemetry::trace::{SpanContext, SpanKind, Status, TraceState};
use opentelemetry::{Array, InstrumentationScope, KeyValue, SpanId, TraceFlags, TraceId};
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1 as common;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::logs::SdkLoggerProvider;
use opentelemetry_sdk::trace::{BatchSpanProcessor, SpanData, SpanProcessor};
use prost::Message;
use serde_json::Value;

use crate::support::*;

/// What we send of one signal, flattened and as it is. All of it fits one request.
fn ours<R: Message + Default>(signal: &str) -> (Received, R) {
    let elsewhere = Sink::start(None);
    let (variable, other) = match signal {
        "logs" => ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "traces"),
        _ => ("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "logs"),
    };
    let user = User::with_case("c-tools")
        .with("OTEL_RESOURCE_ATTRIBUTES", "team=platform")
        .with(variable, format!("{}/v1/{other}", elsewhere.url));
    let sent = user.export(&["--final", "--signals", "logs,traces"]);
    (sent, only_request(&user.sink))
}

fn only_request<R: Message + Default>(sink: &Sink) -> R {
    let log = sink.log();
    assert_eq!(log.bodies.len(), 1);
    R::decode(&log.bodies[0][..]).unwrap()
}

fn to_sink<B: WithExportConfig + WithHttpConfig>(builder: B, sink: &Sink, signal: &str) -> B {
    let client = reqwest::blocking::Client::builder().no_proxy().build();
    builder
        .with_http_client(client.unwrap())
        .with_protocol(Protocol::HttpBinary)
        .with_endpoint(format!("{}/v1/{signal}", sink.url))
}

fn scope() -> InstrumentationScope {
    InstrumentationScope::builder("kimi-otel")
        .with_version(env!("CARGO_PKG_VERSION"))
        .build()
}

fn pair((key, value): (&String, &Value)) -> KeyValue {
    let value = match value {
        Value::String(text) => text.clone().into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Array(texts) => {
            let texts = texts
                .iter()
                .map(|text| text.as_str().unwrap().to_owned().into());
            opentelemetry::Value::Array(Array::String(texts.collect()))
        }
        number if number.is_f64() => number.as_f64().unwrap().into(),
        number => opentelemetry::Value::I64(number.as_i64().unwrap()),
    };
    KeyValue::new(key.clone(), value)
}

fn resource(item: &Item) -> Resource {
    Resource::builder_empty()
        .with_attributes(item.resource.iter().map(pair))
        .build()
}

fn time(nanos: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_nanos(nanos)
}

fn trace_id(bytes: &[u8]) -> TraceId {
    TraceId::from_bytes(bytes.try_into().unwrap())
}

fn span_id(bytes: &[u8]) -> SpanId {
    bytes.try_into().map_or(SpanId::INVALID, SpanId::from_bytes)
}

fn sort(attributes: &mut [common::KeyValue]) {
    attributes.sort_by(|a, b| a.key.cmp(&b.key));
}

#[test]
fn log_records() {
    let (sent, mut ours) = ours::<ExportLogsServiceRequest>("logs");
    assert!(sent.logs.iter().any(|log| !log.span.is_empty()));
    let sink = Sink::start(None);
    let exporter = to_sink(
        opentelemetry_otlp::LogExporter::builder().with_http(),
        &sink,
        "logs",
    );
    let provider = SdkLoggerProvider::builder()
        .with_resource(resource(&sent.logs[0]))
        .with_batch_exporter(exporter.build().unwrap())
        .build();
    let logger = provider.logger_with_scope(scope());
    for log in &sent.logs {
        let mut record = logger.create_log_record();
        record.set_body(log.name.clone().into());
        record.set_timestamp(time(log.time));
        record.set_observed_timestamp(time(log.time));
        if !log.span.is_empty() {
            record.set_trace_context(trace_id(&log.trace), span_id(&log.span), None);
        }
        for KeyValue { key, value, .. } in log.attributes.iter().map(pair) {
            let value: logs::AnyValue = match value {
                opentelemetry::Value::Bool(flag) => flag.into(),
                opentelemetry::Value::I64(number) => number.into(),
                opentelemetry::Value::F64(number) => number.into(),
                text => text.to_string().into(),
            };
            record.add_attribute(key, value);
        }
        logger.emit(record);
    }
    provider.shutdown().unwrap();

    let mut stock: ExportLogsServiceRequest = only_request(&sink);
    sort(&mut stock.resource_logs[0].resource.as_mut().unwrap().attributes);
    for record in &mut ours.resource_logs[0].scope_logs[0].log_records {
        sort(&mut record.attributes);
    }
    assert_eq!(ours, stock);
}

#[test]
fn spans() {
    let (sent, mut ours) = ours::<ExportTraceServiceRequest>("traces");
    assert!(sent.spans.iter().any(|span| span.failed));
    let sink = Sink::start(None);
    let exporter = to_sink(
        opentelemetry_otlp::SpanExporter::builder().with_http(),
        &sink,
        "traces",
    );
    let mut processor = BatchSpanProcessor::builder(exporter.build().unwrap()).build();
    processor.set_resource(&resource(&sent.spans[0]));
    for span in &sent.spans {
        let (trace, id) = (trace_id(&span.trace), span_id(&span.span));
        let is_call = span.name.starts_with("chat ");
        processor.on_end(SpanData {
            span_context: SpanContext::new(trace, id, TraceFlags::SAMPLED, false, TraceState::NONE),
            parent_span_id: span_id(&span.parent),
            parent_span_is_remote: false,
            span_kind: if is_call {
                SpanKind::Client
            } else {
                SpanKind::Internal
            },
            name: span.name.clone().into(),
            start_time: time(span.start),
            end_time: time(span.time),
            attributes: span.attributes.iter().map(pair).collect(),
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: if span.failed {
                Status::error("")
            } else {
                Status::Unset
            },
            instrumentation_scope: scope(),
        });
    }
    processor.shutdown().unwrap();

    let mut stock: ExportTraceServiceRequest = only_request(&sink);
    sort(
        &mut stock.resource_spans[0]
            .resource
            .as_mut()
            .unwrap()
            .attributes,
    );
    for span in &mut stock.resource_spans[0].scope_spans[0].spans {
        // We leave out the optional flags, and a status that says nothing.
        span.flags = 0;
        span.status.take_if(|status| *status == Default::default());
    }
    for span in &mut ours.resource_spans[0].scope_spans[0].spans {
        sort(&mut span.attributes);
    }
    assert_eq!(ours, stock);
}
