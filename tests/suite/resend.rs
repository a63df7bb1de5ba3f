//! Narrow runs lose nothing, and what is sent again is the same.

use std::fs;
use std::time::Duration;

use serde_json::json;

use crate::support::*;

#[test]
fn what_was_refused_is_kept_for_resend() {
    let user = User::new();
    Writer::new(&user.home(), "s").call(1);
    user.sink.set(Mood::Status(400));
    user.run(&["export"])
        .exits(1)
        .says("refused 1 log records: HTTP 400");
    user.sink.set(Mood::Accepting);
    user.run(&["export"]).ok();
    assert_eq!(
        (
            user.sink.received().logs.len(),
            &user.status()["signals"]["logs"]["refused"]
        ),
        (0, &json!(1))
    );
    user.run(&["resend"]).ok();
    user.sink.take().assert_has(&[1]);
    user.run(&["resend"]).ok().says("nothing was refused");
}

#[test]
fn a_resend_is_identical_after_any_change_and_adds_to_no_counter() {
    let user = User::with_case("c-subagent-resumed");
    let first = user.export(&[]);
    user.configure("naming = 'claude-code'\nuser_email = 'a@b.test'\n[prices.\"kimi-k2.5\"]\ninput = 9\noutput = 9\ncache_read = 9");
    fs::remove_dir_all(user.home()).unwrap();
    let resend = [
        "resend",
        "--since",
        "2020-01-01",
        "--signals",
        "logs,metrics",
    ];
    user.run(&resend).ok();
    let again = user.export(&[]);
    assert_eq!(again.logs, first.logs);
    assert_eq!(again.increase("token.usage"), 0.0);
}

#[test]
fn a_change_of_endpoint_is_pointed_out_once() {
    let user = User::with_case("c-subagent-resumed");
    let first = user.export(&[]);
    let other = Sink::start(None);
    let export = || user.run(&["export", "--endpoint", &other.url]).ok();
    export().says("kimi-otel resend --to default --since");
    assert!(!export().err.contains("resend"));
    assert_eq!(other.take().logs, []);
    let resend = [
        "resend",
        "--to",
        "default",
        "--since",
        "all",
        "--endpoint",
        &other.url,
    ];
    user.run(&resend).ok();
    assert_eq!(other.take().logs, first.logs);
}

#[cfg(unix)]
#[test]
fn a_running_bridge_sends_what_resend_queues_even_before_its_own_since() {
    let user = User::new();
    Writer {
        age: Duration::from_hours(48),
        ..Writer::new(&user.home(), "s")
    }
    .call(1);
    let bridge = user.spawn(&["run", "--since", "1d"]);
    eventually("the start", || bridge.output().contains("following"));
    user.run(&["resend", "--since", "3d", "--endpoint", "localhost:1"])
        .exits(1)
        .says("stop it");
    user.run(&["resend", "--since", "3d"])
        .ok()
        .says("queued 1 again");
    eventually("the old call", || {
        user.sink.received().distinct_outputs() == [1]
    });
}

#[test]
fn a_wider_run_sends_what_a_narrow_one_left_out() {
    let whole = User::new().having("fixtures/demo").export(&ALL_SIGNALS);
    let user = User::new().having("fixtures/demo");
    user.run(&[
        "export",
        "--signals",
        "logs",
        "--events",
        "api_request",
        "--since",
        "2026-12-17",
    ])
    .ok();
    let narrow = user.sink.received();
    assert!(
        narrow.points.is_empty()
            && narrow.logs.len() == narrow.calls().len()
            && (1..whole.calls().len()).contains(&narrow.logs.len())
    );
    fs::remove_dir_all(user.home()).unwrap();
    let both = user.export(&ALL_SIGNALS);
    both.assert_has(&whole.distinct_outputs());
    assert_eq!(
        (both.logs.len(), both.spans.len()),
        (whole.logs.len(), whole.spans.len())
    );
}

#[test]
fn settings_corrected_before_anything_arrived_apply_to_everything() {
    let user = User::with_case("c-tools");
    user.sink.set(Mood::Status(401));
    user.run(&["export"]).exits(1).says("check the token");
    user.sink.set(Mood::Accepting);
    let sent = user.export(&["--naming", "claude-code"]);
    assert!(
        !sent.logs.is_empty()
            && sent
                .logs
                .iter()
                .all(|log| log.name.starts_with("claude_code."))
    );
}

#[cfg(unix)]
#[test]
fn resend_beside_a_narrower_run_delivers_all_that_it_promises() {
    let user = User::with_case("c-tools");
    let first = user.export(&["--final", "--signals", "logs"]).logs;
    let bridge = user.spawn(&["run", "--signals", "logs", "--events", "api_request"]);
    eventually("the start", || bridge.output().contains("following"));
    user.run(&["resend", "--since", "all", "--signals", "logs"])
        .ok()
        .says(&format!("queued {} again", first.len()));
    eventually("every record", || user.sink.received().logs == first);
}

#[test]
fn a_record_that_may_have_arrived_loses_only_a_name_that_is_erased() {
    let user = User::new();
    Writer::new(&user.home(), "s").call(1);
    user.configure("signals = ['logs']\nproject_labels = true\nuser_email = 'old@example.com'");
    user.sink.set(Mood::LosingReplies);
    let bridge = user.spawn(&["run"]);
    eventually("the call", || !user.sink.received().calls().is_empty());
    drop(bridge);
    user.sink.set(Mood::Accepting);
    let mut first = user.sink.take().logs.remove(0);
    assert!(first.attributes.remove("project.name").is_some());
    user.configure("signals = ['logs']\nuser_email = 'new@example.com'");
    assert_eq!(user.export(&[]).logs.last(), Some(&first));
}
