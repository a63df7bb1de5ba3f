//! The homes that people really have.

use std::fs;

use kimi_otel::model::Millis;
use serde_json::{Value, json};

use crate::support::*;

/// The key of each row of a report, with its calls.
fn calls_by(user: &User, by: &str) -> Value {
    let report = user.run(&["report", "--by", by, "--json"]).ok().json();
    let rows = report["rows"].as_array().unwrap().iter();
    rows.map(|row| (row[by].as_str().unwrap(), row["calls"].clone()))
        .collect()
}

#[cfg(target_os = "linux")]
#[test]
fn the_desktop_apps_storage_is_found_where_it_was_moved() {
    let user = User::new();
    let share = user.path("other drive/daimon-share");
    write(
        &user.path(".config/kimi-desktop/daimon-storage.json"),
        json!({"version": 1, "shareDir": share}).to_string(),
    );
    Writer::new(&share.join("daimon/runtime/kimi-code/home"), "conv-1").call(1);
    assert_eq!(calls_by(&user, "session"), json!({"conv-1": 1}));
}

#[test]
fn a_directory_that_state_json_lacks_is_found_in_a_registry() {
    let table = |key: &str| json!({key: {"wd_project_0": {"root": "/dev/shop"}}});
    let worktree = "/dev/.kimi-code/worktrees/wd_mall_0/shop";
    for (file, content) in [
        ("projects.json", table("projects")),
        ("workspaces.json", table("workspaces")),
        (
            "session_index.jsonl",
            json!({"sessionId": "s", "workDir": "/dev/shop"}),
        ),
        (
            "session_index.jsonl",
            json!({"sessionId": "s", "projectRoot": "/dev/shop"}),
        ),
        (
            "session_index.jsonl",
            json!({"sessionId": "s", "workDir": worktree, "projectRoot": "/dev/mall"}),
        ),
        (
            "sessions/wd_project_0/s/state.json",
            json!({"custom": {"cwd": "/dev/shop"}}),
        ),
    ] {
        let user = User::new();
        let wire = Writer::new(&user.home(), "s");
        wire.call(1);
        write(&wire.session.join("state.json"), "{}");
        write(&user.home().join(file), content.to_string());
        assert_eq!(calls_by(&user, "project"), json!({"shop": 1}), "{content}");
    }
}

#[test]
fn a_subscriptions_alias_names_its_model_after_a_logout() {
    let user = User::new();
    let usage = json!({"inputOther": 1_000_000, "output": 0});
    Writer::new(&user.home(), "s")
        .record(json!({"type": "usage.record", "model": "kimi-code/k3", "usage": usage}));
    let model = || {
        user.printed(&[])
            .table("api_request", &["model", "model_source", "cost_usd"])
    };
    assert_eq!(model(), json!([["k3", "alias", 3.0]]));
    write(
        &user.home().join("config.toml"),
        "[models.'kimi-code/k3']\nmodel = 'mine'",
    );
    assert_eq!(model(), json!([["mine", "config", null]]));
}

#[test]
fn a_home_of_the_retired_kimi_cli_is_named_as_such() {
    let user = User::new();
    let update = json!({"timestamp": 1_775_833_108.2, "message": {"type": "StatusUpdate"}});
    write(
        &user.path(".kimi/sessions/0f1e/1111/wire.jsonl"),
        format!("{update}\n"),
    );
    for command in ["report", "export"] {
        let run = user
            .run(&[command, "--home", ".kimi"])
            .ok()
            .says("retired kimi-cli");
        assert!(!run.err.contains("format has changed"), "{}", run.err);
    }
}

#[test]
fn sessions_that_begin_in_one_millisecond_each_count_once() {
    let (user, born) = (User::new(), Millis::now().get());
    for number in 0..60 {
        let wire = Writer::new(&user.home(), &format!("s{number}"));
        write(
            &wire.wire,
            format!("{}\n", json!({"type": "metadata", "created_at": born})),
        );
        write(
            &wire.session.join("state.json"),
            json!({"cwd": "/ci", "createdAt": born}).to_string(),
        );
    }
    assert_eq!(user.export(&["--final"]).total("session.count", &[]), 60.0);
    // At another path, every wire is read again.
    fs::rename(user.home(), user.path("moved")).unwrap();
    let again = user.export(&["--final", "--home", "moved"]);
    assert!(
        again
            .series("session.count", &[])
            .iter()
            .flatten()
            .all(|point| point.value <= 1.0)
    );
}

#[cfg(unix)]
#[test]
fn a_pipe_in_place_of_a_file_blocks_nothing() {
    let user = User::new();
    let (wire, piped) = (
        Writer::new(&user.home(), "s"),
        Writer::new(&user.home(), "piped"),
    );
    wire.call(1);
    for path in [
        wire.session.join("state.json"),
        piped.wire,
        user.home().join("config.toml"),
        user.home().join("session_index.jsonl"),
    ] {
        let _ = fs::remove_file(&path);
        User::finish(std::process::Command::new("mkfifo").arg(&path)).ok();
    }
    let bridge = user.spawn(&["run"]);
    eventually("the call", || user.sink.received().calls().len() == 1);
    bridge.stop("TERM").says("not a regular file");
    user.run(&["report"]).exits(1).says("not a regular file");
    user.run(&["show", "--session", "s"]).ok().says("kimi-k2.5");
}
