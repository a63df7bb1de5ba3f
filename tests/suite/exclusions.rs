//! Excluded work stays on the machine, and where there is doubt it counts as excluded.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use crate::support::*;

const EXCLUDE: &str = "exclude = ['~/clients']\nproject_labels = true";

/// A session in `dir` with one call, which has `output` tokens.
pub fn work(user: &User, output: u64, dir: impl AsRef<Path>) -> Writer {
    let wire = Writer::new(&user.home(), &format!("s{output}"));
    wire.works_in(dir.as_ref().to_str().unwrap());
    wire.call(output);
    wire
}

fn sent(user: &User) -> Vec<u64> {
    user.export(&["--final"]).distinct_outputs()
}

fn reported(user: &User, flags: &[&str]) -> u64 {
    let report = user
        .run(&[&["report", "--json"], flags].concat())
        .ok()
        .json();
    report["totals"]["output_tokens"].as_u64().unwrap()
}

#[test]
fn a_worktree_is_judged_by_its_repository() {
    let user = User::new();
    for (output, repository) in [(1, "clients/acme"), (2, "open")] {
        let (git, tree) = (
            user.path(repository).join(".git/worktrees/fix"),
            user.home().join(format!("worktrees/wd_{output}/fix")),
        );
        write(&git.join("commondir"), "../..\n");
        write(&tree.join(".git"), format!("gitdir: {}\n", git.display()));
        work(&user, output, tree);
    }
    user.configure(EXCLUDE);
    assert_eq!((sent(&user), reported(&user, &[])), (vec![2], 2));
}

#[test]
fn a_worktree_that_was_removed_is_judged_by_the_index_or_left_out() {
    let user = User::new();
    let mut index = String::new();
    for (output, repository) in [(1, "clients/acme"), (2, "open")] {
        let tree = user.home().join(format!("worktrees/wd_{output}/fix"));
        work(&user, output, &tree);
        let entry = json!({"sessionId": format!("s{output}"), "workDir": tree, "projectRoot": user.path(repository)});
        index += &format!("{entry}\n");
    }
    user.configure(EXCLUDE);
    user.run(&["report"]).says("left out 2 wire(s)");
    write(&user.home().join("session_index.jsonl"), index);
    assert_eq!(
        user.export(&[])
            .table("api_request", &["output_tokens", "project.name"]),
        json!([[2, "fix"]])
    );
}

#[test]
fn a_linked_drive_stays_excluded_when_it_is_unplugged_or_unlinked() {
    let user = User::new();
    fs::create_dir_all(user.path("drive/acme")).unwrap();
    symlink(user.path("drive"), user.path("clients")).unwrap();
    work(&user, 1, user.path("drive/acme"));
    work(&user, 2, "/open");
    user.configure(EXCLUDE);
    assert_eq!(sent(&user), [2]);
    fs::rename(user.path("drive"), user.path("away")).unwrap();
    assert_eq!((sent(&user), reported(&user, &[])), (vec![], 2));
    fs::remove_file(user.path("clients")).unwrap();
    work(&user, 3, user.path("drive/acme"));
    work(&user, 4, "/open");
    assert_eq!((sent(&user), reported(&user, &[])), (vec![4], 6));
}

#[test]
fn a_moved_session_comes_back_only_when_its_exclusion_is_removed() {
    let user = User::new();
    let wire = work(&user, 1, user.path("clients/acme"));
    user.configure(EXCLUDE);
    assert!(sent(&user).is_empty());
    wire.works_in("/open");
    wire.call(2);
    assert_eq!((sent(&user), reported(&user, &[])), (vec![], 0));
    assert_eq!(user.printed(&[]).logs, []);
    user.configure("");
    assert_eq!(sent(&user), [1, 2]);
}

#[test]
fn a_session_that_moves_in_is_excluded() {
    let user = User::new();
    let wire = work(&user, 1, "/open");
    user.configure(EXCLUDE);
    assert_eq!(sent(&user), [1]);
    wire.record(json!({"type": "environment.set_binding", "cwd": user.path("clients/acme")}));
    wire.call(2);
    assert_eq!((sent(&user), reported(&user, &[])), (vec![], 0));
}

#[test]
fn a_fork_of_an_excluded_session_is_left_out_of_any_period() {
    let user = User::new();
    let source = Writer {
        age: std::time::Duration::from_hours(24 * 9),
        ..Writer::new(&user.home(), "source")
    };
    source.works_in(user.path("clients/acme").to_str().unwrap());
    source.call(1);
    let fork = work(&user, 2, "/open");
    write(
        &fork.session.join("state.json"),
        json!({"cwd": "/open", "forkedFrom": "source"}).to_string(),
    );
    work(&user, 4, "/open");
    user.configure(EXCLUDE);
    assert_eq!(reported(&user, &["--since", "1d"]), 4);
    assert_eq!(sent(&user), [4]);
}

#[test]
fn a_windows_home_is_excluded_by_either_systems_path_in_any_case() {
    for excluded in [r"C:\clients", "/mnt/c/CLIENTS"] {
        let user = User::new();
        for (output, dir) in (1..).zip([
            "C:/clients/acme",
            r"c:\Clients\other",
            "/mnt/c/Clients",
            r"C:\code\shop",
            r"D:\clients",
        ]) {
            work(&user, output, dir);
        }
        user.configure(&format!("exclude = ['{excluded}']"));
        assert_eq!(sent(&user), [4, 5], "{excluded}");
    }
}

#[test]
fn a_running_bridge_takes_up_a_new_exclusion_and_an_invalid_file_loosens_nothing() {
    let user = User::new();
    let bridge = user.spawn(&["run"]);
    eventually("the start", || bridge.output().contains("following"));
    let work_in_both = |secret, open| {
        work(&user, secret, user.path("clients/acme"));
        work(&user, open, "/open");
        eventually("the open call", || {
            user.sink.received().distinct_outputs().contains(&open)
        });
    };
    user.configure(EXCLUDE);
    work_in_both(1, 2);
    user.configure("exclude = ['~/cli");
    work_in_both(3, 4);
    bridge.stop("TERM").ok().says("config.toml");
    user.sink.take().assert_has(&[2, 4]);
}

#[test]
fn a_new_exclusion_ends_the_counters_and_wipes_the_name_from_the_state() {
    const PROJECT: &str = "acme-merger-52c1";
    let user = User::new();
    let is_stored = || state_has(&user, PROJECT);
    let wire = work(&user, 1, user.path("clients").join(PROJECT));
    user.configure("project_labels = true");
    assert_eq!(user.export(&[]).calls()[0]["project.name"], PROJECT);
    assert!(is_stored());
    user.configure(EXCLUDE);
    wire.call(2);
    work(&user, 3, "/open");
    let sent = user.export(&["--final"]);
    sent.assert_has(&[3]);
    assert!(!format!("{sent:?}").contains(PROJECT) && !is_stored());
}

#[test]
fn queued_calls_stay_back_once_their_session_is_moved_under_an_exclusion() {
    let user = User::new();
    user.configure(EXCLUDE);
    let wire = work(&user, 1, "/open");
    user.sink.set(Mood::Status(401));
    user.run(&["export"]).exits(1);
    wire.works_in(user.path("clients/acme").to_str().unwrap());
    user.sink.set(Mood::Accepting);
    assert_eq!(user.export(&[]).logs, []);
}

#[test]
fn a_session_that_is_moved_in_after_its_export_goes_to_no_new_destination() {
    let (user, other) = (User::new(), Sink::start(None));
    user.configure(EXCLUDE);
    let wire = work(&user, 1, "/open");
    assert_eq!(sent(&user), [1]);
    wire.works_in(user.path("clients/acme").to_str().unwrap());
    work(&user, 2, "/open");
    user.export(&["--endpoint", &other.url]);
    other.take().assert_has(&[2]);
}

#[test]
fn a_running_bridge_notices_a_move_that_changes_no_wire() {
    const PROJECT: &str = "merger-52c1";
    let user = User::new();
    user.configure(EXCLUDE);
    let wire = work(&user, 1, user.path(PROJECT));
    let _bridge = user.spawn(&["run"]);
    eventually("the call", || {
        user.sink.received().distinct_outputs() == [1]
    });
    assert!(state_has(&user, PROJECT));
    wire.works_in(user.path("clients/acme").to_str().unwrap());
    eventually("its name to go", || !state_has(&user, PROJECT));
}

pub fn state_has(user: &User, text: &str) -> bool {
    let mut files = files_under(&user.path(".local")).into_iter();
    files.any(|file| {
        memchr::memmem::find(&fs::read(file).unwrap_or_default(), text.as_bytes()).is_some()
    })
}
