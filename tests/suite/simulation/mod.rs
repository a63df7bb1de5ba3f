//! The bridge's core against a simple model of the truth, on real files and a real journal.
//!
//! `KIMI_OTEL_SEEDS=0..100000` makes a long run, and `KIMI_OTEL_SEEDS=7..8` repeats one seed.

mod endpoint;
mod kimi;
mod process;

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use kimi_otel::read::{self, Reading};
use kimi_otel::time::Millis;
use kimi_otel::wire::Depth;
use rayon::prelude::*;

use self::kimi::Kimi;
use self::process::Process;
use crate::support::Received;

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
    for _ in 0..random.usize(10..70) {
        kimi.now = kimi.now + Duration::from_millis(random.u64(..3_000));
        match random.u8(..100) {
            0..5 => kimi.new_session(),
            5..9 => kimi.new_agent(),
            9..27 => kimi.work(),
            27..41 => kimi.write_some(),
            41..47 => kimi.write_all(),
            47..52 => kimi.fork(),
            52..55 => kimi.migrate(),
            // What Kimi Code destroys before we have read it is beyond any promise.
            55..61 => {
                process.catch_up(kimi.now);
                [Kimi::repair, Kimi::truncate_in_place, Kimi::delete_session][random.usize(..3)](
                    &mut kimi,
                );
            }
            61..64 => kimi.jump_clock(
                start - Duration::from_mins(50) + Duration::from_mins(random.u64(..300)),
            ),
            64..67 => process.restart(kimi.now),
            67..69 => process.resend(random.bool()),
            69..83 => process.read(kimi.now, &kimi.some_wires()),
            _ => process.deliver(kimi.now),
        }
    }
    kimi.write_all();
    check(&kimi, &process.finish(kimi.now));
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
    read::survey(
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
