//! The line for Kimi Code's footer.

use std::fs::{self, File};
use std::time::Duration;

use serde_json::json;

use crate::support::*;

/// A dollar for each token of output. The zone puts now near noon, far from a change of day.
fn user(settings: &str) -> User {
    let hour = jiff::Timestamp::now().as_second() / 3600 % 24;
    let user = User::new().with("TZ", format!("NOON{}", hour - 12));
    user.configure(&format!(
        "{settings}\n[prices.'kimi-k2.5']\ninput = 0\noutput = 1e6\ncache_read = 0"
    ));
    user
}

fn line(user: &User, input: &str) -> String {
    write(&user.path("input"), input);
    let mut command = user.command(env!("CARGO_BIN_EXE_kimi-otel"));
    let input = File::open(user.path("input")).unwrap();
    let output = command.arg("statusline").stdin(input).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn of_session(user: &User, session: &str) -> String {
    line(user, &json!({"sessionId": session}).to_string())
}

#[test]
fn a_session_has_its_old_subagents_and_none_of_what_it_was_forked_from() {
    let user = user("");
    let mut source = Writer::new(&user.home(), "source");
    source.age = Duration::from_hours(100);
    source.call(1);
    let mut fork = Writer::new(&user.home(), "fork");
    fs::copy(&source.wire, &fork.wire).unwrap();
    write(
        &fork.session.join("state.json"),
        json!({"forkedFrom": "source"}).to_string(),
    );
    fork.call(2);
    fork.wire = fork.session.join("agents/agent-0/wire.jsonl");
    write(&fork.wire, "");
    fork.age = source.age;
    fork.call(4);
    Writer::new(&user.home(), "other").call(8);

    let input =
        json!({"model": "K3", "sessionId": "fork", "contextTokens": 50, "maxContextTokens": 200});
    assert_eq!(
        line(&user, &input.to_string()),
        "K3 · context 25% · session $6.00 · today $10.00 · cache 67%\n"
    );
}

#[test]
fn stand_ins_unpriced_calls_and_exclusions_show() {
    let user = user("exclude = ['/private']\n[prices.new]\nlike = 'kimi-k2.5'");
    for (output, model) in [(1, "new"), (2, "mine")] {
        Writer {
            model,
            ..Writer::new(&user.home(), model)
        }
        .call(output);
    }
    let private = Writer::new(&user.home(), "private");
    private.works_in("/private");
    private.call(4);
    assert_eq!(
        of_session(&user, "mine"),
        "session unpriced · today ~$1.00+ · cache 67%\n"
    );
    assert_eq!(
        of_session(&user, "private"),
        "session excluded · today ~$1.00+\n"
    );
}

#[test]
fn any_input_gives_one_plain_line() {
    let user = user("");
    for input in [
        "",
        "[",
        r#"{"model": "a\n\u001b[2J", "sessionId": "../..", "contextTokens": []}"#,
    ] {
        let line = line(&user, input);
        assert!(line.ends_with("today $0.00\n"), "{line}");
        assert_eq!(line.matches(char::is_control).count(), 1, "{line}");
    }
}

#[test]
fn it_marks_calls_that_no_bridge_reads_or_no_endpoint_takes() {
    let user = user("");
    let is_marked = || of_session(&user, "s").ends_with("! export behind\n");
    let wire = Writer::new(&user.home(), "s");
    wire.call(1);
    assert!(!is_marked());
    user.export(&[]);
    assert!(!is_marked());
    wire.call(2);
    assert!(is_marked());
    user.sink.set(Mood::Status(401));
    user.run(&["export"]).exits(1);
    assert!(is_marked());
    user.sink.set(Mood::Accepting);
    user.export(&[]);
    assert!(!is_marked());
}

#[test]
fn a_fork_of_a_deleted_fork_has_only_its_own_calls() {
    let user = user("");
    let mut first = Writer::new(&user.home(), "first");
    first.age = Duration::from_hours(100);
    first.call(1);
    let third = Writer::new(&user.home(), "third");
    fs::copy(&first.wire, &third.wire).unwrap();
    let state =
        json!({"forkedFrom": "second", "createdAt": jiff::Timestamp::now().as_millisecond() + 1});
    write(&third.session.join("state.json"), state.to_string());
    third.call(2);
    assert!(of_session(&user, "third").starts_with("session $2.00"));
}

#[test]
fn it_gives_no_cost_that_it_does_not_know() {
    let user = user("");
    assert_eq!(of_session(&user, "elsewhere"), "today $0.00\n");
    user.configure("bogus = 1");
    let input = json!({"model": "K3", "contextTokens": 50, "maxContextTokens": 200});
    assert_eq!(
        line(&user, &input.to_string()),
        "K3 · context 25% · ! invalid settings\n"
    );
}
