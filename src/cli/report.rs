//! `report`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::send::warn_if_no_home;
use super::{args, bad_usage, exit_code};
use crate::config::{Config, parse_moment};
use crate::model::{Millis, Name};
use crate::report::Report;

pub fn report(config: &Config, options: &args::Report) -> Result<ExitCode> {
    let zone = match &options.timezone {
        Some(name) => TimeZone::get(name).map_err(|_| {
            bad_usage(
                "--timezone",
                format!(
                    "`{}` is not a zone such as UTC or Asia/Shanghai",
                    Name::new(name)
                ),
            )
        })?,
        None => TimeZone::system(),
    };
    let moment =
        |flag, text: &str| parse_moment(text, &zone).map_err(|problem| bad_usage(flag, problem));
    let since = options
        .since
        .as_deref()
        .map_or(Ok(Millis::EPOCH), |text| moment("--since", text))?;
    let until = options.until.as_deref().map_or(Ok(Millis::MAX), |text| {
        moment("--until", &day_after(text).unwrap_or(text.to_owned()))
    })?;
    if until <= since {
        return Err(bad_usage("--until", "it is before --since").into());
    }
    let reading = config.reading()?;
    warn_if_no_home(&reading);

    let report = Report::new(&reading, options.by, since..until, &zone);
    let mut out = BufWriter::new(io::stdout().lock());
    match options {
        args::Report { json: true, .. } => report.write_json(&mut out)?,
        args::Report { csv: true, .. } => report.write_csv(&mut out)?,
        _ => report.write_table(&mut out)?,
    }
    out.flush()?;
    for warning in report.health.warnings() {
        tracing::warn!("{warning}");
    }
    Ok(exit_code(report.health.unreadable.is_empty()))
}

/// `None` unless `text` is a date with no time.
fn day_after(text: &str) -> Option<String> {
    let date = text
        .parse::<Date>()
        .ok()
        .filter(|_| !text.contains(['T', 't', ' ']))?;
    Some(date.tomorrow().ok()?.to_string())
}
