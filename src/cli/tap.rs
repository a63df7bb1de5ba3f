//! `tap`, and what other commands do to captures.
//!
//! `tap` starts the recorder, which is this program again, and then becomes the user's command.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::process::{Child, Command, ExitCode, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tracing::subscriber::{NoSubscriber, with_default};

use super::args::Tap;
use crate::config::{Config, ConfigError};
use crate::model::Millis;
use crate::platform::companion;
use crate::platform::inbox::Inbox;
use crate::tap::{Captures, Limits, Recorder, Settings, script};

const NOT_FOUND: u8 = 127;
const NOT_STARTED: u8 = 126;

/// The recorder's one line of output: `null` if it cannot capture.
#[derive(Serialize, Deserialize)]
struct Ready {
    script: std::path::PathBuf,
    address: String,
}

pub fn tap(config: Config, options: &Tap) -> Result<ExitCode> {
    if options.recorder {
        // The terminal is Kimi Code's until it ends.
        let problems = with_default(NoSubscriber::new(), || record(config))?;
        problems.iter().for_each(|text| tracing::warn!("{text}"));
        return Ok(ExitCode::SUCCESS);
    }
    // A bad setting is said now, and not after the session.
    settings(&config)?;
    config.state_dir()?;
    let default = OsString::from("kimi");
    let (name, arguments) = options.command.split_first().unwrap_or((&default, &[]));
    let mut program = Command::new(name);
    program.args(arguments);
    let (mut recorder, ready) = start_recorder(options).map_or_else(
        |error| {
            tracing::warn!("nothing will be captured: {error:#}");
            (None, None)
        },
        |(recorder, ready)| (Some(recorder), ready),
    );
    if let Some(Ready { script, address }) = &ready {
        program.envs(script::variables(&script.to_string_lossy(), address));
    }

    let error = companion::become_program(program, recorder.as_mut());
    let _ = recorder.map(|mut recorder| recorder.kill().and_then(|()| recorder.wait()));
    ready.inspect(|ready| Inbox::remove(&ready.address));
    tracing::error!(
        "cannot run `{}`: {error}; give the whole command, as in `kimi-otel tap -- kimi --continue`",
        name.display()
    );
    Ok(ExitCode::from(match error.kind() {
        ErrorKind::NotFound => NOT_FOUND,
        _ => NOT_STARTED,
    }))
}

fn start_recorder(options: &Tap) -> Result<(Child, Option<Ready>)> {
    let mut ours: Vec<_> = env::args_os().skip(1).collect();
    ours.truncate(ours.len() - options.command.len());
    ours.pop_if(|last| last == "--");
    let mut command = Command::new(env::current_exe()?);
    command.args(ours).arg("--recorder").stdout(Stdio::piped());
    let mut recorder = companion::spawn(&mut command).context("cannot start the recorder")?;
    let mut line = String::new();
    if let Some(output) = recorder.stdout.take() {
        BufReader::new(output).read_line(&mut line)?;
    }
    let ready = serde_json::from_str(&line).context("the recorder did not start")?;
    Ok((recorder, ready))
}

/// Returns once the command has ended, with what went wrong.
fn record(config: Config) -> Result<Vec<String>> {
    let has_ended = companion::watch_program();
    let captures = captures(&config)?;
    let prepare = || -> Result<_> {
        let dir = captures.dir();
        let script =
            script::install(dir).with_context(|| format!("cannot write in {}", dir.display()))?;
        let inbox = Inbox::open().context("cannot make a socket")?;
        let address = inbox.address.clone();
        Ok((serde_json::to_string(&Ready { script, address })?, inbox))
    };
    let prepared = prepare();
    let line = prepared.as_ref().map_or("null", |(ready, _)| ready);
    writeln!(io::stdout(), "{line}")?;
    match prepared {
        Ok((_, inbox)) => {
            let current = move || {
                let now = config.reload().and_then(|config| settings(&config));
                now.map_err(|error| error.to_string())
            };
            Ok(Recorder::new(captures, Box::new(current)).run(&inbox, has_ended))
        }
        Err(error) => {
            while !has_ended() {
                thread::sleep(Duration::from_millis(20));
            }
            Ok(vec![format!("nothing was captured: {error:#}")])
        }
    }
}

fn captures(config: &Config) -> Result<Captures, ConfigError> {
    Ok(Captures::in_state(&config.state_dir()?))
}

fn settings(config: &Config) -> Result<Settings, ConfigError> {
    let default = Limits::default();
    Ok(Settings {
        reading: config.reading()?,
        limits: Limits {
            age: config.tap_max_age()?.unwrap_or(default.age),
            bytes: config.tap_max_size()?.unwrap_or(default.bytes),
        },
    })
}

/// Applies the limits and exclusions before captures are shown.
pub fn tidy(config: &Config) {
    let tidy = || -> Result<()> {
        let Some(captures) = captures(config).ok().filter(|all| all.file().exists()) else {
            return Ok(());
        };
        // The command itself warns of doubtful settings.
        let settings = with_default(NoSubscriber::new(), || settings(config))?;
        Ok(captures.tidy(&settings)?)
    };
    if let Err(error) = tidy() {
        tracing::warn!("old and excluded captures were not removed: {error:#}");
    }
}

/// What `forget` did to the captures.
pub enum Forgotten {
    NoCaptures,
    Attempts(usize),
    /// The file was damaged, so nothing less would do.
    All,
}

pub fn has_session(config: &Config, id: &str) -> bool {
    let listed = captures(config).map(|captures| captures.list(Some(id)));
    matches!(listed, Ok(Ok(attempts)) if !attempts.is_empty())
}

pub fn forget(config: &Config, before: Millis, session: Option<&str>) -> Result<Forgotten> {
    let captures = captures(config)?;
    if !captures.file().exists() {
        return Ok(Forgotten::NoCaptures);
    }
    match captures.forget(before, session) {
        Err(error) if error.is_damage() => Ok(captures.discard().map(|()| Forgotten::All)?),
        count => Ok(Forgotten::Attempts(count?)),
    }
}
