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
        r#""'=SUM(A1),""x""",1,1000,1,2000,0,0.6666666666666666,,1"#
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
    ] {
        let mut wire = Writer::new(&user.home(), session);
        for (days, output) in calls {
            wire.age = Duration::from_hours(24 * days);
            wire.call(output);
        }
    }
    let report = user.run(&["report", "--json", "--since", "1h"]).ok().json();
    assert_eq!(report["totals"]["output_tokens"], 8 + 16);
}
