//! `report` and `prices`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::send::warn_if_no_home;
use super::{args, bad_usage, exit_code};
use crate::config::{Config, parse_moment, start_of};
use crate::ingest::Health;
use crate::model::{Millis, Name};
use crate::report::{PriceList, Query, Report};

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
        match start_of(text, Millis::now(), &zone) {
            Some(_) => Err(bad_usage(
                "--until",
                format!("`{text}` is only for --since"),
            )),
            None => moment("--until", &day_after(text).unwrap_or(text.to_owned())),
        }
    })?;
    if until <= since {
        return Err(bad_usage("--until", "it is before --since").into());
    }
    let by = &options.by;
    if let Some((_, twice)) = by
        .iter()
        .enumerate()
        .find(|(at, it)| by[..*at].contains(it))
    {
        return Err(bad_usage("--by", format!("it has {twice} twice")).into());
    }
    let reading = config.reading()?;
    warn_if_no_home(&reading);

    let query = Query {
        by: by.clone(),
        period: since..until,
        zone,
        models: options.model.clone(),
        projects: options.project.clone(),
    };
    let report = Report::new(&reading, &query);
    for (flag, names) in [
        ("--model", &report.unmatched_models),
        ("--project", &report.unmatched_projects),
    ] {
        for name in names {
            tracing::warn!("{flag} `{}` matches no call of that time", Name::new(name));
        }
    }
    let mut out = BufWriter::new(io::stdout().lock());
    match options {
        args::Report { json: true, .. } => report.write_json(&mut out)?,
        args::Report { csv: true, .. } => report.write_csv(&mut out)?,
        _ => report.write_table(&mut out)?,
    }
    out.flush()?;
    Ok(conclude(&report.health))
}

pub fn prices(config: &Config, json: bool) -> Result<ExitCode> {
    let reading = config.reading()?;
    warn_if_no_home(&reading);
    let list = PriceList::new(&reading);
    match json {
        true => list.write_json(io::stdout().lock())?,
        false => list.write_table(io::stdout().lock())?,
    }
    Ok(conclude(&list.health))
}

fn conclude(health: &Health) -> ExitCode {
    for warning in health.warnings() {
        tracing::warn!("{warning}");
    }
    exit_code(health.unreadable.is_empty())
}

/// `None` unless `text` is a date with no time.
fn day_after(text: &str) -> Option<String> {
    let date = text
        .parse::<Date>()
        .ok()
        .filter(|_| !text.contains(['T', 't', ' ']))?;
    Some(date.tomorrow().ok()?.to_string())
}
