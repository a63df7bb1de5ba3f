//! Each fault ends in full recovery, or in an error that names its cause and its cure.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::time::Duration;

use kimi_otel::model::Fingerprint;
use kimi_otel::store::{Store, Survives};

use crate::support::*;

const BINARY: &str = env!("CARGO_BIN_EXE_kimi-otel");

fn after_one_export() -> (User, Writer) {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.call(1);
    user.run(&["export"]).ok();
    (user, wire)
}

#[test]
fn sigkill_at_random_moments() {
    let user = User::new().with("OTEL_METRIC_EXPORT_INTERVAL", 10);
    let wires = ["a", "b"].map(|name| Writer::new(&user.home(), name));
    let (mut random, mut outputs) = (fastrand::Rng::with_seed(1), Vec::new());
    for _ in 0..25 {
        let _killed_when_dropped = user.spawn(&["run"]);
        for _ in 0..random.usize(..20) {
            user.sink.set(if random.u8(..4) == 0 {
                Mood::Status(503)
            } else {
                Mood::Accepting
            });
            outputs.push(outputs.len() as u64 + 1);
            wires[random.usize(..2)].call(outputs.len() as u64);
            std::thread::sleep(Duration::from_millis(random.u64(..12)));
        }
    }
    user.sink.set(Mood::Accepting);
    user.export(&[]).assert_has(&outputs);
}

#[test]
fn an_outage_during_which_the_session_is_deleted() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.call(1);
    wire.begin(2);
    user.sink.set(Mood::Status(503));
    let bridge = user.spawn(&["run"]);
    eventually("the failure", || bridge.output().contains("503"));
    fs::remove_dir_all(&wire.session).unwrap();
    bridge.stop("TERM").ok().says("2 log records still queued");
    user.sink.set(Mood::Accepting);
    user.export(&[]).assert_has(&[1, 2]);
}

#[test]
fn a_token_rotated_while_running() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    let bridge = user.spawn(&["run", "--token-file", "token", "--signals", "logs"]);
    for (output, token) in [(1, "first-token"), (2, "second-token")] {
        user.sink.log().demands = Some(format!("Bearer {token}"));
        wire.call(output);
        eventually("the complaint", || {
            bridge
                .output()
                .contains(["cannot read the token", "check the token"][output as usize - 1])
        });
        write(&user.path("token"), format!("{token}\n"));
        eventually("the call", || {
            user.sink.received().calls().len() == output as usize
        });
    }
    assert_eq!(user.sink.take().distinct_outputs(), [1, 2]);
}

#[test]
fn a_full_disk() {
    let (user, wire) = after_one_export();
    (2..=3000).for_each(|output| wire.call(output));
    // Past this limit on a file's size, writes fail as they do on a full disk.
    let limited = [
        "-c",
        "trap '' XFSZ; ulimit -f 256; exec \"$0\" export",
        BINARY,
    ];
    User::finish(user.command("/bin/sh").args(limited))
        .exits(1)
        .says("the disk may be full");
    user.export(&[]).assert_has(&(1..=3000).collect::<Vec<_>>());
}

#[test]
fn a_read_only_state() {
    let (user, wire) = after_one_export();
    wire.call(2);
    let mode =
        |mode| fs::set_permissions(user.journal(), fs::Permissions::from_mode(mode)).unwrap();
    mode(0o400);
    // Permissions do not bind root, so then another user runs a copy that it can reach.
    let is_root = user.dir.path().metadata().unwrap().uid() == 0;
    fs::set_permissions(user.dir.path(), fs::Permissions::from_mode(0o755)).unwrap();
    assert!(
        user.command("/bin/cp")
            .args([BINARY, "copy"])
            .status()
            .unwrap()
            .success()
    );
    let mut export = user.command(user.path("copy").to_str().unwrap());
    if is_root {
        export.uid(65534);
    }
    User::finish(export.arg("export"))
        .exits(1)
        .says("fix its permissions");
    mode(0o600);
    user.export(&[]).assert_has(&[1, 2]);
}

#[test]
fn a_corrupt_state_is_never_replaced() {
    let (user, _) = after_one_export();
    let whole = fs::read(user.journal()).unwrap();
    user.sink.take();
    let mangled = [&whole[..4096], &vec![0xaa; whole.len() - 4096]].concat();
    for damaged in [
        Vec::new(),
        b"not a database".repeat(99),
        whole[..whole.len() / 2].to_vec(),
        mangled,
    ] {
        write(&user.journal(), &damaged);
        for command in ["export", "status", "doctor"] {
            user.run(&[command])
                .exits(1)
                .says("is corrupt")
                .says("move the folder away");
        }
        assert!(fs::read(user.journal()).unwrap() == damaged && user.sink.take().logs.is_empty());
    }
    fs::remove_file(user.journal()).unwrap();
    user.run(&["export"]).exits(1).says("is missing");
}

#[test]
fn a_state_from_a_newer_release() {
    let (user, _) = after_one_export();
    rusqlite::Connection::open(user.journal())
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    user.run(&["export"])
        .exits(1)
        .says("newer release (format 99); upgrade");
}

#[test]
fn a_state_copied_to_another_machine_starts_series_of_its_own_and_repeats_no_record() {
    let (user, wire) = after_one_export();
    let before = user.sink.take();
    let store = Store::own(user.journal().parent().unwrap()).unwrap();
    let (machine, file) = (Fingerprint::of("another machine"), store.file_fingerprint());
    store
        .write(Survives::PowerLoss, |tx| {
            tx.installation(machine, file, false)
        })
        .unwrap();
    drop(store);
    wire.call(2);
    let after = user.export(&[]);
    assert_eq!(after.distinct_outputs(), [2]);
    let points = &after.series("token.usage", &[("type", "output")])[0];
    assert_eq!(
        points.iter().map(|point| point.value).collect::<Vec<_>>(),
        [0.0, 2.0]
    );
    assert_ne!(
        points[0].resource["service.instance.id"],
        before.points[0].resource["service.instance.id"]
    );
}

#[test]
fn two_instances_on_one_state() {
    let (user, wire) = after_one_export();
    let first = user.spawn(&["run"]);
    eventually("the start", || first.output().contains("following"));
    user.run(&["export"]).exits(1).says("already running");
    wire.call(2);
    first.stop("TERM").ok();
    user.sink.take().assert_has(&[1, 2]);
}

/// Past this size a pass is stored without the write-ahead log.
#[cfg(unix)]
#[test]
fn a_large_catch_up_survives_kills_and_lets_status_in() {
    let user = User::new();
    let padding = format!(
        "{{\"type\":\"other\",\"text\":\"{}\"}}\n",
        "x".repeat(40_000)
    );
    let outputs = Vec::from_iter(1..=1_000);
    for (number, outputs) in outputs.chunks(100).enumerate() {
        let wire = Writer::new(&user.home(), &format!("s{number}"));
        for output in outputs {
            wire.call(*output);
            wire.append(&padding);
        }
    }
    for millis in [30, 60, 120, 240] {
        let bridge = user.spawn(&["run"]);
        std::thread::sleep(std::time::Duration::from_millis(millis));
        user.status();
        bridge.stop("KILL");
    }
    user.export(&[]).assert_has(&outputs);
    let journal = rusqlite::Connection::open(user.journal()).unwrap();
    let mode = journal.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0));
    assert_eq!(mode.unwrap(), "wal");
}
