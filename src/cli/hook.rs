//! `hook`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::args::ServiceAction;
use super::{background, exit_code, service};
use crate::config::{Config, ConfigError};
use crate::export::Destination;
use crate::kimi::homes;
use crate::platform::pattern;
use crate::setup::Hook;

pub fn hook(config: &Config, action: ServiceAction) -> Result<ExitCode> {
    let hooks = hooks(config)?;
    let mut out = io::stdout();
    match action {
        ServiceAction::Install => {
            if hooks.is_empty() {
                bail!(
                    "`homes` has only patterns; call `kimi-otel start` where their homes are made"
                );
            }
            let launch = service::prepare(config)?;
            for hook in &hooks {
                hook.install(&launch)?;
                writeln!(out, "Added a hook to {}.", hook.file().display())?;
            }
            // After an upgrade it would be the old program.
            background::ask_to_stop(&config.state_dir()?)?;
            return background::start_as_a_service(config);
        }
        ServiceAction::Uninstall => {
            let mut was_installed = false;
            for hook in hooks.iter().chain(&installed(config)) {
                was_installed |= hook.uninstall()?;
            }
            if was_installed {
                writeln!(
                    out,
                    "Removed the hook. `kimi-otel stop` ends a running bridge."
                )?;
            } else {
                writeln!(out, "No hook was installed.")?;
            }
        }
        ServiceAction::Status => {
            let mut hooks = hooks;
            for hook in installed(config) {
                if hooks.iter().all(|known| known.file() != hook.file()) {
                    hooks.push(hook);
                }
            }
            for hook in &hooks {
                let not = if hook.is_installed() { "" } else { "not " };
                writeln!(out, "{not}installed in {}", hook.file().display())?;
            }
            return Ok(exit_code(is_installed(config)));
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn is_installed(config: &Config) -> bool {
    !installed(config).is_empty()
}

/// Also in a home that `homes` no longer names, as far as we can think of it.
pub fn installed(config: &Config) -> Vec<Hook> {
    let named = [config, &config.files_only()].map(|config| config.homes().unwrap_or_default());
    let usual = config.dirs.iter().flat_map(homes::defaults);
    let homes: BTreeSet<_> = named.into_iter().flatten().chain(usual).collect();
    let hooks = homes.iter().map(|home| Hook::of(home));
    hooks.filter(Hook::is_installed).collect()
}

/// Of the homes that the files name, or else of the command's own. Homes that the desktop app or an
/// orchestrator makes are theirs to configure.
fn hooks(config: &Config) -> Result<Vec<Hook>, ConfigError> {
    let config = config.files_only();
    let mut homes = config.homes()?;
    if !config.is_set(Destination::DEFAULT, "homes") {
        homes.truncate(1);
    }
    homes.retain(|home| !pattern::is_pattern(home));
    Ok(homes.iter().map(|home| Hook::of(home)).collect())
}
