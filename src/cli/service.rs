//! `service`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::args::ServiceAction;
use super::{background, exit_code};
use crate::config::{Config, ConfigError};
use crate::setup::{Launch, Service, ServiceState, StateFlag};

/// Until then, a manager may not yet call its service running.
const TIME_TO_START: Duration = Duration::from_secs(3);

pub fn service(config: &Config, action: ServiceAction) -> Result<ExitCode> {
    let service = Service::of(config.dirs.as_ref().ok_or(ConfigError::NoHome("HOME"))?);
    let dir = config.state_dir()?;
    let mut out = io::stdout();
    match action {
        ServiceAction::Install => {
            if !service.is_possible() {
                bail!(
                    "there is no service manager for your user here; `kimi-otel hook install` has Kimi Code start the bridge"
                );
            }
            config.files_only().check_sending()?;
            service.stop();
            // Any other bridge would keep the service out, and pass for it.
            background::ask_to_stop(&dir)?;
            service.install(&prepare(config)?)?;
            let is_down = || service.state() != ServiceState::Running;
            let began = Instant::now();
            if !background::comes_up(&dir, || began.elapsed() > TIME_TO_START && is_down())
                || is_down()
            {
                bail!(
                    "installed {}, but the bridge is not running; {} shows why",
                    service.file().display(),
                    service.log(&dir)
                );
            }
            writeln!(
                out,
                "Installed and started {}. `kimi-otel status` shows what it sends.",
                service.file().display()
            )?;
        }
        ServiceAction::Uninstall => {
            let done = if service.uninstall()? {
                background::ask_to_stop(&dir)?;
                "Removed the service."
            } else {
                "No service was installed."
            };
            writeln!(out, "{done} The state stays in {}.", dir.display())?;
        }
        ServiceAction::Status => {
            let state = service.state();
            writeln!(out, "{state}")?;
            return Ok(exit_code(state == ServiceState::Running));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// What a service or a hook is to run. Either sees only the files, so those must be enough.
pub fn prepare(config: &Config) -> Result<Launch> {
    let seen = config.files_only();
    seen.check_sending()?;
    let file = config.path.as_deref().filter(|path| path.exists());
    if !config.files().iter().any(|file| file.exists()) {
        tracing::warn!(
            "you have no configuration file, and a service or a hook sees no variables; `kimi-otel init` writes one"
        );
    }
    let followed = seen.homes()?;
    if config.homes()?.iter().any(|home| !followed.contains(home)) {
        tracing::warn!(
            "a service or a hook does not see KIMI_CODE_HOME; `kimi-otel init` writes it down"
        );
    }
    let dirs = config.dirs.as_ref().ok_or(ConfigError::NoHome("HOME"))?;
    let dir = config.state_dir()?;
    Launch::new(file, &dir, StateFlag::of(config)?, dirs)
        .with_context(|| format!("cannot write in {}", dir.display()))
}
