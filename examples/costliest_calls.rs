//! The five costliest calls of a Kimi Code home.
//!
//! ```sh
//! cargo run --example costliest_calls fixtures/demo
//! ```

use std::cmp::Reverse;

use kimi_otel::ingest::{Reading, survey};
use kimi_otel::kimi::wire::Depth;
use kimi_otel::model::dollars;

fn main() {
    let reading = Reading {
        homes: std::env::args_os().skip(1).map(Into::into).collect(),
        ..Reading::default()
    };
    let mut calls = Vec::new();
    let health = survey(&reading, Depth::Calls, |origin, event| {
        if let Some((call, cost)) = event.call().zip(reading.prices.cost(event)) {
            calls.push((
                cost.nanos,
                call.model.clone(),
                origin.agent.clone(),
                event.uid(),
            ));
        }
    });
    calls.sort_by_key(|(cost, ..)| Reverse(*cost));
    for (cost, model, agent, uid) in calls.iter().take(5) {
        println!(
            "${:.4}  {model:<16} {agent:<8} kimi-otel show {uid}",
            dollars(*cost)
        );
    }
    for warning in health.warnings() {
        eprintln!("{warning}");
    }
}
