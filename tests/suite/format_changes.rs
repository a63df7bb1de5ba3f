//! A change of Kimi Code's format is noticed, and a sound home raises no alarm.

use std::fs;
use std::path::PathBuf;

use kimi_otel::ingest::{Reading, survey};
use kimi_otel::kimi::wire::Depth;
use kimi_otel::model::FormatChange;

use crate::support::*;

/// The same at either depth, so that `report` and `export` agree.
fn signs(home: PathBuf) -> Vec<FormatChange> {
    let reading = Reading {
        homes: vec![home],
        ..Reading::default()
    };
    let [calls, events] = [Depth::Calls, Depth::Events].map(|depth| {
        let losses = survey(&reading, depth, |_, _| {}).losses;
        Vec::from_iter(losses.format_changes().map(|(sign, _)| sign))
    });
    assert_eq!(calls, events);
    calls
}

fn changed(old: &str, new: &str) -> User {
    let user = User::with_case("c-tools");
    for wire in user.files("wire.jsonl") {
        let text = fs::read_to_string(&wire).unwrap();
        assert!(text.contains(old), "{old}");
        write(&wire, text.replace(old, new));
    }
    user
}

#[test]
fn no_sound_fixture_shows_a_sign() {
    let homes = cases()
        .into_iter()
        .flat_map(|case| ["home", "before"].map(|home| format!("fixtures/cases/{case}/{home}")));
    for home in homes.chain(["fixtures/demo".to_owned()]) {
        // There a crash tore a `usage.record`, so a call is really lost.
        let lost = home
            .ends_with("a-torn-tail/home")
            .then_some(FormatChange::UnreadSteps);
        assert_eq!(signs(repository(&home)), lost.as_slice(), "{home}");
    }
}

#[test]
fn each_change_shows_its_own_sign() {
    use FormatChange::*;
    let changes: [(&str, &str, &[FormatChange]); 7] = [
        ("inputOther", "inputFresh", &[OddUsages]),
        (r#""usage":{"#, r#""usage":{"reasoning":5,"#, &[OddUsages]),
        (r#""usage":{"#, r#""tokens":{"#, &[UnreadSteps]),
        (
            "usage.record",
            "usage.v2",
            &[UnreadSteps, TurnsWithoutCalls],
        ),
        (r#""time":1"#, r#""time":1000"#, &[OddTimes]),
        (r#""time":"#, r#""at":"#, &[OddTimes]),
        (
            r#""protocol_version":"1."#,
            r#""protocol_version":"2."#,
            &[UnknownVersions],
        ),
    ];
    for (old, new, expected) in changes {
        assert_eq!(signs(changed(old, new).home()), expected, "{new}");
    }
}

#[test]
fn times_in_seconds_are_a_sign() {
    let user = User::new();
    Writer::new(&user.home(), "s").append("{\"type\":\"usage.record\",\"usage\":{\"inputOther\":1,\"output\":1},\"time\":1798000000.25}\n");
    assert_eq!(signs(user.home()), [FormatChange::OddTimes]);
}

#[test]
fn a_wire_under_another_name_is_a_sign_and_an_unused_session_is_none() {
    let user = User::new();
    fs::remove_file(Writer::new(&user.home(), "unused").wire).unwrap();
    assert_eq!(signs(user.home()), []);
    let wire = Writer::new(&user.home(), "used").wire;
    fs::rename(&wire, wire.with_file_name("events.jsonl")).unwrap();
    assert_eq!(signs(user.home()), [FormatChange::SessionsWithoutWires]);
}

#[test]
fn each_command_says_so() {
    let user = changed("inputOther", "inputFresh");
    for (command, code) in [("report", 0), ("export", 0), ("doctor", 1)] {
        user.run(&[command])
            .exits(code)
            .says("lack a token count")
            .says("format has changed");
    }
}
