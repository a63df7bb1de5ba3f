//! The counters stay right through ordinary bad luck.

use std::fs;
use std::time::Duration;

use kimi_otel::model::{Millis, Signal};
use kimi_otel::store::{Store, Survives, Tx};

use crate::support::*;

const CALLS: &str = "api_request.count";
const TEMPORALITY: &str = "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE";

#[test]
fn a_state_restored_from_a_backup_makes_no_series_fall() {
    // A restore makes new files, or writes over those that are there.
    for is_in_place in [false, true] {
        let user = User::new();
        let wire = Writer::new(&user.home(), "s");
        let (journal, backup) = (user.journal(), user.path("backup"));
        let state = journal.parent().unwrap();
        let work = |outputs: std::ops::RangeInclusive<u64>| {
            outputs.for_each(|output| wire.call(output));
            user.run(&["export"]).ok();
        };
        work(1..=100);
        copy_tree(state, &backup);
        work(101..=110);
        if !is_in_place {
            fs::remove_dir_all(state).unwrap();
        }
        copy_tree(&backup, state);
        work(111..=111);
        let sent = user.sink.take();
        assert_eq!(sent.increase(CALLS), 111.0, "in place: {is_in_place}");
        assert_eq!(sent.distinct_outputs(), Vec::from_iter(1..=111));
    }
}

#[cfg(unix)]
#[test]
fn a_state_deleted_under_a_running_bridge_ends_it() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    let mut bridge = user.spawn(&["run"]);
    eventually("the start", || bridge.output().contains("following"));
    fs::remove_dir_all(user.journal().parent().unwrap()).unwrap();
    wire.call(1);
    eventually("the exit", || bridge.child.try_wait().unwrap().is_some());
    assert_eq!(bridge.child.wait().unwrap().code(), Some(1));
    assert!(
        bridge.output().contains("was deleted"),
        "{}",
        bridge.output()
    );
}

#[test]
fn a_setting_switched_away_and_back_counts_nothing_twice() {
    let switches = [
        ["", "temporality = 'delta'"],
        ["temporality = 'delta'", ""],
        ["", "naming = 'claude-code'"],
        ["", "session_ids_in_metrics = false"],
        ["", "project_labels = true"],
        ["", "user_email = 'dev@example.com'"],
    ];
    for [usual, other] in switches {
        let user = User::new();
        let wire = Writer::new(&user.home(), "s");
        for (setting, outputs) in [(usual, 1..=1), (other, 2..=11), (usual, 12..=111)] {
            outputs.for_each(|output| wire.call(output));
            user.configure(setting);
            user.run(&["export"]).ok();
        }
        assert_eq!(
            user.sink.take().increase(CALLS),
            111.0,
            "{usual:?} and {other:?}"
        );
    }
}

#[test]
fn a_home_moved_while_the_bridge_is_off_keeps_its_unsent_counts() {
    let user = User::new();
    let mut wire = Writer::new(&user.home(), "s");
    wire.age = Duration::from_mins(30);
    wire.call(1);
    user.run(&["export"]).ok();
    // As if that export had been three hours ago, and the next call two.
    let journal = rusqlite::Connection::open(user.journal()).unwrap();
    journal
        .execute("UPDATE homes SET first_seen = first_seen - 3 * 3600000", [])
        .unwrap();
    let store = Store::own(user.journal().parent().unwrap()).unwrap();
    let long_ago = Some(Millis::now() - Duration::from_hours(3));
    let backdate = |tx: &Tx<'_>| {
        let (queue, ..) = tx
            .queues()?
            .into_iter()
            .find(|(.., signal)| *signal == Signal::Metrics)
            .unwrap();
        tx.update_queue(queue, |state| state.counting_since = long_ago)
    };
    store.write(Survives::Kill, backdate).unwrap();
    drop((journal, store));
    wire.age = Duration::from_hours(2);
    wire.call(2);
    fs::rename(user.home(), user.path("moved")).unwrap();
    let sent = user.export(&["--home", "moved"]);
    sent.assert_has(&[1, 2]);
    assert_eq!((sent.calls().len(), sent.increase(CALLS)), (2, 2.0));
}

#[test]
fn a_final_export_after_a_three_hour_job_sends_a_delta_for_all_of_it() {
    let user = User::new().with(TEMPORALITY, "delta");
    let mut wire = Writer::new(&user.home(), "s");
    for minutes in [170, 120, 70, 10] {
        wire.age = Duration::from_mins(minutes);
        wire.call(minutes);
    }
    assert_eq!(user.export(&["--final"]).increase(CALLS), 4.0);
}

#[test]
fn a_delta_whose_reply_is_lost_and_whose_repeat_is_refused_counts_once() {
    let user = User::new()
        .with(TEMPORALITY, "delta")
        .with("OTEL_METRIC_EXPORT_INTERVAL", 50);
    let wire = Writer::new(&user.home(), "s");
    wire.call(1);
    user.sink.set(Mood::LosingReplies);
    let bridge = user.spawn(&["run", "--signals", "metrics"]);
    eventually("a request", || !user.sink.log().bodies.is_empty());
    drop(bridge);
    wire.call(2);
    user.sink.set(Mood::Status(400));
    user.run(&["export", "--signals", "metrics"]).exits(1);
    user.sink.set(Mood::Accepting);
    assert_eq!(user.export(&["--signals", "metrics"]).increase(CALLS), 2.0);
}

#[test]
fn a_queued_call_stays_queued_when_since_moves_past_it() {
    let user = User::new();
    let mut wire = Writer::new(&user.home(), "s");
    for days in [9, 5] {
        wire.age = Duration::from_hours(24 * days);
        wire.call(days);
    }
    user.sink.set(Mood::Status(401));
    user.configure("since = '6d'");
    user.run(&["export"]).exits(1);
    // What the same file means two days later.
    user.configure("since = '4d'");
    user.run(&["export"]).exits(1);
    assert_eq!(user.status()["signals"]["logs"]["queued"], 1);
    user.sink.set(Mood::Accepting);
    assert_eq!(user.export(&[]).distinct_outputs(), [5]);
}

#[test]
fn sessions_made_in_one_millisecond_are_each_counted() {
    let user = User::new();
    let born = Millis::now().get();
    for number in 1..=20 {
        let wire = Writer::new(&user.home(), &format!("s{number}"));
        let metadata =
            serde_json::json!({"type": "metadata", "protocol_version": "1.5", "created_at": born});
        write(&wire.wire, format!("{metadata}\n"));
        let state = serde_json::json!({"cwd": "/work", "createdAt": born});
        write(&wire.session.join("state.json"), state.to_string());
        wire.call(number);
    }
    assert_eq!(user.export(&["--final"]).increase("session.count"), 20.0);
}

#[test]
fn a_call_that_is_due_waits_for_its_home_to_come_back() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.begin(1);
    user.export(&[]);
    wire.end(1);
    let journal = rusqlite::Connection::open(user.journal()).unwrap();
    let an_hour_passes = "UPDATE held SET due = due - 3600000";
    assert!(journal.execute(an_hour_passes, []).unwrap() > 0);
    std::fs::rename(user.home(), user.path("away")).unwrap();
    assert_eq!(user.export(&[]).logs, []);
    std::fs::rename(user.path("away"), user.home()).unwrap();
    assert_eq!(user.export(&[]).calls()[0]["model"], wire.model);
}

#[test]
fn a_call_that_is_due_waits_for_its_exclusion_to_be_lifted() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.works_in("/clients/acme");
    wire.begin(1);
    user.export(&[]);
    wire.end(1);
    let journal = rusqlite::Connection::open(user.journal()).unwrap();
    let a_day_passes = "UPDATE held SET due = due - 86400000";
    assert!(journal.execute(a_day_passes, []).unwrap() > 0);
    user.configure("exclude = ['/clients']");
    assert_eq!(user.export(&[]).logs, []);
    user.configure("");
    assert_eq!(user.export(&[]).calls()[0]["model"], wire.model);
}
