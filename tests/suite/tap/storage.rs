//! The file of captures.

use std::fs;
use std::time::Duration;

use kimi_otel::model::Millis;
use kimi_otel::tap::AttemptId;

use super::*;

#[test]
fn a_capture_comes_back_as_it_was_stored() {
    let user = User::new();
    let captures = user.captures();
    let empty = captures.revision().unwrap();
    assert_eq!(captures.list(Some("one")).unwrap(), []);
    assert!(!captures.file().exists());

    let call = chat("one", CANARY);
    let id = user.capture(&call);
    user.capture(&chat("two", "other"));
    let capture = captures.load(id).unwrap().unwrap();
    assert_eq!(capture, captured(&call));
    assert_eq!(capture.request, call.request);
    assert_eq!(capture.response, call.response);
    assert_eq!(captures.list(Some("one")).unwrap(), [(id, capture.attempt)]);
    assert_eq!(captures.sessions().unwrap(), ["one", "two"]);
    assert_ne!(captures.revision().unwrap(), empty);
}

fn size(user: &User) -> u64 {
    let files = files_under(user.captures().dir());
    files
        .iter()
        .map(|file| file.metadata().unwrap().len())
        .sum()
}

fn begun(ago: Duration, call: Traffic) -> Traffic {
    Traffic {
        started: Millis::now() - ago,
        ..call
    }
}

const DAY: Duration = Duration::from_hours(24);

/// The benchmark stores all 500 calls.
#[test]
fn a_call_with_400_kb_of_history_adds_less_than_a_500th_of_9_mb() {
    let (user, mut random) = (User::new(), fastrand::Rng::with_seed(2));
    let (mut history, tools) = (prose(&mut random, 350_000), prose(&mut random, 50_000));
    let mut call = || {
        history += &prose(&mut random, 2000);
        let start = prose(&mut random, 20);
        user.capture(&chat("s", &format!("{start}{history}{tools}")));
        size(&user)
    };
    let first = call();
    let last = (0..20).map(|_| call()).max().unwrap();
    assert!(first < 1_000_000 && (last - first) / 20 < 9_000_000 / 500);
}

#[test]
fn whatever_is_added_updated_and_removed_the_rest_is_exact() {
    let (user, mut random) = (User::new(), fastrand::Rng::with_seed(3));
    let (captures, mut text) = (user.captures(), prose(&mut random, 20_000));
    let mut model = Vec::<(AttemptId, Capture)>::new();
    for step in 0..120 {
        let session = random.choice(["a", "b", "c"]).unwrap();
        match random.u8(..10) {
            0 => {
                let before = Millis::new(random.u64(..=step));
                let gone = model.extract_if(.., |(_, Capture { attempt, .. })| {
                    attempt.started < before && attempt.session.as_deref() == Some(session)
                });
                let gone: Vec<_> = gone.collect();
                assert_eq!(captures.forget(before, Some(session)).unwrap(), gone.len());
                for (id, capture) in gone {
                    captures.update(id, &capture).unwrap();
                    assert_eq!(captures.load(id).unwrap(), None);
                }
            }
            1 if let Some((id, capture)) = model.last_mut() => {
                capture.response.extend(b"more");
                captures.update(*id, capture).unwrap();
            }
            _ => {
                let start = random.usize(..=text.len());
                let end = text.len().min(start + random.usize(..3000));
                text.replace_range(start..end, &prose(&mut random, 1500));
                let call = Traffic {
                    started: Millis::new(step),
                    ..chat(session, &text)
                };
                model.push((user.capture(&call), captured(&call)));
            }
        }
    }
    assert!(model.len() > 20);
    for (id, capture) in model {
        assert!(captures.load(id).unwrap() == Some(capture));
    }
    captures.forget(Millis::MAX, None).unwrap();
    assert!(size(&user) < 60_000);
}

#[test]
fn the_oldest_go_when_they_are_too_old_or_too_many() {
    let (user, mut random) = (User::new(), fastrand::Rng::with_seed(4));
    for days in (0..16).rev() {
        let call = chat("s", &prose(&mut random, 200_000));
        user.capture(&begun(DAY * days + DAY / 2, call));
    }
    let show = || user.run(&["show", "--session", "s"]);
    show();
    let within_two_weeks = attempts(&user, "s");
    assert_eq!(within_two_weeks.len(), 14);
    assert!(size(&user) > 1_000_000);

    user.configure("tap_max_size = '1MB'");
    show();
    assert!((700_000..=1_000_000).contains(&size(&user)));
    assert!(within_two_weeks.ends_with(&attempts(&user, "s")));

    user.configure("tap_max_age = '2d'");
    show();
    assert_eq!(attempts(&user, "s"), within_two_weeks[12..]);
}

#[test]
fn a_limit_must_make_sense() {
    let user = User::new();
    for setting in [
        "age = 7",
        "age = '0d'",
        "age = '-1d'",
        "size = 500",
        "size = '1KB'",
        "size = 'infMB'",
    ] {
        user.configure(&format!("tap_max_{setting}"));
        user.run(&["tap", "--", "unused"]).exits(2).says("tap_max_");
    }
}

#[test]
fn a_request_that_names_no_session_takes_its_neighbours() {
    let user = User::new();
    for call in [title(), chat("one", ""), chat("two", ""), title()] {
        user.capture(&call);
    }
    user.captures().add(&captured(&title()), 2).unwrap();
    let named =
        |session| Vec::from_iter(attempts(&user, session).iter().map(|one| one.names_session));
    assert_eq!([named("one"), named("two")], [[false, true], [true, false]]);
    assert_eq!(user.captures().list(None).unwrap().len(), 1);
}

#[test]
fn forget_removes_captures_and_their_bytes_with_or_without_a_journal() {
    let user = User::new();
    user.capture(&begun(3 * DAY, chat("kept", "old")));
    for call in [chat("private", CANARY), chat("kept", "new"), title()] {
        user.capture(&call);
    }
    user.run(&["forget", "--session", "misspelt"]).exits(1);
    let forget = |flag, value| user.run(&["forget", flag, value]).ok();
    forget("--session", "private").says("Deleted 2 captured request(s)");
    assert_eq!(attempts(&user, "kept").len(), 2);
    let file = fs::read(user.captures().file()).unwrap();
    assert!(!String::from_utf8_lossy(&file).contains("private"));
    assert!(!user.journal().exists());

    Writer::new(&user.home(), "kept").call(1);
    user.export(&[]);
    forget("--before", "1d")
        .says("Deleted 1 captured")
        .says("Deleted 0 event(s)");
    forget("--session", "kept")
        .says("Deleted 1 captured")
        .says("event(s)");
    assert!(user.captures().sessions().unwrap().is_empty());
}

#[test]
fn damage_gives_an_error_or_the_true_bytes() {
    let (user, mut random) = (User::new(), fastrand::Rng::with_seed(5));
    let call = chat("s", &prose(&mut random, 60_000));
    let (id, captures) = (user.capture(&call), user.captures());
    let (sound, mut errors) = (fs::read(captures.file()).unwrap(), 0);
    for _ in 0..200 {
        let mut bytes = sound.clone();
        bytes[random.usize(..sound.len())] ^= random.u8(1..);
        fs::write(captures.file(), bytes).unwrap();
        match captures.load(id) {
            Ok(Some(capture)) => {
                assert!(capture.request == call.request && capture.response == call.response);
            }
            _ => errors += 1,
        }
    }
    assert!(errors > 20);
}

#[test]
fn a_damaged_chunk_is_not_shared_with_the_next_request() {
    let user = User::new();
    let first = user.capture(&chat("s", CANARY));
    let db = rusqlite::Connection::open(user.captures().file()).unwrap();
    db.execute("UPDATE chunks SET bytes = x'00'", []).unwrap();
    assert!(user.captures().load(first).unwrap_err().is_damage());
    let second = user.capture(&chat("s", CANARY));
    assert!(user.captures().load(second).is_ok());
}

#[test]
fn forget_removes_a_damaged_file_and_leaves_that_of_a_later_release() {
    let user = User::new();
    user.capture(&chat("s", CANARY));
    let file = user.captures().file();
    let db = rusqlite::Connection::open(&file).unwrap();
    db.pragma_update(None, "user_version", 99).unwrap();
    drop(db);
    let forget = || user.run(&["forget", "--before", "1d"]);
    forget().exits(1).says("a later release");
    write(&file, CANARY.repeat(100));
    forget().ok().says("all captured requests");
    assert!(!file.exists());
}

#[test]
fn nothing_of_a_capture_is_exported() {
    let user = User::new();
    Writer::new(&user.home(), "s").call(1);
    let export = || {
        user.run(&[&["export", "--stdout"], &ALL_SIGNALS[..]].concat())
            .ok()
            .out
    };
    user.capture(&chat("s", CANARY));
    assert!(export().contains("api_request") && !export().contains(CANARY));
}
