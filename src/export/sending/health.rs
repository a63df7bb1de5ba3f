//! The bridge's own gauges, for alerts on a stuck or silent machine.

use std::collections::BTreeMap;

use crate::encode::Gauge;
use crate::export::{SignalStatus, Status};

pub fn gauges(status: &Status, is_final: bool) -> Vec<Gauge> {
    let plain = |name, value| Gauge {
        name,
        points: vec![(Vec::new(), value)],
    };
    let labelled = |name, key, values: &BTreeMap<&str, u64>| {
        let points = values
            .iter()
            .map(|(label, value)| (vec![(key, (*label).to_owned())], *value));
        Gauge {
            name,
            points: points.collect(),
        }
    };
    let by_queue = |name, value: fn(&SignalStatus) -> u64| {
        let points = status.queues().map(|(destination, signal, status)| {
            (
                vec![
                    ("signal", signal.to_string()),
                    ("destination", destination.to_owned()),
                ],
                value(status),
            )
        });
        Gauge {
            name,
            points: points.collect(),
        }
    };
    let version = BTreeMap::from([(env!("CARGO_PKG_VERSION"), 1)]);
    vec![
        labelled("kimi_otel.build_info", "version", &version),
        plain("kimi_otel.wires", status.wires),
        plain("kimi_otel.finished", is_final.into()),
        plain("kimi_otel.unreadable_files", status.unreadable.len() as u64),
        plain("kimi_otel.skipped_lines", status.skipped_lines),
        plain("kimi_otel.unread_steps", status.unread_steps),
        labelled("kimi_otel.format_changes", "sign", &status.format_changes),
        plain("kimi_otel.set_aside", status.set_aside),
        labelled(
            "kimi_otel.calls",
            "model_source",
            &status.calls_by_model_source,
        ),
        plain("kimi_otel.unpriced_calls", status.unpriced_calls),
        by_queue("kimi_otel.held", |queue| queue.held),
        by_queue("kimi_otel.queued", |queue| queue.queued),
        by_queue("kimi_otel.refused", |queue| queue.refused),
        by_queue("kimi_otel.rejected", |queue| queue.rejected),
    ]
}
