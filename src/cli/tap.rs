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
use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::subscriber::{NoSubscriber, with_default};

use super::args::Tap;
use super::settled::{Change, Settled};
use crate::config::{Config, ConfigError};
use crate::export::Permit;
use crate::model::{Millis, Name};
use crate::platform::companion;
use crate::platform::inbox::Inbox;
use crate::tap::{Captures, CurrentSettings, Limits, NoSettings, Recorder, Settings, script};

const NOT_FOUND: u8 = 127;
const NOT_STARTED: u8 = 126;
const TIDY_EVERY: Duration = Duration::from_hours(1);

/// The recorder's one line of output: `null` if it cannot capture.
#[derive(Serialize, Deserialize)]
struct Ready {
    script: std::path::PathBuf,
    address: String,
}

pub fn tap(config: &Config, options: &Tap) -> Result<ExitCode> {
    if options.recorder {
        // The terminal is Kimi Code's until it ends.
        let problems = with_default(NoSubscriber::new(), || record(config))?;
        problems.iter().for_each(|text| tracing::warn!("{text}"));
        return Ok(ExitCode::SUCCESS);
    }
    // A bad setting is said now, and not after the session.
    settings(config)?;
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
fn record(config: &Config) -> Result<Vec<String>> {
    let has_ended = companion::watch_program();
    let captures = captures(config)?;
    let prepare = || -> Result<_> {
        let dir = captures.dir();
        let script =
            script::install(dir).with_context(|| format!("cannot write in {}", dir.display()))?;
        let current = current_settings(config)?;
        let inbox = Inbox::open().context("cannot make a socket")?;
        let address = inbox.address.clone();
        Ok((
            serde_json::to_string(&Ready { script, address })?,
            inbox,
            current,
        ))
    };
    let prepared = prepare();
    let line = prepared.as_ref().map_or("null", |(ready, ..)| ready);
    writeln!(io::stdout(), "{line}")?;
    match prepared {
        Ok((_, inbox, current)) => Ok(Recorder::new(captures, current).run(&inbox, has_ended)),
        Err(error) => {
            while !has_ended() {
                thread::sleep(Duration::from_millis(20));
            }
            Ok(vec![format!("nothing was captured: {error:#}")])
        }
    }
}

fn current_settings(config: &Config) -> Result<CurrentSettings, ConfigError> {
    let mut settled = Settled::new(config)?;
    let mut current = settings(settled.config())?;
    Ok(Box::new(move || {
        let change = settled.look(|config| Ok(settings(config)?));
        if let Change::New(new) = change.ok_or(NoSettings::Unsettled)? {
            current = new;
        }
        match settled.problem() {
            Some(problem) => Err(NoSettings::Invalid(problem.to_owned())),
            None => Ok(current.clone()),
        }
    }))
}

fn captures(config: &Config) -> Result<Captures, ConfigError> {
    Ok(Captures::in_state(&config.state_dir()?))
}

fn settings(config: &Config) -> Result<Settings, ConfigError> {
    Ok(Settings {
        reading: config.reading()?,
        limits: limits(config)?,
    })
}

fn limits(config: &Config) -> Result<Limits, ConfigError> {
    let default = Limits::default();
    Ok(Limits {
        age: config.tap_max_age()?.unwrap_or(default.age),
        bytes: config.tap_max_size()?.unwrap_or(default.bytes),
    })
}

fn existing(config: &Config) -> Option<Captures> {
    captures(config).ok().filter(|all| all.file().exists())
}

/// Applies the limits and exclusions, if anything has been captured.
pub fn tidy(config: &Config) {
    let tidy = || -> Result<()> {
        let Some(captures) = existing(config) else {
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

/// Applies only the limits, which is quick. What fails here, [`tidy`] has reported.
pub fn trim(config: &Config) {
    if let (Some(captures), Ok(limits)) = (existing(config), limits(config)) {
        let _ = captures.trim(limits, Millis::now());
    }
}

/// Now and then hourly, whenever `permit` says that `config` holds, until the guard is dropped.
pub fn keep_tidy(config: &Config, permit: Permit, runtime: &Handle) -> DropGuard {
    let (config, end) = (config.clone(), CancellationToken::new());
    runtime.spawn(end.clone().run_until_cancelled_owned(async move {
        loop {
            if existing(&config).is_some() && permit() {
                let config = config.clone();
                let _ = tokio::task::spawn_blocking(move || tidy(&config)).await;
            }
            tokio::time::sleep(TIDY_EVERY).await;
        }
    }));
    end.drop_guard()
}

/// What `forget` did to the captures.
pub enum Forgotten {
    NoCaptures,
    /// How many, and the forks whose attempts are among them.
    Attempts(usize, Vec<Name>),
    /// The file was damaged, so nothing less would do.
    All,
}

/// Whether `forget` would find captures of that session or of its forks.
pub fn has_session(config: &Config, id: &str) -> bool {
    existing(config).is_some_and(|captures| {
        captures.list(Some(id)).is_ok_and(|own| !own.is_empty())
            || forks_of(config, &captures, id).is_ok_and(|forks| !forks.is_empty())
    })
}

fn forks_of(config: &Config, captures: &Captures, id: &str) -> Result<Vec<Name>> {
    Ok(captures.forks_of(id, &config.reading()?)?)
}

/// With a session go its forks, since each of their requests repeats its text.
pub fn forget(config: &Config, before: Millis, session: Option<&str>) -> Result<Forgotten> {
    let captures = captures(config)?;
    if !captures.file().exists() {
        return Ok(Forgotten::NoCaptures);
    }
    let mut count = match captures.forget(before, session) {
        Err(error) if error.is_damage() => {
            return Ok(captures.discard().map(|()| Forgotten::All)?);
        }
        count => count?,
    };
    let mut forks = Vec::new();
    let all = session.map(|id| forks_of(config, &captures, id));
    for fork in all.transpose()?.into_iter().flatten() {
        if let removed @ 1.. = captures.forget(before, Some(&fork))? {
            count += removed;
            forks.push(fork);
        }
    }
    Ok(Forgotten::Attempts(count, forks))
}
