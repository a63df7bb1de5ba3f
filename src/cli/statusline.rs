//! `statusline`.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use jiff::tz::TimeZone;

use crate::config::{Config, ConfigError, start_of};
use crate::export::is_behind;
use crate::kimi::StatusInput;
use crate::model::Millis;
use crate::report::Footer;
use crate::store::{Fault, Store};

pub fn statusline(config: Result<Config, ConfigError>) -> Result<ExitCode> {
    let input = match io::stdin().is_terminal() {
        true => String::new(),
        false => io::read_to_string(io::stdin()).unwrap_or_default(),
    };
    let (input, now) = (StatusInput::parse(&input), Millis::now());
    let settings = config.and_then(|config| Ok((config.reading()?, config.state_dir()?)));
    let Ok((reading, dir)) = settings.inspect_err(|error| tracing::error!("{error}")) else {
        // Kimi Code shows nothing of a command that fails.
        writeln!(io::stdout(), "{}", Footer::line_without_settings(&input))?;
        return Ok(ExitCode::SUCCESS);
    };
    let midnight = start_of("today", now, &TimeZone::system()).unwrap_or(now);
    let footer = Footer::new(&reading, input, midnight);
    let is_behind = Store::inspect_if_current(&dir).and_then(|store| {
        store.map_or(Ok(false), |store| {
            is_behind(&store, &reading, &footer.wires, Store::is_in_use(&dir))
        })
    });
    // With no state, nothing is meant to be exported.
    let is_behind = is_behind.unwrap_or_else(|error| !matches!(error.fault, Fault::Missing));
    writeln!(io::stdout(), "{}", footer.line(is_behind))?;
    Ok(ExitCode::SUCCESS)
}
