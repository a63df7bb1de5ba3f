//! Keeps `run` running for this user. The definition names files only, so it holds no secret.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::units::Invocation;
use super::{Launch, Manager};
use crate::platform::UserDirs;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum ServiceState {
    #[strum(to_string = "not installed")]
    Absent,
    #[strum(to_string = "installed, but not running")]
    Stopped,
    #[strum(to_string = "running")]
    Running,
}

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error("cannot change {}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error(
        "`{command}` failed: {cause}; without a service manager, `kimi-otel hook install` has Kimi Code start the bridge"
    )]
    Manager { command: String, cause: String },
}

pub struct Service {
    manager: Manager,
    file: PathBuf,
}

impl Service {
    pub fn of(dirs: &UserDirs) -> Self {
        let manager = Manager::native();
        Self {
            manager,
            file: manager.file(dirs),
        }
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Whether this user has a service manager to talk to.
    pub fn is_possible(&self) -> bool {
        self.manager
            .check()
            .is_none_or(|command| call(&command).is_ok())
    }

    /// One that is installed already must have been stopped.
    pub fn install(&self, launch: &Launch) -> Result<(), ServiceError> {
        let is_new = !self.file.exists();
        self.write_definition(launch)
            .map_err(|error| ServiceError::File(self.file.clone(), error))?;
        let started = self
            .manager
            .start(&self.file.to_string_lossy())
            .iter()
            .try_for_each(|command| call(command).map(drop));
        if started.is_err() && is_new {
            self.uninstall()?;
        }
        started
    }

    fn write_definition(&self, launch: &Launch) -> io::Result<()> {
        let variable = |name| env::var(name).unwrap_or_default();
        let user = format!("{}\\{}", variable("USERDOMAIN"), variable("USERNAME"));
        let (command, log) = (launch.command(&["run"]), Launch::log(launch.state_dir()));
        self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(
            &self.file,
            self.manager
                .definition(&command, &variable("PATH"), &log, &user),
        )
    }

    /// Where to look if it does not stay up.
    pub fn log(&self, state_dir: &Path) -> String {
        match self.manager {
            Manager::Systemd => "`journalctl --user -u kimi-otel`".to_owned(),
            Manager::Launchd { .. } => Launch::log(state_dir).display().to_string(),
            Manager::TaskScheduler => "`kimi-otel run`".to_owned(),
        }
    }

    /// False if there was none.
    pub fn uninstall(&self) -> Result<bool, ServiceError> {
        self.stop();
        match fs::remove_file(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            outcome => outcome
                .map(|()| true)
                .map_err(|error| ServiceError::File(self.file.clone(), error)),
        }
    }

    /// A service that never started cannot be stopped, which is no reason to keep it.
    pub fn stop(&self) {
        if !self.file.exists() {
            return;
        }
        for error in self
            .manager
            .stop()
            .iter()
            .filter_map(|command| call(command).err())
        {
            tracing::debug!("{error}");
        }
    }

    pub fn state(&self) -> ServiceState {
        let (command, sign) = self.manager.query();
        if !self.file.exists() {
            ServiceState::Absent
        } else if call(&command).is_ok_and(|output| output.contains(sign)) {
            ServiceState::Running
        } else {
            ServiceState::Stopped
        }
    }
}

fn call(command: &Invocation) -> Result<String, ServiceError> {
    let failed = |cause: String| ServiceError::Manager {
        command: command.join(" "),
        cause,
    };
    let output = Command::new(&command[0])
        .args(&command[1..])
        .output()
        .map_err(|error| failed(error.to_string()))?;
    if !output.status.success() {
        return Err(failed(
            String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
