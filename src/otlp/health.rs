//! The bridge's own gauges, for alerts on a stuck or silent machine.

use super::attributes::Attributes;
use super::metrics::field;
use super::{Envelope, Request};
use crate::journal::{SignalStatus, Status};
use crate::time::Millis;

type Labelled = (Option<(&'static str, &'static str)>, u64);

pub fn health(envelope: &Envelope, status: &Status, time: Millis) -> Request {
    let plain = |value| vec![(None, value)];
    let by_signal = |value: fn(&SignalStatus) -> u64| -> Vec<Labelled> {
        status
            .signals
            .iter()
            .map(|(signal, status)| (Some(("signal", signal.into())), value(status)))
            .collect()
    };
    let by_source = status
        .calls_by_model_source
        .iter()
        .map(|(source, calls)| (Some(("model_source", *source)), *calls));
    let gauges = [
        ("kimi_otel.wires", plain(status.wires)),
        (
            "kimi_otel.unreadable_files",
            plain(status.unreadable.len() as u64),
        ),
        ("kimi_otel.skipped_lines", plain(status.skipped_lines)),
        ("kimi_otel.unread_steps", plain(status.unread_steps)),
        ("kimi_otel.calls", by_source.collect()),
        ("kimi_otel.unpriced_calls", plain(status.unpriced_calls)),
        ("kimi_otel.held", by_signal(|signal| signal.held)),
        ("kimi_otel.queued", by_signal(|signal| signal.queued)),
        ("kimi_otel.refused", by_signal(|signal| signal.refused)),
        ("kimi_otel.rejected", by_signal(|signal| signal.rejected)),
    ];
    let body = envelope.wrap(|scope| {
        for (name, points) in gauges {
            scope.message(2, |metric| {
                metric.bytes(field::NAME, name);
                metric.message(field::GAUGE, |gauge| {
                    for (label, value) in points {
                        gauge.message(1, |point| {
                            point.fixed64(field::TIME, time.nanos());
                            point.double(field::VALUE, value as f64);
                            let mut attributes = Attributes::new(point, field::ATTRIBUTES);
                            label
                                .into_iter()
                                .for_each(|(key, value)| attributes.put(key, value));
                            envelope.sign(attributes);
                        });
                    }
                });
            });
        }
    });
    Request { body, items: 0 }
}
