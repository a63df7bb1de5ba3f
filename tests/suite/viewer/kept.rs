//! What is kept between requests must equal a fresh survey, whatever happens to the homes.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Mutex;

use kimi_otel::ingest::{self, Families, Reading, Summaries};
use kimi_otel::kimi::wire::Depth;
use kimi_otel::model::{Name, Uid};

use super::*;

#[derive(Default)]
struct Kept {
    families: Families,
    summaries: Summaries<Vec<(Uid, Name)>>,
}

impl Kept {
    /// Holds it against a fresh survey. Returns the sessions that were read.
    #[track_caller]
    fn update(&mut self, reading: &Reading) -> Vec<String> {
        let read = Mutex::new(Vec::new());
        let health = self.summaries.update(&mut self.families, reading, |jobs| {
            let sessions = jobs.iter().map(|job| job.origin.session.to_string());
            read.lock().unwrap().extend(sessions);
            let mut calls = Vec::new();
            let health = ingest::survey_jobs(jobs, Depth::Calls, |origin, event| {
                calls.push((event.uid(), origin.session.clone()));
            });
            (calls, health)
        });
        let mut fresh = Vec::new();
        let fresh_health = ingest::survey(reading, Depth::Calls, |origin, event| {
            fresh.push((event.uid(), origin.session.clone()));
        });
        let mut kept: Vec<_> = self.summaries.iter().flatten().cloned().collect();
        kept.sort();
        fresh.sort();
        assert_eq!((kept, health.warnings()), (fresh, fresh_health.warnings()));
        let mut read = read.into_inner().unwrap();
        read.sort();
        read
    }
}

fn reading(user: &User) -> Reading {
    Reading {
        homes: vec![user.home()],
        ..Reading::default()
    }
}

/// Wires that were created in one millisecond would be related.
fn unrelated(user: &User, name: &str, number: u64) -> Writer {
    let wire = Writer::new(&user.home(), name);
    let created = kimi_otel::model::Millis::now().get() - 60_000 * number;
    write(
        &wire.wire,
        format!("{}\n", json!({"type": "metadata", "created_at": created})),
    );
    wire
}

#[test]
fn only_a_changed_session_and_its_relatives_are_read_again() {
    let (user, mut kept) = (User::new(), Kept::default());
    let (a, other) = (unrelated(&user, "a", 1), unrelated(&user, "other", 2));
    a.call(1);
    let (b, reading) = (fork(&a, "b"), reading(&user));
    assert_eq!(kept.update(&reading), ["a", "b", "other"]);
    assert_eq!(kept.update(&reading), [""; 0]);
    other.call(2);
    assert_eq!(kept.update(&reading), ["other"]);
    b.call(3);
    assert_eq!(kept.update(&reading), ["a", "b"]);
    fs::remove_dir_all(&a.session).unwrap();
    assert_eq!(kept.update(&reading), ["b"]);
    write(&user.home().join("config.toml"), "not TOML");
    assert_eq!(kept.update(&reading), ["b", "other"]);
    assert_eq!(kept.summaries.iter().count(), 2);
}

#[test]
fn every_fixture_gives_the_same_calls_by_families() {
    for case in cases() {
        Kept::default().update(&reading(&User::with_case(&case)));
    }
}

#[test]
fn forks_deletions_damage_and_exclusions_in_any_order_change_nothing_of_that() {
    for seed in 0..12 {
        let (user, mut kept, mut dice) =
            (User::new(), Kept::default(), fastrand::Rng::with_seed(seed));
        let reading = Reading {
            exclude: Vec::from_iter((seed % 2 == 0).then(|| "/private".to_owned())),
            ..reading(&user)
        };
        let mut wires = BTreeMap::<String, Writer>::new();
        for number in 1..40 {
            let (name, chosen) = (format!("s{number}"), dice.choice(wires.keys().cloned()));
            match (dice.u8(..12), chosen.as_ref().map(|name| &wires[name])) {
                (0, _) | (_, None) => {
                    _ = wires.insert(name.clone(), unrelated(&user, &name, number))
                }
                (1..=3, Some(wire)) => _ = wires.insert(name.clone(), fork(wire, &name)),
                (4, Some(wire)) => {
                    fs::remove_dir_all(&wire.session).unwrap();
                    wires.remove(&chosen.unwrap());
                }
                (5, Some(wire)) => {
                    let text = fs::read_to_string(&wire.wire).unwrap();
                    write(
                        &wire.wire,
                        text.replacen("{\"type\":\"metadata\"", "torn", 1),
                    );
                }
                // It no longer says what it is a fork of.
                (6, Some(wire)) => wire.works_in(["/private", "/public"][dice.usize(..2)]),
                (_, Some(wire)) => wire.call(number),
            }
            kept.update(&reading);
        }
    }
}

#[test]
fn a_wire_without_a_record_relates_no_sessions() {
    for torn in [r#"{"type":"metad"#, "\0\0\0\0"] {
        let (user, mut kept) = (User::new(), Kept::default());
        let (a, _b) = (unrelated(&user, "a", 1), unrelated(&user, "b", 2));
        write(&unrelated(&user, "torn", 3).wire, torn);
        kept.update(&reading(&user));
        a.call(1);
        assert_eq!(kept.update(&reading(&user)), ["a"]);
    }
}

/// A wire that is changed behind an unchanged stamp shows whether it is read again.
#[test]
fn a_session_is_studied_again_only_when_its_files_or_the_settings_change() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    prompt(&wire, "first words");
    step(&wire, [1_000_000, 0]);
    let viewer = Viewer::of(&user);
    let turns = || viewer.page("/session/s").part("turns");
    turns().says("first words").says("$0.60");

    let written = wire.wire.metadata().unwrap().modified().unwrap();
    let text = fs::read_to_string(&wire.wire).unwrap();
    fs::write(&wire.wire, text.replace("first words", "other words")).unwrap();
    let file = fs::File::options().write(true).open(&wire.wire).unwrap();
    file.set_modified(written).unwrap();
    turns().says("first words");

    step(&wire, [1_000_000, 0]);
    turns().says("other words").says("$1.20");
    user.configure("[prices.'kimi-k2.5']\ninput = 2\noutput = 2\ncache_read = 2");
    turns().says("$4.00");
}
