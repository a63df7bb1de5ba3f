//! Keeps `run` running for this user. The definition names files only, so it holds no secret.

use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::Manager;
use super::units::Invocation;
use crate::platform::{self, UserDirs};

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
        "`{command}` failed: {cause}; without a service manager, start `kimi-otel run` yourself"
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

    /// Also restarts a service that is installed already.
    pub fn install(&self, config: Option<&Path>, state_dir: &Path) -> Result<(), ServiceError> {
        let is_new = !self.file.exists();
        if !is_new {
            self.stop();
        }
        self.write_definition(config, state_dir)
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

    fn write_definition(&self, config: Option<&Path>, state_dir: &Path) -> io::Result<()> {
        let word =
            |path: &Path| path::absolute(path).map(|path| path.to_string_lossy().into_owned());
        // A service does not see the shell's `XDG_*`, and must not start a second state.
        let mut command = vec![
            word(&env::current_exe()?)?,
            "run".to_owned(),
            "--state-dir".to_owned(),
            word(state_dir)?,
        ];
        if let Some(config) = config {
            command.extend(["--config".to_owned(), word(config)?]);
        }
        let variable = |name| env::var(name).unwrap_or_default();
        let user = format!("{}\\{}", variable("USERDOMAIN"), variable("USERNAME"));
        platform::create_private_dir(state_dir)?;
        self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
        let log = path::absolute(state_dir.join("service.log"))?;
        fs::write(
            &self.file,
            self.manager
                .definition(&command, &variable("PATH"), &log, &user),
        )
    }

    /// False if there was none.
    pub fn uninstall(&self) -> Result<bool, ServiceError> {
        if self.file.exists() {
            self.stop();
        }
        match fs::remove_file(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            outcome => outcome
                .map(|()| true)
                .map_err(|error| ServiceError::File(self.file.clone(), error)),
        }
    }

    /// A service that never started cannot be stopped, which is no reason to keep it.
    fn stop(&self) {
        for error in self
            .manager
            .stop(&self.file.to_string_lossy())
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
