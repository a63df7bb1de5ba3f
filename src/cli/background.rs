//! `start` and `stop`: a bridge in the background, with no service manager.
//!
//! The state's lock makes one bridge of many starts. `stop` asks by holding another lock, which
//! works on every system, needs no process id, and leaves no request behind if it is killed.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail};
use tokio::runtime::Handle;

use super::args::Places;
use crate::config::Config;
use crate::export::Stopper;
use crate::platform::{self, is_locked, process};
use crate::setup::{Launch, StateFlag};
use crate::store::{Fault, Store, StoreError};

const STOP_REQUEST: &str = "stop";
/// Locked by a bridge, and not by an `export` or any other owner of the state.
const FOLLOWING: &str = "following";
const OBEY_WITHIN: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(15);
/// A bridge takes the lock before it finds out that its state is unusable.
const STEADY: Duration = Duration::from_millis(500);
const LOOK_AGAIN: Duration = Duration::from_millis(50);
const MOST_LOG_BYTES: u64 = 1 << 20;

/// With this command's flags and variables.
pub fn start(config: &Config, places: &Places) -> Result<ExitCode> {
    let mut command = bridge(config)?;
    for home in &places.homes {
        command.arg("--home").arg(home);
    }
    command.args(places.verbose.then_some("--verbose"));
    start_and_confirm(command, &config.state_dir()?)
}

/// With the settings of the files alone.
pub fn start_as_a_service(config: &Config) -> Result<ExitCode> {
    start_and_confirm(bridge_as_a_service(config)?, &config.state_dir()?)
}

/// For Kimi Code, which waits for us and acts on what we print.
pub fn start_from_hook(config: &Config, places: &Places) -> Result<()> {
    let dir = config.state_dir()?;
    // `state_dir` has changed under a bridge, and a second one would send everything again.
    let is_unmoved = !dir.exists()
        && places
            .default_state_dir
            .as_deref()
            .is_some_and(Store::is_in_use);
    if !Store::is_in_use(&dir) && !is_unmoved {
        spawn(bridge_as_a_service(config)?, &dir)?;
    }
    Ok(())
}

/// Of many starts at once all but one lose, and that is no failure.
pub fn yield_to_owner(error: anyhow::Error) -> Result<ExitCode> {
    match error.downcast_ref::<StoreError>().map(|error| &error.fault) {
        Some(Fault::InUse) => Ok(ExitCode::SUCCESS),
        _ => Err(error),
    }
}

fn bridge(config: &Config) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["start", "--detached"]);
    command.args(StateFlag::of(config)?.words());
    if let Some(file) = config.path.as_deref().filter(|file| file.exists()) {
        command.arg("--config").arg(path::absolute(file)?);
    }
    Ok(command)
}

/// One bridge serves all sessions, so the variables and the folder of one must not shape it.
fn bridge_as_a_service(config: &Config) -> Result<Command> {
    let mut command = bridge(config)?;
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("OTEL_") || text.starts_with("KIMI_") && text != "KIMI_OTEL_LOG" {
            command.env_remove(&name);
        }
    }
    command.current_dir("/");
    Ok(command)
}

fn spawn(command: Command, dir: &Path) -> Result<process::Detached> {
    let path = Launch::log(dir);
    let open = || {
        platform::create_private_dir(dir)?;
        if size(&path) > MOST_LOG_BYTES {
            fs::write(&path, "")?;
        }
        platform::private_file().append(true).open(&path)
    };
    let log = open().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(process::detach(command, log)?)
}

fn size(file: &Path) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

fn start_and_confirm(command: Command, dir: &Path) -> Result<ExitCode> {
    wait_for_owner(dir, || is_locked(&dir.join(FOLLOWING)))?;
    if Store::is_in_use(dir) {
        writeln!(io::stdout(), "The bridge is running already.")?;
        return Ok(ExitCode::SUCCESS);
    }
    let log = Launch::log(dir);
    let logged = Some(size(&log)).filter(|size| *size <= MOST_LOG_BYTES);
    let mut child = spawn(command, dir)?;
    // If ours has lost to another start, that one has the lock.
    if !comes_up(dir, || !matches!(child.try_wait(), Ok(None))) {
        let (mut file, mut said) = (File::open(&log)?, Vec::new());
        file.seek(SeekFrom::Start(logged.unwrap_or(0)))?;
        file.read_to_end(&mut said)?;
        bail!(
            "the bridge did not stay up:\n{}",
            String::from_utf8_lossy(&said).trim()
        );
    }
    writeln!(
        io::stdout(),
        "The bridge is running. Its log is {}.",
        log.display()
    )?;
    Ok(ExitCode::SUCCESS)
}

/// Waits until a process has owned the state for a while, or none does and `has_failed`.
pub fn comes_up(dir: &Path, mut has_failed: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    let mut last_free = began;
    while began.elapsed() < PATIENCE {
        let has_failed = has_failed();
        if !Store::is_in_use(dir) {
            if has_failed {
                break;
            }
            last_free = Instant::now();
        } else if last_free.elapsed() >= STEADY {
            return true;
        }
        thread::sleep(LOOK_AGAIN);
    }
    false
}

pub fn stop(dir: &Path) -> Result<ExitCode> {
    let said = if ask_to_stop(dir)? {
        "The bridge has stopped."
    } else {
        "No bridge is running."
    };
    writeln!(io::stdout(), "{said}")?;
    Ok(ExitCode::SUCCESS)
}

/// Returns once the state is free. False if it was.
pub fn ask_to_stop(dir: &Path) -> Result<bool> {
    if !Store::is_in_use(dir) {
        return Ok(false);
    }
    let request = platform::private_file().open(dir.join(STOP_REQUEST))?;
    request.lock()?;
    wait_for_owner(dir, || false).map(|()| true)
}

/// Until the state is free, or its owner `may_stay`.
fn wait_for_owner(dir: &Path, may_stay: impl Fn() -> bool) -> Result<()> {
    let began = Instant::now();
    while Store::is_in_use(dir) && !may_stay() {
        if began.elapsed() > PATIENCE {
            bail!(
                "{} is still in use, by an `export` or by a bridge of version 0.1; end that process first",
                dir.display()
            );
        }
        thread::sleep(LOOK_AGAIN);
    }
    Ok(())
}

/// The bridge's side of [`ask_to_stop`], and its sign to `start` that it is one.
pub fn obey_stop(dir: PathBuf, runtime: &Handle, stopper: Stopper) {
    runtime.spawn(async move {
        let mut sign = None;
        while !is_locked(&dir.join(STOP_REQUEST)) {
            // At first the folder may be missing, or the lock with a bridge that is about to lose.
            sign = sign.or_else(|| {
                let file = platform::private_file().open(dir.join(FOLLOWING)).ok()?;
                file.try_lock().is_ok().then_some(file)
            });
            tokio::time::sleep(OBEY_WITHIN).await;
        }
        stopper.stop();
    });
}
