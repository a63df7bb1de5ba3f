//! `doctor`: each setting with its source, then each check, with what to do if it fails.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::{exit_code, runtime};
use crate::bridge::Settings;
use crate::config::{Config, ConfigError};
use crate::journal::{Fault, Journal, JournalError};
use crate::read::{Reading, UNREAD_STEPS};
use crate::report::grouped;
use crate::setup::{self, Acceptance, Findings, Service, ServiceState};
use crate::wire::layout::has_sessions;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Level {
    Ok,
    Note,
    #[strum(to_string = "PROBLEM")]
    Problem,
}

#[derive(Default)]
struct Checks(Vec<(Level, String)>);

pub fn doctor(config: Result<Config, ConfigError>) -> Result<ExitCode> {
    let mut out = io::stdout();
    let mut checks = Checks::default();
    if let Ok(config) = &config {
        writeln!(out, "Settings")?;
        config
            .explain()
            .iter()
            .try_for_each(|[key, value, source]| {
                writeln!(out, "  {key:<23} {value}  ({source})")
            })?;
        writeln!(out)?;
    }
    match config.and_then(|config| Ok((config.settings()?, config.state_dir()?, config))) {
        Ok((settings, state_dir, config)) => {
            checks.homes(&settings.reading);
            checks.state(&state_dir);
            checks.endpoints(&config, &settings)?;
            checks.service(&config);
        }
        Err(error) => checks.add(Level::Problem, format!("settings: {error}")),
    }
    writeln!(out, "Checks")?;
    checks
        .0
        .iter()
        .try_for_each(|(level, finding)| writeln!(out, "  {:<8}{finding}", level.to_string()))?;
    Ok(exit_code(
        checks.0.iter().all(|(level, _)| *level != Level::Problem),
    ))
}

impl Checks {
    fn add(&mut self, level: Level, finding: String) {
        self.0.push((level, finding));
    }

    fn homes(&mut self, reading: &Reading) {
        let found: Vec<_> = reading.homes.iter().filter(|home| home.is_dir()).collect();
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
            let (level, remark) = if has_sessions(home) {
                (Level::Ok, "")
            } else {
                (Level::Note, " has no sessions yet")
            };
            self.add(level, format!("home: {}{remark}", home.display()));
        }
        let Findings {
            calls,
            unpriced,
            unnamed,
            health,
        } = Findings::of(reading);
        match (health.foreign_wires, health.unread_steps) {
            (0, 0) => self.add(
                Level::Ok,
                format!(
                    "format: {} calls in {} wires",
                    grouped(calls),
                    grouped(health.wires)
                ),
            ),
            (0, steps) => self.add(
                Level::Note,
                format!("format: {steps} finished step(s) have {UNREAD_STEPS}"),
            ),
            (wires, _) => self.add(
                Level::Problem,
                format!("format: {wires} wire(s) have finished steps with {UNREAD_STEPS}"),
            ),
        }
        for problem in &health.unreadable {
            self.add(
                Level::Problem,
                format!("format: {problem}; fix its permissions or move it away"),
            );
        }
        let notes = [
            (health.skipped_lines, "damaged line(s) are skipped"),
            (
                health.undecided_wires,
                "wire(s) are not read, as nothing says whether their directory is excluded",
            ),
            (
                unnamed,
                "call(s) have no model that the wire or Kimi Code's config.toml names, and so no price",
            ),
        ];
        notes
            .iter()
            .filter(|(count, _)| *count > 0)
            .for_each(|(count, what)| self.add(Level::Note, format!("format: {count} {what}")));
        if unpriced.is_empty() {
            self.add(Level::Ok, "prices: every named model has one".to_owned());
        }
        for (model, calls) in unpriced {
            let paste = setup::override_to_paste(&model);
            self.add(Level::Note, format!("prices: {model} is unpriced ({} calls); fill this in and add it to config.toml:\n{paste}", grouped(calls)));
        }
    }

    fn state(&mut self, dir: &Path) {
        let inspect = |journal: Journal| journal.check_integrity().and_then(|()| journal.status());
        let nearest = dir
            .ancestors()
            .find(|dir| dir.exists())
            .unwrap_or(Path::new("."));
        match (
            Journal::visit(dir).and_then(inspect),
            tempfile::tempfile_in(nearest),
        ) {
            (
                Ok(_)
                | Err(JournalError {
                    fault: Fault::Missing,
                    ..
                }),
                Err(error),
            ) => {
                let cause = error.kind();
                self.add(
                    Level::Problem,
                    format!(
                        "state: cannot write in {} ({cause}); choose another --state-dir",
                        nearest.display()
                    ),
                );
            }
            (
                Err(JournalError {
                    fault: Fault::Missing,
                    ..
                }),
                _,
            ) => self.add(
                Level::Ok,
                format!("state: {} is made at the first run", dir.display()),
            ),
            (Err(error), _) => self.add(Level::Problem, format!("state: {error}")),
            (Ok(status), _) => {
                self.add(
                    Level::Ok,
                    format!(
                        "state: {}, with {} calls",
                        dir.display(),
                        grouped(status.calls)
                    ),
                );
                for (signal, status) in status
                    .signals
                    .iter()
                    .filter(|(_, status)| status.refused > 0)
                {
                    self.add(
                        Level::Note,
                        format!(
                            "{signal}: {} were refused; `status` says why, and `resend` sends them again",
                            status.refused
                        ),
                    );
                }
            }
        }
    }

    fn endpoints(&mut self, config: &Config, settings: &Settings) -> io::Result<()> {
        let runtime = runtime()?;
        for &signal in &settings.selection.signals {
            match config
                .destination(signal)
                .map(|to| (setup::probe(&to, runtime.handle()), to))
            {
                Ok((Acceptance::Accepted, to)) => {
                    let tls = if to.url.scheme() == "https" {
                        "verified TLS"
                    } else {
                        "no TLS"
                    };
                    let credentials = if to.credentials.is_empty() {
                        "no credentials"
                    } else {
                        "credentials accepted"
                    };
                    self.add(
                        Level::Ok,
                        format!("{signal}: {to} ({}, {tls}, {credentials})", to.protocol),
                    );
                }
                Ok((
                    Acceptance::NoPipeline(reason)
                    | Acceptance::Unreachable(reason)
                    | Acceptance::Refused(reason),
                    to,
                )) => self.add(Level::Problem, format!("{signal}: {to}: {reason}")),
                Err(error) => self.add(Level::Problem, format!("{signal}: {error}")),
            }
        }
        Ok(())
    }

    fn service(&mut self, config: &Config) {
        let (level, finding) = match config
            .dirs
            .as_ref()
            .map_or(ServiceState::Absent, |dirs| Service::of(dirs).state())
        {
            ServiceState::Running => (Level::Ok, "running"),
            ServiceState::Absent => (
                Level::Note,
                "not installed; `kimi-otel service install` keeps the bridge running",
            ),
            ServiceState::Stopped => (
                Level::Problem,
                "installed, but not running; `kimi-otel service install` starts it again",
            ),
        };
        self.add(level, format!("service: {finding}"));
    }
}
