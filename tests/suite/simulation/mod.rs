//! The bridge's core against a simple model of the truth, on real files and a real journal.
//!
//! `KIMI_OTEL_SEEDS=0..100000` makes a long run, and `KIMI_OTEL_SEEDS=7..8` repeats one seed.

mod endpoint;
mod kimi;
mod process;
mod user;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use fastrand::Rng;
use kimi_otel::ingest::{self, Reading};
use kimi_otel::kimi::wire::Depth;
use kimi_otel::model::{Millis, Signal};
use rayon::prelude::*;

use self::kimi::Kimi;
use self::process::Process;
use self::user::{LATE_MODEL, User};
use crate::support::Received;

const NIGHT: Duration = Duration::from_hours(8);

#[test]
fn every_call_arrives_once_whatever_happens() {
    let seeds = std::env::var("KIMI_OTEL_SEEDS").unwrap_or("0..300".to_owned());
    let (from, to) = seeds.split_once("..").unwrap();
    let seeds = from.parse::<u64>().unwrap()..to.parse().unwrap();
    let failed = seeds
        .into_par_iter()
        .find_any(|&seed| std::panic::catch_unwind(|| simulate(seed)).is_err());
    assert_eq!(failed, None, "this seed failed");
}

fn simulate(seed: u64) {
    let mut random = Rng::with_seed(seed);
    // In memory where there is such a place, since a real sync proves nothing here.
    let dir = tempfile::tempdir_in("/dev/shm")
        .or_else(|_| tempfile::tempdir())
        .unwrap();
    let start = Millis::new(1_800_000_000_000);
    let mut kimi = Kimi::new(dir.path().join("home"), start, random.fork());
    let mut process = Process::new(dir.path(), start, random.fork());
    let mut has_jumped = false;
    for _ in 0..random.usize(10..80) {
        kimi.now = kimi.now + Duration::from_millis(random.u64(..3_000));
        match random.u8(..110) {
            0..5 => kimi.new_session(),
            5..9 => kimi.new_agent(),
            9..27 => kimi.work(),
            27..41 => kimi.write_some(),
            41..47 => kimi.write_all(),
            47..52 => kimi.fork(),
            52..55 => kimi.migrate(),
            // What Kimi Code destroys before we have read it is beyond any promise.
            55..61 => {
                process.read_everything(kimi.now);
                [Kimi::repair, Kimi::truncate_in_place, Kimi::delete_session][random.usize(..3)](
                    &mut kimi,
                );
            }
            61..64 => {
                kimi.jump_clock(
                    start - Duration::from_mins(50) + Duration::from_mins(random.u64(..300)),
                );
                has_jumped = true;
            }
            64..66 if !has_jumped => {
                process.read_everything(kimi.now);
                process.sleep(NIGHT);
                kimi.sleep(NIGHT);
            }
            66..67 => {
                process.catch_up(kimi.now);
                kimi.move_session();
            }
            67..69 => {
                let away = dir.path().join("away");
                fs::rename(&kimi.home, &away).unwrap();
                process.catch_up(kimi.now);
                fs::rename(&away, &kimi.home).unwrap();
            }
            69..76 => {
                [
                    User::change_labels,
                    User::change_exclusions,
                    User::add_late_destination,
                ][random.usize(..5) / 2](&mut process.user);
                process.restart(kimi.now);
            }
            76..78 => process.resend(random.bool()),
            78..92 => process.read(kimi.now, &kimi.some_wires()),
            _ => process.deliver(kimi.now),
        }
    }
    kimi.write_all();
    let [first, second] = process.finish(kimi.now);
    check(&kimi, &first);
    check_late_price(&first, None);
    let offered = process.offered_to_second();
    let offered = (process.user.has_changed_ids || process.user.has_erased).then_some(&offered);
    check_late_price(&second, offered);
    check_second(&first, second, offered, &process.user);
}

/// A point cannot be repeated with a label that is no longer to be sent, so it is taken for arrived.
/// Where that can have happened, the truth lies between what arrived and what was `offered`.
#[track_caller]
fn check_total(
    received: &Received,
    offered: Option<&Received>,
    (metric, labels): (&str, &[(&str, &str)]),
    truth: f64,
) {
    let [least, most] = [received, offered.unwrap_or(received)].map(|it| it.total(metric, labels));
    assert!(
        (least..=most).contains(&truth),
        "{metric}: {truth} is not within {least} and {most}"
    );
}

/// Each call of the model whose price came late has its cost once, in the logs and in the counter.
fn check_late_price(received: &Received, offered: Option<&Received>) {
    let logs = received
        .logs
        .iter()
        .filter(|log| log["model"] == LATE_MODEL);
    let distinct: BTreeMap<_, _> = logs
        .map(|log| (log["log.record.uid"].as_str(), log))
        .collect();
    let sum = |key| -> f64 { distinct.values().filter_map(|log| log[key].as_f64()).sum() };
    assert_eq!(sum("cost_usd"), sum("output_tokens"));
    if !received.points.is_empty() {
        let cost = ("cost.usage", &[("model", LATE_MODEL)][..]);
        check_total(received, offered, cost, sum("output_tokens"));
    }
}

/// It has the same calls and nothing else, each with its project.
fn check_second(first: &Received, mut second: Received, offered: Option<&Received>, user: &User) {
    assert!(first.logs.iter().all(|log| log["project.name"].is_null()));
    assert_eq!(
        (second.logs.len(), second.spans.len()),
        (
            second.calls().len() + second.events("cost_adjustment").len(),
            0
        )
    );
    for log in &mut second.logs {
        // A deleted session cannot give its project's name back.
        if user.has_erased {
            log.attributes.remove("project.name");
        } else if let Some(project) = log["project.name"].as_str() {
            assert!(
                log["session.id"]
                    .as_str()
                    .unwrap()
                    .ends_with(&project["shop".len()..])
            );
        }
    }
    let outputs = first.distinct_outputs();
    assert_eq!(second.distinct_outputs(), outputs);
    let signals = &user.settings.destinations[1].signals;
    if !signals.contains(&Signal::Metrics) {
        return assert_eq!(second.points, []);
    }
    let output = ("token.usage", &[("type", "output")][..]);
    check_total(&second, offered, output, outputs.iter().sum::<u64>() as f64);
    check_total(
        &second,
        offered,
        ("api_request.count", &[]),
        outputs.len() as f64,
    );
}

fn check(kimi: &Kimi, received: &Received) {
    let truth: Vec<_> = kimi.calls.iter().filter(|call| call.is_written).collect();
    received.assert_has(&truth.iter().map(|call| call.output).collect::<Vec<_>>());
    for log in received.calls() {
        let call = truth
            .iter()
            .find(|call| log["output_tokens"] == call.output)
            .unwrap();
        assert_eq!(log["session.id"], *call.session, "{call:?}");
        if let Some(model) = call
            .model
            .filter(|_| !call.may_go_early || log["model_source"] == "wire")
        {
            assert_eq!(log["model"], model, "{call:?}");
        }
    }

    // However the bytes were split, a call is what one reading of the final files makes of it.
    ingest::survey(
        &Reading {
            homes: vec![kimi.home.clone()],
            ..Reading::default()
        },
        Depth::Calls,
        |_, event| {
            let (whole, uid) = (event.call().unwrap(), event.uid().to_string());
            let log = received
                .logs
                .iter()
                .find(|log| log["log.record.uid"] == *uid)
                .unwrap();
            if truth
                .iter()
                .any(|call| call.output == whole.tokens.output && !call.may_go_early)
            {
                assert_eq!(
                    (log["model"].as_str(), log["ttft_ms"].as_u64()),
                    (Some(&*whole.model), whole.ttft_ms)
                );
            }
        },
    );

    let ids: BTreeSet<_> = received
        .spans
        .iter()
        .map(|span| (&span.trace, &span.span))
        .collect();
    let chats: BTreeSet<_> = received
        .spans
        .iter()
        .filter(|span| span.name.starts_with("chat"))
        .map(|span| &span.span)
        .collect();
    assert_eq!(chats.len(), truth.len());
    for span in &received.spans {
        assert!(
            span.parent.is_empty() || ids.contains(&(&span.trace, &span.parent)),
            "{span:?}"
        );
        assert_eq!(
            received.spans.iter().find(|first| first.span == span.span),
            Some(span),
            "a repeat differs"
        );
    }
}
