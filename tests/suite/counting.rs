//! Each call once, under its real model, in the session that made it.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const KEYS: [&str; 9] = [
    "session.id",
    "agent_id",
    "model",
    "model_alias",
    "usage_scope",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_creation_tokens",
];

fn expected(case: &str) -> Vec<Value> {
    let text =
        fs::read_to_string(repository(&format!("fixtures/cases/{case}/expected.jsonl"))).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn every_fixture_gives_its_expected_calls_once() {
    for case in cases() {
        let (user, want) = (User::with_case(&case), expected(&case));
        let sent = user.export(&["--final"]);
        let rows: Value = want
            .iter()
            .map(|call| KEYS.map(|key| call[key].clone()).to_vec())
            .collect();
        assert_eq!(sent.table("api_request", &KEYS), rows, "{case}");
        assert!(
            sent.calls()
                .iter()
                .zip(&want)
                .all(|(log, call)| call["time"] == log.time / 1_000_000),
            "{case}"
        );
        sent.assert_has(
            &want
                .iter()
                .map(|call| call["output_tokens"].as_u64().unwrap())
                .collect::<Vec<_>>(),
        );
        assert_eq!(user.export(&["--final"]).logs, [], "{case}");
    }
}

#[test]
fn an_upgrade_repair_kill_or_deletion_between_exports_repeats_nothing() {
    for case in cases()
        .iter()
        .filter(|case| repository(&format!("fixtures/cases/{case}/before")).exists())
    {
        let user = User::new().having(&format!("fixtures/cases/{case}/before"));
        user.run(&["export"]).ok();
        let user = user.having(&format!("fixtures/cases/{case}/home"));
        let sent = user.export(&["--final"]);
        let mut outputs = sent.distinct_outputs();
        outputs.dedup();
        assert_eq!(outputs.len(), sent.calls().len(), "{case}");
        assert!(
            expected(case)
                .iter()
                .all(|call| outputs.contains(&call["output_tokens"].as_u64().unwrap())),
            "{case}"
        );
    }
}

#[test]
fn the_model_source_says_which_rule_answered() {
    let sources = |case| {
        User::with_case(case)
            .printed(&[])
            .table("api_request", &["model_source"])
    };
    assert_eq!(sources("a-plain-env"), json!([["none"]]));
    assert_eq!(sources("a-requests"), json!([["wire"]]));
    assert_eq!(sources("c-killed-in-tool"), json!([["none"], ["wire"]]));
    assert_eq!(sources("c-prediction")[1], json!(["earlier"]));
    assert_eq!(sources("c-review")[1], json!(["config"]));
}

#[test]
fn a_call_is_held_until_its_step_names_the_model() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.begin(7);
    wire.record(
        json!({"type": "usage.record", "model": "alias", "usage": {"output": 8}, "usageScope": "session"}),
    );
    user.run(&["export"]).ok().says("2 call(s) held");
    assert_eq!(
        (user.sink.take().calls().len(), &user.status()["held_calls"]),
        (0, &json!(2))
    );
    wire.end(7);
    let sent = user.export(&[]);
    sent.assert_has(&[7, 8]);
    assert!(sent.calls().iter().all(|call| call["model"] == "kimi-k2.5"));
}

#[test]
fn the_wait_is_ten_minutes_for_timings_and_forty_five_for_a_model() {
    let user = User::new();
    for (output, minutes, has_request) in
        [(1, 9, true), (2, 11, true), (3, 44, false), (4, 46, false)]
    {
        let wire = Writer {
            age: Duration::from_mins(minutes),
            ..Writer::new(&user.home(), &format!("s{output}"))
        };
        if has_request {
            wire.record(json!({"type": "llm.request", "kind": "loop", "model": "k3", "modelAlias": "alias"}));
        }
        wire.record(json!({"type": "usage.record", "model": "alias", "usage": {"output": output}, "usageScope": "turn"}));
    }
    assert_eq!(user.export(&[]).distinct_outputs(), [2, 4]);
    assert_eq!(user.export(&["--final"]).distinct_outputs(), [1, 3]);
}

#[test]
fn a_stale_request_serves_no_later_call() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.record(
        json!({"type": "llm.request", "kind": "loop", "model": "old", "modelAlias": "alias"}),
    );
    wire.begin(1);
    assert_eq!(
        user.printed(&[]).table("api_request", &["model_source"]),
        json!([["earlier"]])
    );
}

#[test]
fn equal_records_are_two_calls_in_one_wire_or_in_unrelated_ones() {
    let user = User::new();
    let review = r#"{"type":"usage.record","model":"a","usage":{"output":5},"usageScope":"session","time":1798000000000}"#;
    for (session, born) in [("one", 1_797_000_000_000_u64), ("other", 1_797_000_000_001)] {
        let text = format!("{{\"type\":\"metadata\",\"created_at\":{born}}}\n{review}\n{review}\n");
        write(&Writer::new(&user.home(), session).wire, text);
    }
    let sent = user.export(&[]);
    sent.assert_has(&[5; 4]);
    assert!(sent.logs.is_sorted_by(|a, b| a.time < b.time));
    assert_eq!(user.run(&["report", "--json"]).json()["totals"]["calls"], 4);
}

#[test]
fn a_fork_cannot_take_or_spoil_a_call_that_its_source_holds() {
    let user = User::new();
    let source = Writer::new(&user.home(), "source");
    source.begin(1);
    user.export(&[]);
    let fork = Writer::new(&user.home(), "fork");
    fs::copy(&source.wire, &fork.wire).unwrap();
    fork.record(json!({"type": "forked"}));
    assert_eq!(user.export(&[]).calls().len(), 0);
    source.end(1);
    assert_eq!(
        user.export(&[])
            .table("api_request", &["session.id", "model"]),
        json!([["source", "kimi-k2.5"]])
    );
}

#[test]
fn cost_is_from_the_exact_model_or_absent() {
    let user = User::new();
    user.configure("[prices.\"my-k2.5\"]\ninput = 1\noutput = 2\ncache_read = 0.5");
    for (at, model) in ["k3", "my-k2.5", "kimi-k2.5-lookalike"]
        .into_iter()
        .enumerate()
    {
        Writer {
            model,
            age: Duration::from_secs(9 - at as u64),
            ..Writer::new(&user.home(), model)
        }
        .call(100);
    }
    let sent = user.export(&[]);
    let want = json!([
        ["kimi-k3", 0.0051, "list"],
        ["my-k2.5", 0.0022, "override"],
        ["kimi-k2.5-lookalike", null, "none"]
    ]);
    assert_eq!(
        sent.table(
            "api_request",
            &["canonical_model", "cost_usd", "cost_source"]
        ),
        want
    );
    assert_eq!(sent.series("cost.usage", &[]).len(), 2);
    assert_eq!(sent.total("cost.usage", &[("model", "k3")]), 0.0051);
}

#[test]
fn steps_whose_usage_we_cannot_read_are_reported_loudly() {
    let user = User::with_case("c-tools");
    let wire = &user.files("wire.jsonl")[0];
    write(
        wire,
        fs::read_to_string(wire)
            .unwrap()
            .replace("usage.record", "usage.v2"),
    );
    user.run(&["export"]).ok().says("format has changed");
    user.run(&["doctor"]).exits(1).says("format has changed");
    assert_eq!(user.status()["unread_steps"], 9);
}
