//! `doctor`: each setting with its source, then each check, with what to do if it fails.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use super::{exit_code, hook, hook_check, queue_name, runtime, status};
use crate::config::{Config, ConfigError};
use crate::export::{Destination, Status, wires_behind};
use crate::ingest::{Health, Reading};
use crate::kimi::homes::has_sessions;
use crate::model::{Losses, printable};
use crate::policy::Prices;
use crate::report::grouped;
use crate::setup::{self, Acceptance, Findings, Service, ServiceState};
use crate::store::{Fault, Store};
use crate::transport::Endpoint;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Level {
    Ok,
    Note,
    #[strum(to_string = "PROBLEM")]
    Problem,
}

#[derive(Default)]
struct Checks {
    findings: Vec<(Level, String)>,
    /// What the homes show now. The state also remembers wires that are gone.
    surveyed: Losses,
    calls_on_disk: u64,
}

pub fn doctor(
    state_dir: Result<PathBuf, ConfigError>,
    config: Result<Config, ConfigError>,
) -> Result<ExitCode> {
    let mut out = io::stdout();
    let mut checks = Checks::default();
    if let Ok(config) = &config {
        writeln!(out, "Settings")?;
        for [key, value, source] in config.explain() {
            writeln!(out, "  {key:<23} {value}  ({source})")?;
        }
        writeln!(out)?;
    }
    match config.and_then(|config| Ok((config.settings()?, config))) {
        Ok((settings, config)) => {
            checks.homes(&settings.reading);
            checks.state(&state_dir);
            if let Ok(dir) = &state_dir {
                checks.bridge(dir, &settings.reading);
            }
            checks.endpoints(&config, &settings.destinations)?;
            checks.service(&config);
        }
        Err(error) => {
            checks.add(Level::Problem, format!("settings: {error}"));
            checks.state(&state_dir);
        }
    }
    writeln!(out, "Checks")?;
    for (level, finding) in &checks.findings {
        writeln!(out, "  {:<8}{finding}", level.to_string())?;
    }
    let mut levels = checks.findings.iter().map(|(level, _)| *level);
    Ok(exit_code(levels.all(|level| level != Level::Problem)))
}

impl Checks {
    fn add(&mut self, level: Level, finding: String) {
        self.findings.push((level, finding));
    }

    fn homes(&mut self, reading: &Reading) {
        for directory in &reading.exclude {
            let directory: String = printable(directory).collect();
            self.add(Level::Ok, format!("excluded: {directory}"));
        }
        let mut found = reading.matching_homes();
        found.retain(|home| home.is_dir());
        if found.is_empty() {
            let homes: Vec<_> = reading
                .homes
                .iter()
                .map(|home| home.display().to_string())
                .collect();
            return self.add(
                Level::Problem,
                format!(
                    "home: no {}; start Kimi Code once, or name its home with --home",
                    homes.join(" or ")
                ),
            );
        }
        for home in found {
            let (level, remark) = if has_sessions(&home) {
                (Level::Ok, "")
            } else {
                (Level::Note, " has no sessions yet")
            };
            self.add(level, format!("home: {}{remark}", home.display()));
        }
        let findings = Findings::of(reading);
        self.calls_on_disk = findings.calls();
        self.format(findings.calls(), &findings.health);
        self.prices(&findings);
    }

    fn format(&mut self, calls: u64, health: &Health) {
        self.surveyed = health.losses;
        let changes = health.losses.format_changes();
        let changes: Vec<_> = changes.map(|(_, warning)| warning).collect();
        if changes.is_empty() {
            let (calls, wires) = (grouped(calls), grouped(health.wires));
            self.add(Level::Ok, format!("format: {calls} calls in {wires} wires"));
        }
        let unreadable: Vec<_> = health.unreadable.iter().map(ToString::to_string).collect();
        for warning in health.warnings() {
            let (level, cure) = if unreadable.contains(&warning) {
                (Level::Problem, "; fix its permissions or move it away")
            } else if changes.contains(&warning) {
                (Level::Problem, "")
            } else {
                (Level::Note, "")
            };
            self.add(level, format!("format: {warning}{cure}"));
        }
    }

    fn prices(&mut self, findings: &Findings) {
        if findings.unnamed > 0 {
            let what = "call(s) have no model that the wire or Kimi Code's config.toml names, and so no price";
            self.add(Level::Note, format!("format: {} {what}", findings.unnamed));
        }
        if findings.unpriced.is_empty() {
            self.add(Level::Ok, "prices: every named model has one".to_owned());
        }
        for (model, calls) in &findings.unpriced {
            let cure = findings.stand_in_problem(model).unwrap_or_else(|| {
                let paste = setup::override_to_paste(model);
                format!("fill this in and add it to config.toml:\n{paste}")
            });
            let calls = grouped(*calls);
            self.add(
                Level::Note,
                format!("prices: {model} is unpriced ({calls} calls); {cure}"),
            );
        }
    }

    fn state(&mut self, dir: &Result<PathBuf, ConfigError>) {
        let dir = match dir {
            Ok(dir) => dir,
            Err(error) => return self.add(Level::Problem, format!("state: {error}")),
        };
        let inspected = Store::inspect(dir).and_then(|store| {
            let damaged = store.check_integrity()?;
            Ok((status::of_store(&store, &Prices::default())?, damaged))
        });
        match (inspected, check_writable(dir)) {
            (Err(error), _) if !matches!(error.fault, Fault::Missing) => {
                self.add(Level::Problem, format!("state: {error}"));
            }
            (_, Err(problem)) => self.add(Level::Problem, format!("state: {problem}")),
            (Err(_), Ok(())) => self.add(
                Level::Ok,
                format!("state: {} is made at the first run", dir.display()),
            ),
            (Ok((status, damaged)), Ok(())) => {
                let calls = grouped(status.calls);
                self.add(
                    Level::Ok,
                    format!("state: {}, with {calls} calls", dir.display()),
                );
                self.journal(&status, damaged);
            }
        }
    }

    fn bridge(&mut self, dir: &Path, reading: &Reading) {
        let store = match Store::inspect(dir) {
            Err(error) if matches!(error.fault, Fault::Missing) => Store::temporary(),
            store => store,
        };
        let is_running = Store::is_in_use(dir);
        // A state that cannot be read has been reported.
        let Ok(behind) = store.and_then(|store| wires_behind(&store, reading, is_running)) else {
            return;
        };
        let unread = format!("{} wire(s) are not read yet", grouped(behind));
        let (level, finding) = match (is_running, behind > 0 && self.calls_on_disk > 0) {
            (true, false) => (Level::Ok, "running".to_owned()),
            (true, true) => (
                Level::Note,
                format!("running, and {unread}; if that lasts, it follows other homes than these"),
            ),
            (false, false) => (Level::Note, "not running; no call is unread".to_owned()),
            (false, true) => (
                Level::Problem,
                format!("not running, and {unread}; {}", status::HOW_TO_CATCH_UP),
            ),
        };
        self.add(level, format!("bridge: {finding}"));
    }

    fn journal(&mut self, status: &Status, damaged: u64) {
        if let Some(problem) = &status.config_problem {
            let finding = format!("settings: the running kimi-otel keeps its old ones: {problem}");
            self.add(Level::Problem, finding);
        }
        for (sign, warning) in status.losses.format_changes() {
            if self.surveyed.count(sign) == 0 {
                self.add(Level::Problem, format!("format: when last read, {warning}"));
            }
        }
        if damaged > 0 {
            let finding = format!(
                "state: {damaged} row(s) are damaged, and all else goes on; check the disk. \
                 Each is reported for a week"
            );
            self.add(Level::Problem, finding);
        }
        for (destination, signal, status) in status.queues() {
            if status.refused > 0 {
                let (name, refused) = (queue_name(destination, signal), status.refused);
                let cure = "`status` says why, and `resend` sends them again";
                self.add(
                    Level::Note,
                    format!("{name}: {refused} were refused; {cure}"),
                );
            }
        }
    }

    fn endpoints(&mut self, config: &Config, destinations: &[Destination]) -> io::Result<()> {
        let runtime = runtime()?;
        for Destination { name, signals, .. } in destinations {
            for &signal in signals {
                let (level, finding) = match config.endpoint(name, signal) {
                    Ok(endpoint) => judge(&endpoint, setup::probe(&endpoint, runtime.handle())),
                    Err(error) => (Level::Problem, error.to_string()),
                };
                self.add(level, format!("{}: {finding}", queue_name(name, signal)));
            }
        }
        Ok(())
    }

    fn service(&mut self, config: &Config) {
        if let Some(problem) = hook_check::problem(config) {
            return self.add(Level::Problem, format!("service: {problem}"));
        }
        let (level, finding) = match config
            .dirs
            .as_ref()
            .map_or(ServiceState::Absent, |dirs| Service::of(dirs).state())
        {
            ServiceState::Running => (Level::Ok, "running"),
            ServiceState::Absent if hook::is_installed(config) => {
                (Level::Ok, "none, but a hook in Kimi Code starts the bridge")
            }
            ServiceState::Absent => (
                Level::Note,
                "not installed; `kimi-otel service install` keeps the bridge running, or with no service manager `kimi-otel hook install`",
            ),
            ServiceState::Stopped => (
                Level::Problem,
                "installed, but not running; `kimi-otel service install` starts it again",
            ),
        };
        self.add(level, format!("service: {finding}"));
    }
}

fn check_writable(dir: &Path) -> Result<(), String> {
    let nearest = dir.ancestors().find(|dir| dir.exists());
    let nearest = nearest.unwrap_or(Path::new("."));
    tempfile::tempfile_in(nearest).map(drop).map_err(|error| {
        let (dir, cause) = (nearest.display(), error.kind());
        format!("cannot write in {dir} ({cause}); choose another --state-dir")
    })
}

fn judge(endpoint: &Endpoint, acceptance: Acceptance) -> (Level, String) {
    match acceptance {
        Acceptance::Accepted => {
            let tls = if endpoint.url.scheme() == "https" {
                "verified TLS"
            } else {
                "no TLS"
            };
            let credentials = if endpoint.credentials.is_empty() {
                "no credentials"
            } else {
                "credentials accepted"
            };
            let protocol = endpoint.protocol;
            (
                Level::Ok,
                format!("{endpoint} ({protocol}, {tls}, {credentials})"),
            )
        }
        Acceptance::NoPipeline(reason)
        | Acceptance::Unreachable(reason)
        | Acceptance::Refused(reason) => (Level::Problem, format!("{endpoint}: {reason}")),
    }
}
