//! Events and points as OTLP requests, made of `opentelemetry-proto`'s messages.
//!
//! A request has one resource and one scope. It can be megabytes long, so it is never held as
//! messages: one record, span or point is filled in, written out, and then used for the next.

mod attributes;
mod body;
mod envelope;
mod json;
mod logs;
mod metrics;
mod spans;
#[cfg(test)]
mod tests;

use opentelemetry::{SpanId, TraceId};

use self::body::Format;
use self::envelope::Frame;
use self::logs::Logs;
use self::metrics::Metrics;
use self::spans::Spans;
use crate::counters::{Point, SeriesKey};
use crate::model::{self, Envelope, Event, Millis, Origin, Place, Price, Project, Signal, Stream};

/// One use of an event, with all that was decided about it.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// The log record's timestamp, which no other record has.
    pub time_nanos: u64,
    pub stream: Stream,
    /// Its own `project` is not used.
    pub origin: &'a Origin,
    pub event: &'a Event,
    pub project: Option<&'a Project>,
    pub price: &'a Price,
    /// Of the event's turn. Without it a log record names no span, and a span is a trace alone.
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Debug)]
pub struct SeriesPoint<'a> {
    pub key: &'a SeriesKey,
    pub project: Option<&'a Project>,
    pub point: &'a Point,
}

/// One of the bridge's own gauges: a value for each set of labels.
#[derive(Clone, Debug)]
pub struct Gauge {
    pub name: &'static str,
    pub points: Vec<(Vec<(&'static str, String)>, u64)>,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// As JSON, it is one line with no line ending.
    pub body: Vec<u8>,
    /// How many records or series went into it.
    pub items: usize,
}

#[derive(Debug)]
pub struct Encoder {
    frame: Frame,
    logs: Logs,
    spans: Spans,
    metrics: Metrics,
}

impl Encoder {
    pub fn new(json: bool) -> Self {
        Self {
            frame: Frame::new(if json { Format::Json } else { Format::Protobuf }),
            logs: Logs::default(),
            spans: Spans::default(),
            metrics: Metrics::default(),
        }
    }

    /// A request with the first of `records`, and as many more as fit `most_bytes`. They are all
    /// log records or all spans.
    pub fn records<'a>(
        &mut self,
        signal: Signal,
        envelope: &Envelope,
        records: impl Iterator<Item = Record<'a>>,
        most_bytes: usize,
    ) -> Request {
        let room = most_bytes.saturating_sub(self.frame.most_bytes(signal, envelope));
        let mut list = self.frame.list(signal);
        let mut items = 0;
        for record in records {
            let before = list.bytes();
            match record.stream {
                Stream::Log(name) => self.logs.write(&mut list, envelope, &record, name),
                Stream::Spans => self.spans.write(&mut list, envelope, &record),
                Stream::Adjustment => self.logs.write_adjustment(&mut list, envelope, &record),
                Stream::Counters | Stream::LateCost => {}
            }
            if items > 0 && list.bytes() > room {
                list.truncate(before);
                break;
            }
            items += 1;
        }
        let body = self.frame.around(signal, envelope, list);
        Request { body, items }
    }

    pub fn points(&mut self, envelope: &Envelope, points: &[SeriesPoint<'_>]) -> Request {
        let mut list = self.frame.list(Signal::Metrics);
        self.metrics.write_series(&mut list, envelope, points);
        Request {
            body: self.frame.around(Signal::Metrics, envelope, list),
            items: points.len(),
        }
    }

    pub fn gauges(&mut self, envelope: &Envelope, gauges: &[Gauge], time: Millis) -> Request {
        let mut list = self.frame.list(Signal::Metrics);
        for gauge in gauges {
            self.metrics.write_gauge(&mut list, envelope, gauge, time);
        }
        Request {
            body: self.frame.around(Signal::Metrics, envelope, list),
            items: 0,
        }
    }
}

/// A request with no data, which shows whether an endpoint takes a signal.
pub fn probe(signal: Signal, json: bool) -> Vec<u8> {
    let mut envelope = Envelope {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        ..Envelope::default()
    };
    let service = envelope.naming.to_string();
    envelope.resource.insert("service.name".into(), service);
    let mut frame = Encoder::new(json).frame;
    frame.around(signal, &envelope, frame.list(signal))
}

/// No id is an empty field.
fn set_trace_id(field: &mut Vec<u8>, id: Option<model::Uid>) {
    field.clear();
    if let Some(id) = id {
        field.extend_from_slice(&TraceId::from_bytes(id.0).to_bytes());
    }
}

fn set_span_id(field: &mut Vec<u8>, id: Option<model::SpanId>) {
    field.clear();
    if let Some(id) = id {
        field.extend_from_slice(&SpanId::from(id.0).to_bytes());
    }
}
