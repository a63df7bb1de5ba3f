//! Says at an exit what was sent, and what still waits.

use std::process::ExitCode;

use super::exit_code;
use crate::export::{Delivery, Destination, Outcome, SignalStatus};
use crate::model::Signal;
use crate::report::grouped;

pub fn conclude(outcome: &Outcome) -> ExitCode {
    outcome.deliveries.iter().for_each(log_failure);
    let mut parts = vec![if outcome.interrupted {
        "stopped while reading".to_owned()
    } else {
        sent(outcome)
    }];
    parts.extend(waiting(outcome));
    if parts.len() == 1 && !outcome.interrupted {
        parts.push("nothing is waiting".to_owned());
    }
    tracing::info!("{}", parts.join("; "));
    exit_code(outcome.is_complete())
}

fn amount(signal: Signal, count: u64) -> String {
    let unit = match signal {
        Signal::Logs => "log records",
        Signal::Metrics => "counter updates",
        Signal::Traces => "trace events",
    };
    format!("{} {unit}", grouped(count))
}

/// Empty for a lone `default`, so that a user with one destination never meets the word.
fn naming(preposition: &str, destination: &str, outcome: &Outcome) -> String {
    let known = outcome.status.queues().map(|(name, ..)| name);
    let used = outcome
        .deliveries
        .iter()
        .map(|delivery| &*delivery.destination);
    let is_alone = known.chain(used).all(|name| name == destination);
    match destination {
        Destination::DEFAULT if is_alone => String::new(),
        Destination::GUEST => format!(" {preposition} that endpoint"),
        _ => format!(" {preposition} {destination}"),
    }
}

fn log_failure(
    Delivery {
        signal,
        endpoint,
        totals,
        drained,
        ..
    }: &Delivery,
) {
    if !drained {
        let reason = totals.problem.as_deref().unwrap_or("no answer in time");
        tracing::error!("could not send {signal} to {endpoint}: {reason}");
    } else if let Some(reason) = totals.refusal.as_ref().filter(|_| totals.refused > 0) {
        tracing::error!(
            "{endpoint} refused {}: {reason}",
            amount(*signal, totals.refused)
        );
    }
}

fn sent(outcome: &Outcome) -> String {
    let of_one = |own: &[Delivery]| {
        let amounts: Vec<_> = own
            .iter()
            .map(|delivery| amount(delivery.signal, delivery.totals.sent))
            .collect();
        format!(
            "sent {}{}",
            amounts.join(", "),
            naming("to", &own[0].destination, outcome)
        )
    };
    Vec::from_iter(
        outcome
            .deliveries
            .chunk_by(|a, b| a.destination == b.destination)
            .map(of_one),
    )
    .join("; ")
}

fn waiting(outcome: &Outcome) -> Vec<String> {
    let Outcome {
        deliveries,
        status,
        unread,
        ..
    } = outcome;
    let mut parts = Vec::new();
    let mut mention = |count: fn(&SignalStatus) -> u64, state: &str| {
        for (destination, signal, queue) in status.queues().filter(|(.., queue)| count(queue) > 0) {
            parts.push(format!(
                "{}{} {state}",
                amount(signal, count(queue)),
                naming("for", destination, outcome)
            ));
        }
    };
    mention(|queue| queue.queued, "still queued");
    mention(|queue| queue.refused, "refused, for `kimi-otel resend`");
    let open_spans = status
        .queues()
        .map(|(.., queue)| queue.held - status.held_calls)
        .max();
    let others = [
        (
            deliveries
                .iter()
                .map(|delivery| delivery.totals.rejected)
                .sum(),
            "rejected by the endpoint",
        ),
        (
            status.held_calls,
            "call(s) held until their step ends (--final releases them)",
        ),
        (
            open_spans.unwrap_or(0),
            "span(s) held until their turn ends",
        ),
        (
            *unread as u64,
            "file(s) not read (`kimi-otel status` says why)",
        ),
        (status.set_aside, "damaged row(s) set aside"),
    ];
    let some = others.iter().filter(|(count, _)| *count > 0);
    parts.extend(some.map(|(count, what)| format!("{} {what}", grouped(*count))));
    parts
}
