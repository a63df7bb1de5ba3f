//! A request as OTLP/JSON, by way of the official messages.

use std::io::{self, Write};

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;

use crate::signal::Signal;

pub fn to_json(signal: Signal, protobuf: &[u8], out: impl Write) -> io::Result<()> {
    fn convert<M: prost::Message + Default + serde::Serialize>(
        protobuf: &[u8],
        out: impl Write,
    ) -> io::Result<()> {
        Ok(serde_json::to_writer(out, &M::decode(protobuf)?)?)
    }
    match signal {
        Signal::Logs => convert::<ExportLogsServiceRequest>(protobuf, out),
        Signal::Metrics => convert::<ExportMetricsServiceRequest>(protobuf, out),
        Signal::Traces => convert::<ExportTraceServiceRequest>(protobuf, out),
    }
}
