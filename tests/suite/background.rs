//! Keeping the bridge running: `start`, `stop`, the hook and the service.
#![cfg(target_os = "linux")]

use std::fs;
use std::ops::Deref;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::thread;

use crate::support::*;

const PROGRAM: &str = env!("CARGO_BIN_EXE_kimi-otel");
const NO_SYSTEMD: &str = "exit 1";
const UNIT: &str = ".config/systemd/user/kimi-otel.service";
/// Runs the unit's command when it is told to.
const SYSTEMD: &str = r#"
echo "$2" >> "$HOME/calls"
[ "$2" = restart ] || exit 0
exec >/dev/null 2>&1
while read -r line; do
    case $line in ExecStart=*) eval "${line#ExecStart=}" & ;; esac
done < "$HOME/.config/systemd/user/kimi-otel.service"
"#;

/// Stops its bridge when dropped.
struct Machine(User);

impl Machine {
    fn new(systemctl: &str) -> Self {
        let mut user = User::new();
        let program = user.path("bin/systemctl");
        write(&program, format!("#!/bin/sh\n{systemctl}\n"));
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
        user.variables = vec![("PATH", user.path("bin").display().to_string())];
        user.configure(&format!("endpoint = '{}'", user.sink.url));
        Writer::new(&user.home(), "s").call(1);
        Self(user)
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    fn receives(&self, outputs: &[u64]) {
        eventually("the calls", || {
            self.sink.log().received.distinct_outputs() == outputs
        });
    }

    fn run_as(&self, program: &Path, arguments: &[&str]) -> Run {
        User::finish(self.command(program.to_str().unwrap()).args(arguments))
    }
}

impl Deref for Machine {
    type Target = User;

    fn deref(&self) -> &User {
        &self.0
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.run(&["stop"]);
    }
}

#[test]
fn many_starts_give_one_bridge_and_stop_ends_it() {
    let machine = Machine::new(NO_SYSTEMD);
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| machine.run(&["start"]).ok().says("is running"));
        }
    });
    machine.receives(&[1]);
    let log = || machine.read(".local/state/kimi-otel/service.log");
    eventually("the greeting", || log().contains("following"));
    assert_eq!(log().matches("following").count(), 1);
    machine.run(&["stop"]).ok().says("has stopped");
    machine.run(&["stop"]).ok().says("No bridge");
    assert_eq!(machine.sink.take().calls().len(), 1);
    machine.run(&["start"]).ok();
    assert_eq!(machine.status()["running"], true);
}

#[test]
fn start_says_why_it_failed_and_the_hook_says_nothing() {
    let machine = Machine::new(NO_SYSTEMD);
    for (config, code, reason) in [("endpoint = 'ftp://x'", 1, "http://"), ("[", 2, "line 1")] {
        machine.configure(config);
        machine.run(&["start"]).exits(code).says(reason);
    }
    let run = machine.run(&["start", "--hook"]).ok();
    assert_eq!(run.out + &run.err, "");
}

#[test]
fn the_hook_starts_a_bridge_that_no_sessions_variables_shape() {
    let machine = Machine::new(NO_SYSTEMD);
    let theirs = "# mine\ndefault_model = 'a'\n\n[[hooks]]\nevent = 'Stop'\ncommand = 'beep' # kept\n\n[models.a]\nmodel = 'b'\n";
    write(&machine.home().join("config.toml"), theirs);
    machine.run(&["hook", "status"]).exits(1);
    machine
        .run(&["init", "--yes", "--service", "--hook"])
        .ok()
        .says("is running");
    let installed = machine.read(".kimi-code/config.toml");
    assert!(installed.starts_with(theirs), "{installed}");
    // A new bridge, and not "running already".
    machine.run(&["hook", "install"]).ok().says("Its log is");
    assert_eq!(machine.read(".kimi-code/config.toml"), installed);
    machine.run(&["doctor"]).ok().says("a hook in Kimi Code");
    machine.receives(&[1]);
    machine.run(&["stop"]).ok();

    Writer::new(&machine.home(), "t").call(2);
    let config: toml::Table = installed.parse().unwrap();
    let mut shell = machine.command("/bin/sh");
    shell.args(["-c", config["hooks"][1]["command"].as_str().unwrap()]);
    shell.env("KIMI_CODE_HOME", machine.path("another"));
    shell.env("OTEL_RESOURCE_ATTRIBUTES", "client=one");
    // This returns only once its pipes are closed.
    let run = User::finish(&mut shell).ok();
    assert_eq!(run.out + &run.err, "");
    machine.receives(&[1, 2]);
    assert!(
        !machine.sink.take().calls()[1]
            .resource
            .contains_key("client")
    );

    machine.run(&["hook", "uninstall"]).ok();
    assert_eq!(machine.read(".kimi-code/config.toml"), theirs);
}

#[test]
fn a_kimi_configuration_that_is_not_valid_is_left_alone_and_not_quoted() {
    let machine = Machine::new(NO_SYSTEMD);
    for text in [format!("api_key = {CANARY}"), format!("hooks = '{CANARY}'")] {
        write(&machine.home().join("config.toml"), &text);
        let run = machine
            .run(&["hook", "install"])
            .exits(1)
            .says("left alone");
        assert!(!run.err.contains(CANARY));
        assert_eq!(machine.read(".kimi-code/config.toml"), text);
    }
}

#[test]
fn with_no_service_manager_init_starts_the_bridge_and_offers_the_hook() {
    let machine = Machine::new(NO_SYSTEMD);
    machine
        .run(&["service", "install"])
        .exits(1)
        .says("hook install");
    machine
        .run(&["init", "--yes", "--service"])
        .ok()
        .says("hook install");
    machine.receives(&[1]);
    assert!(!machine.home().join("config.toml").exists() && !machine.path(UNIT).exists());
}

#[test]
fn the_service_takes_over_holds_no_secret_and_is_removed_again() {
    let mut machine = Machine::new(SYSTEMD);
    machine
        .0
        .variables
        .push(("KIMI_OTEL_TOKEN", TOKEN.to_owned()));
    machine
        .run(&["service", "install", "--home", "x"])
        .exits(2)
        .says("kimi-otel init");
    let mut by_hand = machine.spawn(&["run"]);
    machine.receives(&[1]);
    machine
        .run(&["init", "--yes", "--service"])
        .ok()
        .says("Installed and started");
    assert!(by_hand.child.wait().unwrap().success());
    let unit = machine.read(UNIT);
    assert!(
        unit.contains(machine.config().to_str().unwrap()) && !unit.contains(TOKEN),
        "{unit}"
    );
    machine.run(&["service", "status"]).ok().says("running");
    machine.run(&["service", "uninstall"]).ok();
    machine
        .run(&["service", "status"])
        .exits(1)
        .says("not installed");
    assert_eq!(machine.status()["running"], false);
    assert_eq!(
        machine.read("calls").replace("show-environment\n", ""),
        "daemon-reload\nenable\nrestart\nis-active\nis-active\ndisable\n"
    );
}

#[test]
fn a_service_that_does_not_come_up_is_not_called_started() {
    let machine = Machine::new("[ \"$2\" != is-active ]");
    machine
        .run(&["service", "install"])
        .exits(1)
        .says("is not running")
        .says("journalctl");
}

#[test]
fn the_service_outlasts_the_folder_of_its_version() {
    let machine = Machine::new(SYSTEMD);
    let keg = machine.path(concat!("Cellar/", env!("CARGO_PKG_VERSION"), "/kimi-otel"));
    fs::create_dir_all(keg.parent().unwrap()).unwrap();
    // By another process: a child that another test forks could keep our own handle open.
    let copied = machine.run_as(Path::new("/bin/cp"), &[PROGRAM, keg.to_str().unwrap()]);
    copied.ok();
    let starts = |program: &str| {
        let line = format!("ExecStart=\"{}\"", machine.path(program).display());
        assert!(machine.read(UNIT).contains(&line), "{}", machine.read(UNIT));
    };
    machine
        .run_as(&keg, &["service", "install"])
        .ok()
        .says("a copy runs");
    starts(".local/state/kimi-otel/kimi-otel");
    symlink(&keg, machine.path("bin/kimi-otel")).unwrap();
    machine.run_as(&keg, &["service", "install"]).ok();
    starts("bin/kimi-otel");
}

/// As Kimi Code does at the end of a turn.
fn fire_hook(machine: &Machine) {
    let config: toml::Table = machine.read(".kimi-code/config.toml").parse().unwrap();
    let mut shell = machine.command("/bin/sh");
    shell.args(["-c", config["hooks"][0]["command"].as_str().unwrap()]);
    User::finish(shell.env("KIMI_OTEL_STATE_DIR", machine.path("foreign"))).ok();
}

#[test]
fn the_hook_and_the_service_follow_a_state_that_was_moved() {
    for keeper in ["hook", "service"] {
        let machine = Machine::new(SYSTEMD);
        machine.run(&[keeper, "install"]).ok();
        machine.receives(&[1]);
        machine.run(&["stop"]).ok();
        let old = machine.path(".local/state/kimi-otel");
        fs::rename(&old, machine.path("moved")).unwrap();
        machine.configure(&format!(
            "endpoint = '{}'\nstate_dir = '~/moved'",
            machine.sink.url
        ));
        Writer::new(&machine.home(), "t").call(2);
        match keeper {
            "hook" => fire_hook(&machine),
            _ => _ = machine.run_as(&machine.path("bin/systemctl"), &["--user", "restart"]),
        }
        machine.receives(&[1, 2]);
        machine
            .run(&["stop", "--state-dir", old.to_str().unwrap()])
            .says("No bridge");
        machine.run(&["stop"]).ok().says("has stopped");
        assert_eq!(machine.sink.take().calls().len(), 2);
        assert!(!old.exists() && !machine.path("foreign").exists());
    }
}

#[test]
fn the_hook_starts_no_second_bridge_beside_a_state_that_was_not_moved() {
    let machine = Machine::new(NO_SYSTEMD);
    machine.run(&["hook", "install"]).ok();
    machine.configure(&format!(
        "endpoint = '{}'\nstate_dir = '~/new'",
        machine.sink.url
    ));
    fire_hook(&machine);
    machine
        .run(&["stop", "--state-dir", ".local/state/kimi-otel"])
        .says("has stopped");
    assert!(!machine.path("new").exists());
}

#[test]
fn doctor_says_why_the_hook_starts_nothing_and_uninstall_finds_it() {
    let machine = Machine::new(NO_SYSTEMD);
    machine.run(&["hook", "install"]).ok();
    machine.receives(&[1]);
    machine.run(&["stop"]).ok();
    machine.run(&["doctor"]).ok();
    machine.configure("endpoint = 'ftp://x'");
    machine.run(&["start"]).exits(1);
    machine.configure(&format!("endpoint = '{}'", machine.sink.url));
    machine
        .run(&["doctor"])
        .exits(1)
        .says("the last bridge failed")
        .says("must start with http://");

    let gone = machine
        .read(".kimi-code/config.toml")
        .replace("kimi-otel' 'start'", "gone' 'start'");
    write(&machine.home().join("config.toml"), gone);
    machine
        .run(&["doctor"])
        .exits(1)
        .says("gone, which is gone");
    machine.configure("homes = ['~/runs/*/home']");
    machine.run(&["hook", "uninstall"]).ok().says("Removed");
    assert!(!machine.read(".kimi-code/config.toml").contains("kimi-otel"));
}

#[test]
fn start_waits_for_an_export_and_does_not_take_it_for_a_bridge() {
    let machine = Machine::new(NO_SYSTEMD);
    machine.sink.set(Mood::Status(503));
    let mut export = machine.spawn(&["export"]);
    eventually("a request", || !machine.sink.log().headers.is_empty());
    let mut start = machine.spawn(&["start"]);
    machine.sink.set(Mood::Accepting);
    assert!(export.child.wait().unwrap().success() && start.child.wait().unwrap().success());
    assert_eq!(machine.status()["running"], true);
}

#[test]
fn a_summary_says_whose_records_wait_when_there_are_several_destinations() {
    let (machine, guest) = (Machine::new(NO_SYSTEMD), Sink::start(None));
    machine.sink.set(Mood::Status(401));
    machine
        .run(&["export"])
        .exits(1)
        .says("records still queued");
    machine
        .run(&["export", "--endpoint", &guest.url])
        .says("records for default still queued");
}
