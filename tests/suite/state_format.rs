//! A state that a release stored opens whole in every later one. Never remake these fixtures: add
//! one for each new format, and a migration.

use std::fs;

use serde_json::json;

use crate::support::*;

/// The journal holds a refused catch-up of several fixtures, a held call, and counters that were sent.
#[test]
fn format_1_opens_whole() {
    let user = User::new();
    copy_tree(
        &repository("fixtures/state-v1/state"),
        user.journal().parent().unwrap(),
    );
    let status = user.status();
    assert_eq!(
        [
            &status["calls"],
            &status["held_calls"],
            &status["signals"]["logs"]["refused"]
        ],
        [&json!(49), &json!(1), &json!(154)]
    );

    assert!(status["wires"].as_u64().unwrap() > 10);

    user.run(&[
        "resend",
        "--since",
        "2020-01-01",
        "--signals",
        "logs,traces",
    ])
    .ok();
    let (again, first) = (
        user.sink.take(),
        Received::from_lines(
            &fs::read_to_string(repository("fixtures/state-v1/sent.jsonl")).unwrap(),
        ),
    );
    assert_eq!((again.logs, again.spans), (first.logs, first.spans));

    // The same wires again, at another path: identities still match, so only the held call is new.
    let user = user.having("fixtures/demo");
    let sent = user.export(&["--final"]);
    assert_eq!(sent.distinct_outputs(), [7]);
    assert_eq!(
        sent.total("token.usage", &[("session.id", "held"), ("type", "output")]),
        12.0
    );
}
