//! `report` and `status`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn it_equals_the_export_on_every_fixture() {
    for case in cases() {
        let user = User::with_case(&case);
        let sent = user.printed(&[]);
        for (by, attribute) in [
            ("model", "model"),
            ("session", "session.id"),
            ("agent", "agent_id"),
        ] {
            let report = user.run(&["report", "--by", by, "--json"]).ok().json();
            assert_eq!(report["totals"]["calls"], sent.calls().len(), "{case}");
            for row in report["rows"].as_array().unwrap() {
                for key in [
                    "input_tokens",
                    "output_tokens",
                    "cache_read_tokens",
                    "cache_creation_tokens",
                    "cost_usd",
                ] {
                    let sum: f64 = sent
                        .calls()
                        .iter()
                        .filter(|call| call[attribute] == row[by])
                        .filter_map(|call| call[key].as_f64())
                        .sum();
                    assert!(
                        (row[key].as_f64().unwrap() - sum).abs() < 1e-12,
                        "{case} {by} {key}"
                    );
                }
            }
        }
        assert_eq!(
            user.run(&["report", "--by", "tool", "--json"]).json()["totals"]["calls"],
            sent.events("tool_result").len(),
            "{case}"
        );
    }
}

#[test]
fn days_and_periods_follow_the_time_zone() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    for time in ["2027-01-01T15:59:59.999Z", "2027-01-01T16:00:00Z"] {
        let time = time.parse::<jiff::Timestamp>().unwrap().as_millisecond();
        wire.append(format!(
            "{}\n",
            json!({"type": "usage.record", "usage": {"output": 1}, "time": time})
        ));
    }
    let days = |flags: &[&str]| -> Value {
        let report = user
            .run(&[&["report", "--json"], flags].concat())
            .ok()
            .json();
        report["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| json!([row["day"], row["calls"]]))
            .collect()
    };
    assert_eq!(days(&[]), json!([["2027-01-01", 2]]));
    assert_eq!(
        days(&["--timezone", "Asia/Shanghai", "--until", "2027-01-01"]),
        json!([["2027-01-01", 1]])
    );
    assert_eq!(
        days(&["--timezone", "Asia/Shanghai", "--since", "2027-01-02"]),
        json!([["2027-01-02", 1]])
    );
    user.run(&["report", "--timezone", "Mars"])
        .exits(2)
        .says("--timezone");
}

#[test]
fn unpriced_calls_show_as_such_and_text_is_never_a_formula() {
    let user = User::new();
    Writer {
        model: "=SUM(A1),\"x\"",
        ..Writer::new(&user.home(), "a")
    }
    .call(1);
    Writer::new(&user.home(), "b").call(100);
    user.run(&["report", "--by", "model"])
        .ok()
        .says("$0.0011 + 1 unpriced")
        .says("66.7%")
        .says("estimate at list prices");
    let csv = user.run(&["report", "--by", "model", "--csv"]).ok().out;
    assert_eq!(
        csv.lines().last().unwrap(),
        r#""'=SUM(A1),""x""",1,1000,1,2000,0,0.6666666666666666,,1,0"#
    );
    assert_eq!(
        user.run(&["report", "--by", "project", "--json"]).json()["rows"][0]["project"],
        "project"
    );
}

#[test]
fn status_shows_a_dash_where_there_is_nothing_to_divide() {
    let user = User::new();
    user.run(&["status"]).ok().says("unpriced       0 (-)");
    let user = user.having("fixtures/cases/c-killed-in-tool/home");
    user.export(&[]);
    user.run(&["status"])
        .ok()
        .says("wire 1 (50.0%), none 1 (50.0%)")
        .says("0 held, 0 queued, 0 refused");
    assert!(user.status()["signals"]["metrics"]["last_success"].is_string());
}

#[test]
fn a_period_has_each_of_its_calls_however_old_the_wire() {
    let user = User::new();
    for (session, calls) in [
        ("over", [(9, 1), (8, 2)]),
        ("resumed", [(9, 4), (0, 8)]),
        ("clock set back", [(0, 16), (1, 32)]),
        ("clock lost", [(0, 64), (400, 128)]),
    ] {
        let mut wire = Writer::new(&user.home(), session);
        for (days, output) in calls {
            wire.age = Duration::from_hours(24 * days);
            wire.call(output);
        }
    }
    let report = user.run(&["report", "--json", "--since", "1h"]).ok().json();
    assert_eq!(report["totals"]["output_tokens"], 8 + 16 + 64);
}

/// Some columns of each row.
fn rows(user: &User, flags: &[&str], columns: &[&str]) -> Value {
    let report = user.run(&[flags, &["--json"]].concat()).ok().json();
    let pick = |row: &Value| Value::from_iter(columns.iter().map(|name| row[name].clone()));
    report["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(pick)
        .collect()
}

fn call_on(user: &User, day: &str, model: &'static str, output: u64) {
    let time = format!("{day}T12:00Z").parse::<jiff::Timestamp>().unwrap();
    let mut wire = Writer::new(&user.home(), &format!("s{output}"));
    wire.age = Duration::from_millis(kimi_otel::model::Millis::now().since(time.into()));
    wire.model = model;
    wire.call(output);
}

#[test]
fn rows_have_several_keys_in_the_order_of_time_and_then_of_cost() {
    let user = User::new();
    call_on(&user, "2025-12-28", "k3", 1);
    call_on(&user, "2025-12-29", "kimi-k2.5", 2);
    call_on(&user, "2026-01-01", "k3", 4);
    let by = |keys: &str, more: &[&str]| {
        let columns: Vec<_> = keys.split(',').chain(["output_tokens"]).collect();
        rows(&user, &[&["report", "--by", keys], more].concat(), &columns)
    };
    assert_eq!(by("week", &[]), json!([["2025-W52", 1], ["2026-W01", 6]]));
    assert_eq!(
        by("model,month", &[]),
        json!([
            ["k3", "2025-12", 1],
            ["kimi-k2.5", "2025-12", 2],
            ["k3", "2026-01", 4]
        ])
    );
    assert_eq!(by("model", &["--model", "kimi-k3"]), json!([["k3", 5]]));
    assert_eq!(by("model", &["--since", "month"]), json!([]));
    assert_eq!(
        rows(
            &user,
            &["report", "--by=session", "--model=kimi-k2.5"],
            &["session", "date", "project"]
        ),
        json!([["s2", "2025-12-29", "project"]])
    );
    user.run(&["report", "--by", "day,day"])
        .exits(2)
        .says("twice");
}

#[test]
fn a_repository_has_its_subfolders_and_worktrees() {
    let user = User::new();
    write(&user.path("shop/.git/worktrees/task/commondir"), "../..\n");
    write(
        &user.path("task/.git"),
        "gitdir: ../shop/.git/worktrees/task\n",
    );
    write(
        &user.path("clone/.git/config"),
        "[remote \"origin\"]\nurl = git@a.test:acme/shop.git",
    );
    for (folder, output) in [
        ("shop", 1),
        ("task", 2),
        ("shop/web", 4),
        ("clone", 8),
        ("other/web", 16),
    ] {
        let wire = Writer::new(&user.home(), &format!("s{output}"));
        wire.works_in(user.path(folder).to_str().unwrap());
        wire.call(output);
    }
    let sums = |more| {
        rows(
            &user,
            &["report", "--by=repository", more],
            &["repository", "output_tokens"],
        )
    };
    assert_eq!(sums("--since=all"), json!([["shop", 15], ["web", 16]]));
    assert_eq!(sums("--project=shop"), json!([["shop", 15]]));
    assert_eq!(sums("--project=task"), json!([["shop", 2]]));
}

#[test]
fn stand_ins_are_marked_and_prices_says_where_each_rate_is_from() {
    let user = User::new();
    user.configure("[prices.kimi-for-coding]\nlike = 'kimi-k3'");
    for (output, day) in (1..).zip(["2026-06-12", "2026-09-10", "2026-09-11"]) {
        call_on(&user, day, "kimi-for-coding", output);
    }
    call_on(&user, "2026-09-11", "mine", 9);
    user.run(&["report", "--by", "month"])
        .ok()
        .says("$0.0050 ($0.0036 stand-in) + 1 unpriced");
    assert_eq!(
        rows(
            &user,
            &["prices"],
            &[
                "first_day",
                "calls",
                "cost_source",
                "priced_as",
                "input",
                "cache_read"
            ]
        ),
        json!([
            ["2026-06-12", 2, "list", "kimi-k2.7-code", 0.95, 0.19],
            ["2026-09-11", 1, "stand_in", "kimi-k3", 3.0, 0.3],
            ["2026-09-11", 1, "none", null, null, null],
        ])
    );
    user.run(&["prices"]).ok().says("stand_in, as kimi-k3");
}

#[test]
fn a_filter_that_matches_nothing_is_warned_of() {
    let user = User::new();
    Writer::new(&user.home(), "s").call(1);
    for (flag, known) in [("--model", "kimi-k2.5"), ("--project", "project")] {
        let run = user.run(&["report", flag, known, flag, "nope"]).ok();
        assert_eq!(run.says("`nope` matches no call").err.lines().count(), 1);
    }
}

#[test]
fn an_export_takes_the_periods_that_a_report_takes() {
    let user = User::new();
    let mut wire = Writer::new(&user.home(), "s");
    wire.call(1);
    wire.age = std::time::Duration::from_hours(24 * 40);
    wire.call(2);
    assert_eq!(user.export(&["--since", "month"]).distinct_outputs(), [1]);
    user.run(&["resend", "--since", "week"]).ok();
    assert_eq!(user.sink.take().distinct_outputs(), [1]);
}
