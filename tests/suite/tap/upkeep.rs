//! Captures go when their time has come, whichever command runs.

use std::time::Duration;

use kimi_otel::model::Millis;

use super::*;

pub fn capture_from(user: &User, days_ago: u64, session: &str) {
    user.capture(&Traffic {
        started: Millis::now() - Duration::from_hours(24 * days_ago),
        ..chat(session, CANARY)
    });
}

fn has(user: &User, session: &str) -> bool {
    !attempts(user, session).is_empty()
}

#[test]
fn a_running_view_removes_what_expires_or_is_excluded_with_no_request() {
    let user = User::new();
    Writer::new(&user.home(), "private").works_in("/private");
    Writer::new(&user.home(), "public").works_in("/public");
    let _viewer = Viewer::of(&user);
    for (days, session) in [(1, "private"), (1, "public"), (15, "old")] {
        capture_from(&user, days, session);
    }
    eventually("the expiry", || !has(&user, "old"));
    user.configure("exclude = ['/private']");
    eventually("the exclusion", || !has(&user, "private"));
    assert!(has(&user, "public"));
}

#[test]
fn the_bridge_removes_old_captures_and_makes_no_file_for_them() {
    let user = User::new();
    Writer::new(&user.home(), "s").call(1);
    user.export(&[]);
    assert!(!user.captures().dir().exists());

    for (days, session) in [(0, "new"), (3, "recent"), (15, "old")] {
        capture_from(&user, days, session);
    }
    user.export(&[]);
    assert_eq!(user.captures().sessions().unwrap(), ["new", "recent"]);

    capture_from(&user, 15, "old");
    let _bridge = user.spawn(&["run"]);
    eventually("the start", || !has(&user, "old"));
    user.configure("tap_max_age = '2d'");
    eventually("the new limit", || !has(&user, "recent"));
    assert!(has(&user, "new"));
}

#[test]
fn forgetting_a_session_takes_the_captures_of_its_forks() {
    let user = User::new();
    for (name, source) in [
        ("s", None),
        ("fork", Some("s")),
        ("next", Some("fork")),
        ("other", None),
    ] {
        let state = Writer::new(&user.home(), name).session.join("state.json");
        write(&state, json!({"forkedFrom": source}).to_string());
        capture_from(&user, 0, name);
    }
    let forget = user.run(&["forget", "--session", "s"]).ok();
    forget.says("3 captured request(s), with those of the forks that repeat its text: fork, next.");
    assert_eq!(user.captures().sessions().unwrap(), ["other"]);
}
