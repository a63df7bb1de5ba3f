//! `forget`.

use std::fs;
use std::time::Duration;

use crate::support::*;

/// Two sessions, each with a call that is ten days old and one of today.
fn user_with_history() -> User {
    let user = User::new();
    for (name, output) in [("session_kept", 10), ("session_secret", 20)] {
        let old = Writer {
            age: Duration::from_hours(240),
            ..Writer::new(&user.home(), name)
        };
        old.works_in(&format!("/code/folder_of_{name}"));
        old.call(output);
        Writer {
            age: Duration::ZERO,
            ..old
        }
        .call(output + 1);
    }
    user
}

fn state_has(user: &User, text: &str) -> bool {
    let files = files_under(user.journal().parent().unwrap());
    let mut contents = files.iter().map(|file| fs::read(file).unwrap());
    contents.any(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
}

#[test]
fn what_is_forgotten_is_neither_read_nor_sent_again() {
    for (flags, left) in [
        (&["--before", "5d"][..], &[11, 21][..]),
        (&["--session", "session_secret"], &[10, 11]),
        (
            &["--session", "session_secret", "--before", "5d"],
            &[10, 11, 21],
        ),
    ] {
        let user = user_with_history();
        assert_eq!(user.export(&[]).calls().len(), 4);
        let forget = [&["forget"], flags].concat();
        let first = user.run(&forget).ok().says("Deleted");
        assert!(!first.out.contains("Deleted 0"), "{}", first.out);
        user.run(&forget).ok().says("Deleted 0 event(s)");
        copy_tree(&user.home(), &user.path("copy"));
        assert_eq!(user.export(&["--home", "copy"]).calls().len(), 0);
        assert_eq!(user.status()["calls"], left.len());
        user.run(&["resend", "--since", "all"]).ok();
        assert_eq!(user.sink.take().distinct_outputs(), left);
    }
}

#[test]
fn what_was_still_queued_is_never_sent() {
    let user = user_with_history();
    user.sink.set(Mood::Status(401));
    user.run(&["export"]).exits(1);
    user.run(&["forget", "--session", "session_secret"]).ok();
    user.sink.set(Mood::Accepting);
    assert_eq!(user.export(&[]).distinct_outputs(), [10, 11]);
}

#[test]
fn a_forgotten_session_leaves_no_name_in_the_state() {
    let user = user_with_history();
    user.export(&["--project-labels"]);
    assert!(state_has(&user, "folder_of_session_secret"));
    user.run(&["forget", "--session", "session_secret"]).ok();
    assert!(state_has(&user, "folder_of_session_kept") && !state_has(&user, "session_secret"));
}

#[test]
fn a_running_bridge_goes_on_beside_it() {
    let user = user_with_history();
    let _bridge = user.spawn(&["run"]);
    eventually("the history", || user.sink.received().calls().len() == 4);
    user.run(&["forget", "--before", "5d"]).ok();
    Writer::new(&user.home(), "session_new").call(30);
    eventually("the new call", || {
        user.sink.received().distinct_outputs().contains(&30)
    });
    assert_eq!(user.status()["calls"], 3);
}

#[test]
fn it_says_what_it_lacks_and_deletes_nothing() {
    let user = user_with_history();
    user.run(&["forget", "--before", "5d"])
        .exits(1)
        .says("does not exist yet");
    assert!(!user.journal().exists());
    user.export(&[]);
    user.run(&["forget"]).exits(2).says("--before");
    user.run(&["forget", "--before", "all"])
        .exits(2)
        .says("give 0s");
    user.run(&["forget", "--before", "soon"])
        .exits(2)
        .says("neither a date");
    user.run(&["forget", "--session", "session_"])
        .exits(1)
        .says("no session `session_`");
    assert_eq!(user.status()["calls"], 4);
    user.run(&["forget", "--before", "0s"]).ok();
    assert_eq!(user.status()["calls"], 0);
}

#[test]
fn a_session_that_is_forgotten_while_excluded_stays_back_when_it_no_longer_is() {
    let user = user_with_history();
    user.configure("exclude = ['/code/folder_of_session_secret']");
    assert_eq!(user.export(&[]).distinct_outputs(), [10, 11]);
    user.run(&["forget", "--session", "session_secret"]).ok();
    user.configure("");
    assert_eq!(user.export(&["--final"]).logs, []);
}

#[test]
fn a_forgotten_name_does_not_come_back_with_new_settings() {
    let user = user_with_history();
    user.configure("project_labels = true");
    user.export(&[]);
    user.run(&["forget", "--session", "session_secret"]).ok();
    user.configure("project_labels = true\nexclude = ['/elsewhere']");
    user.export(&[]);
    assert!(
        state_has(&user, "folder_of_session_kept") && !state_has(&user, "folder_of_session_secret")
    );
}

#[test]
fn a_session_that_no_bridge_has_read_is_forgotten_too() {
    let user = user_with_history();
    user.run(&["forget", "--session", "session_typo"]).exits(1);
    assert!(!user.journal().exists());
    user.run(&["forget", "--session", "session_secret"]).ok();
    assert_eq!(user.export(&[]).distinct_outputs(), [10, 11]);
    Writer::new(&user.home(), "session_new").call(30);
    user.run(&["forget", "--session", "session_new"]).ok();
    assert!(user.export(&[]).calls().is_empty());
}

#[test]
fn the_counters_of_a_session_that_goes_on_do_not_fall() {
    for is_running in [false, true] {
        let user = User::new().with("OTEL_METRIC_EXPORT_INTERVAL", 100);
        let _bridge = is_running.then(|| user.spawn(&["run"]));
        let reaches = |total: f64| {
            if !is_running {
                user.run(&["export"]).ok();
            }
            eventually("the total", || {
                user.sink
                    .received()
                    .total("token.usage", &[("type", "output")])
                    == total
            });
        };
        let wire = Writer::new(&user.home(), "s");
        wire.call(10);
        reaches(10.0);
        user.run(&["forget", "--before", "0s"]).ok();
        wire.call(3);
        reaches(13.0);
    }
}
