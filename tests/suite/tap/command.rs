//! The command under `tap` runs as it would alone.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};

use super::*;

fn shell(user: &User, script: &str) -> Run {
    user.run(&["tap", "--", "/bin/sh", "-c", script])
}

#[test]
fn it_has_its_own_arguments_output_and_exit_code() {
    let script = r#"printf '%s,' "$@"; exit 7"#;
    let user = User::new();
    let run = user.run(&[
        "tap", "-v", "/bin/sh", "-c", script, "sh", "--", "-v", "a b", "--",
    ]);
    assert_eq!(run.exits(7).says("ran no Node").out, "--,-v,a b,--,");
}

#[test]
fn it_is_the_very_process_that_was_started_so_signals_are_its_own() {
    let user = User::new();
    let mut tap = user.spawn(&["tap", "--", "/bin/sh", "-c", "echo $$; kill -s HUP $$"]);
    assert_eq!(tap.child.wait().unwrap().signal(), Some(1));
    assert!(tap.output().starts_with(&format!("{}\n", tap.child.id())));
}

#[test]
fn the_default_is_kimi_and_a_missing_program_is_said_as_a_shell_would() {
    let user = User::new();
    let bin = user.path("bin");
    fs::create_dir(&bin).unwrap();
    let user = user
        .with("PATH", bin.display())
        .with("TMPDIR", bin.display());
    let run = user.run(&["tap"]).exits(127).says("cannot run `kimi`");
    assert_eq!(run.err.lines().count(), 1);
    assert_eq!(fs::read_dir(&bin).unwrap().count(), 0);
    std::os::unix::fs::symlink("/bin/pwd", bin.join("kimi")).unwrap();
    assert!(user.run(&["tap"]).ok().out.starts_with('/'));
    assert_eq!(fs::read_dir(&bin).unwrap().count(), 1);
}

#[test]
fn the_users_node_options_stay() {
    let user = User::new().with("NODE_OPTIONS", "--no-warnings");
    let options = shell(&user, "echo \"$NODE_OPTIONS\"").ok().out;
    assert!(
        options.starts_with("--no-warnings --require \"/"),
        "{options}"
    );
}

#[test]
fn it_runs_untapped_where_nothing_can_be_stored() {
    let user = User::new();
    write(&user.path(".local/state"), "a file");
    let run = shell(&user, "echo \"[$NODE_OPTIONS]\"").ok();
    assert_eq!(run.says("nothing was captured: cannot write").out, "[]\n");
}

#[test]
fn a_temporary_folder_that_is_too_deep_for_a_socket_is_passed_over() {
    let user = User::new();
    let deep = user.path(&"deep".repeat(40));
    fs::create_dir(&deep).unwrap();
    shell(&user.with("TMPDIR", deep.display()), "echo $KIMI_OTEL_TAP").says("\"/tmp/kimi-otel-");
}

#[test]
fn a_signal_to_the_whole_job_does_not_reach_the_recorder() {
    let user = User::new();
    let mut command = user.command(env!("CARGO_BIN_EXE_kimi-otel"));
    command.args(["tap", "--", "/bin/sh", "-c", "kill -s TERM 0"]);
    let run = User::finish(command.process_group(0));
    assert_eq!(run.says("ran no Node").code, None);
}
