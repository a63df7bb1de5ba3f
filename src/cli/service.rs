//! `service`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::args::ServiceAction;
use super::exit_code;
use crate::config::{Config, ConfigError};
use crate::setup::{Service, ServiceState};

pub fn service(config: &Config, action: ServiceAction) -> Result<ExitCode> {
    let service = Service::of(config.dirs.as_ref().ok_or(ConfigError::NoHome("HOME"))?);
    let mut out = io::stdout();
    match action {
        ServiceAction::Install => {
            let file = config.path.as_deref().filter(|path| path.exists());
            if file.is_none() {
                tracing::warn!(
                    "you have no configuration file, and a service sees no variables; `kimi-otel init` writes one"
                );
            }
            service.install(file, &config.state_dir()?)?;
            writeln!(
                out,
                "Installed and started {}. `kimi-otel status` shows what it sends.",
                service.file().display()
            )?;
        }
        ServiceAction::Uninstall => {
            let done = if service.uninstall()? {
                "Removed the service."
            } else {
                "No service was installed."
            };
            writeln!(
                out,
                "{done} The state stays in {}.",
                config.state_dir()?.display()
            )?;
        }
        ServiceAction::Status => {
            let state = service.state();
            writeln!(out, "{state}")?;
            return Ok(exit_code(state == ServiceState::Running));
        }
    }
    Ok(ExitCode::SUCCESS)
}
