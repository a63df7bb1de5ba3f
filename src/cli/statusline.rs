//! `statusline`.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::report::start_of;
use crate::config::Config;
use crate::kimi::StatusInput;
use crate::model::Millis;
use crate::report::Footer;

pub fn statusline(config: &Config) -> Result<ExitCode> {
    let input = match io::stdin().is_terminal() {
        true => String::new(),
        false => io::read_to_string(io::stdin()).unwrap_or_default(),
    };
    let (reading, now) = (config.reading()?, Millis::now());
    let midnight = start_of("today", now, &TimeZone::system()).unwrap_or(now);
    let footer = Footer::new(&reading, StatusInput::parse(&input), midnight);
    writeln!(io::stdout(), "{}", footer.line(false))?;
    Ok(ExitCode::SUCCESS)
}
