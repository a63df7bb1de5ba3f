//! `status` and `doctor` say when calls are on disk that no bridge has read.
#![cfg(unix)]

use serde_json::json;

use crate::support::*;

#[test]
fn unread_calls_with_no_bridge_are_a_problem_with_a_cure() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    assert_eq!(user.status()["wires_behind"], 0);
    user.run(&["doctor"]).ok();
    for output in 1..=2 {
        wire.call(output);
        assert_eq!(user.status()["wires_behind"], 1);
        user.run(&["status"])
            .ok()
            .says("1 wire(s) are not read yet");
        user.run(&["doctor"])
            .exits(1)
            .says("PROBLEM bridge: not running")
            .says("kimi-otel start");
        assert_eq!(user.export(&[]).distinct_outputs(), [output]);
        assert_eq!(user.status()["wires_behind"], 0);
        user.run(&["doctor"]).ok();
    }
    wire.begin(3);
    assert_eq!(user.status()["wires_behind"], 1);
}

#[test]
fn excluded_and_undecided_wires_are_not_behind() {
    let user = User::new();
    user.configure(r"exclude = ['C:\clients']");
    let [allowed, excluded, undecided] =
        ["a", "e", "u"].map(|name| Writer::new(&user.home(), name));
    excluded.works_in(r"C:\clients\one");
    write(&undecided.session.join("state.json"), "{}");
    for (wire, output) in [(&allowed, 1), (&excluded, 2), (&undecided, 3)] {
        wire.call(output);
    }
    assert_eq!(user.status()["wires_behind"], 1);
    user.run(&["export"]);
    // Only the state remembers where it has worked.
    excluded.works_in("/elsewhere");
    excluded.call(4);
    assert_eq!(user.status()["wires_behind"], 0);
}

#[test]
fn lines_that_give_no_event_are_no_alarm() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    let bridge = user.spawn(&["run"]);
    wire.call(1);
    eventually("the call", || user.sink.log().received.calls().len() == 1);
    wire.event(json!({"type": "content.part", "part": {"type": "text", "text": "Hello"}}));
    assert_eq!(user.status()["wires_behind"], 0);
    user.run(&["doctor"]).ok().says("ok      bridge: running");
    bridge.stop("KILL");
    assert_eq!(user.status()["wires_behind"], 0);
}
