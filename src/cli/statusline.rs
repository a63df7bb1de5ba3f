//! `statusline`.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::report::start_of;
use crate::config::Config;
use crate::export::is_behind;
use crate::kimi::StatusInput;
use crate::model::Millis;
use crate::report::Footer;
use crate::store::{Fault, Store};

pub fn statusline(config: &Config) -> Result<ExitCode> {
    let input = match io::stdin().is_terminal() {
        true => String::new(),
        false => io::read_to_string(io::stdin()).unwrap_or_default(),
    };
    let (reading, now) = (config.reading()?, Millis::now());
    let midnight = start_of("today", now, &TimeZone::system()).unwrap_or(now);
    let footer = Footer::new(&reading, StatusInput::parse(&input), midnight);
    let dir = config.state_dir()?;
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
