//! Excluded work stays on the machine, and where there is doubt it counts as excluded.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use crate::support::*;

const EXCLUDE: &str = "exclude = ['~/clients']\nproject_labels = true";

/// A session in `dir` with one call, which has `output` tokens.
fn work(user: &User, output: u64, dir: impl AsRef<Path>) -> Writer {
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
    let is_stored = || {
        let mut files = files_under(&user.path(".local")).into_iter();
        files.any(|file| {
            memchr::memmem::find(&fs::read(file).unwrap(), PROJECT.as_bytes()).is_some()
        })
    };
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

const NO_IDS: &str = "session_ids_in_metrics = false";

fn outputs_counted(sent: &Received) -> Vec<f64> {
    let series = sent.series("token.usage", &[("type", "output")]).concat();
    let mut values = Vec::from_iter(series.iter().map(|point| point.value));
    values.dedup();
    values
}

#[test]
fn a_new_endpoint_sees_nothing_of_an_excluded_session_in_series_that_all_share() {
    let (user, other) = (User::new(), Sink::start(None));
    let secret = work(&user, 100, user.path("clients/acme"));
    secret.tool("mcp__acme__merger", json!({"a": 1}), json!({"output": ""}));
    user.configure(NO_IDS);
    assert_eq!(outputs_counted(&user.export(&["--final"])), [0.0, 100.0]);

    let user = User {
        sink: other,
        variables: Vec::new(),
        ..user
    };
    let elsewhere = format!("{NO_IDS}\nendpoint = '{}'", user.sink.url);
    user.configure(&format!("{elsewhere}\nexclude = ['~/clients']"));
    work(&user, 3, "/open");
    let sent = user.export(&["--final"]);
    assert_eq!(outputs_counted(&sent), [0.0, 3.0]);
    assert!(!format!("{sent:?}").contains("acme"));
}

#[test]
fn what_is_counted_and_not_yet_shown_waits_for_its_exclusion_to_end() {
    for forgets in [false, true] {
        let user = User::new();
        user.configure(&format!("{NO_IDS}\nmetric_interval = '1h'"));
        work(&user, 100, user.path("clients/acme"));
        work(&user, 3, "/open");
        user.export(&["--signals", "logs"]);
        let bridge = user.spawn(&["run"]);
        eventually("the opening", || {
            outputs_counted(&user.sink.received()) == [0.0]
        });
        drop(bridge);

        user.configure(&format!("{NO_IDS}\nexclude = ['~/clients']"));
        assert_eq!(outputs_counted(&user.export(&[])), [0.0, 3.0]);
        if forgets {
            user.run(&["forget", "--session", "s100"]).ok();
        }
        user.configure(NO_IDS);
        let counted = outputs_counted(&user.export(&[]));
        assert_eq!(counted.contains(&103.0), !forgets, "{counted:?}");
    }
}
