//! A request as OTLP/JSON, by way of the official messages.

use std::io;

use memchr::{memmem, memrchr};
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;

use crate::signal::Signal;

pub fn to_json(signal: Signal, protobuf: &[u8]) -> io::Result<Vec<u8>> {
    fn convert<M: prost::Message + Default + serde::Serialize>(
        protobuf: &[u8],
    ) -> io::Result<Vec<u8>> {
        Ok(without_nulls(serde_json::to_vec(&M::decode(protobuf)?)?))
    }
    match signal {
        Signal::Logs => convert::<ExportLogsServiceRequest>(protobuf),
        Signal::Metrics => convert::<ExportMetricsServiceRequest>(protobuf),
        Signal::Traces => convert::<ExportTraceServiceRequest>(protobuf),
    }
}

/// The messages write an absent field as `null`, and the Collector refuses that for a number.
fn without_nulls(mut json: Vec<u8>) -> Vec<u8> {
    const NULL: &[u8] = b"\":null";
    // After a letter, the quote ends a field's name. Inside a text it would follow a backslash.
    let ends: Vec<_> = memmem::find_iter(&json, NULL)
        .filter(|&at| json[..at].last().is_some_and(u8::is_ascii_alphabetic))
        .collect();
    for end in ends.into_iter().rev() {
        if let Some(comma) = memrchr(b',', &json[..end]) {
            json[comma..end + NULL.len()].fill(b' ');
        }
    }
    json
}

#[cfg(test)]
mod tests {
    #[test]
    fn null_fields_go_and_texts_stay() {
        let json = br#"{"a":"b\":null","c":":null","min":null,"max":null}"#.to_vec();
        let value: serde_json::Value = serde_json::from_slice(&super::without_nulls(json)).unwrap();
        assert_eq!(value.to_string(), r#"{"a":"b\":null","c":":null"}"#);
    }
}
