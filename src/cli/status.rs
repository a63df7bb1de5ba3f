//! `status`.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::queue_name;
use crate::config::{Config, ConfigError};
use crate::export::{SignalStatus, Status, wires_behind};
use crate::model::Millis;
use crate::policy::Prices;
use crate::report::{grouped, percent, ratio};
use crate::store::{Fault, Store, StoreError};

pub const HOW_TO_CATCH_UP: &str = "`kimi-otel service install` or `kimi-otel start` keeps the bridge running, and `kimi-otel export` sends once";

#[derive(Serialize)]
struct Shown {
    state_dir: String,
    running: bool,
    /// Unknown while the settings do not say what is to be read.
    wires_behind: Option<u64>,
    #[serde(flatten)]
    status: Status,
}

/// An invalid configuration is when a status is most wanted, so it stops nothing here.
pub fn status(dir: &Path, config: Result<Config, ConfigError>, json: bool) -> Result<ExitCode> {
    let prices = config.as_ref().ok().and_then(|config| config.prices().ok());
    let reading = config
        .as_ref()
        .ok()
        .and_then(|config| config.reading().ok());
    if let Err(error) = config.and_then(|config| config.settings()) {
        tracing::warn!("the configuration is invalid: {error}");
    }
    let store = match Store::inspect(dir) {
        Err(error) if matches!(error.fault, Fault::Missing) => {
            tracing::info!("{error}");
            Store::temporary()?
        }
        store => store?,
    };
    let shown = Shown {
        state_dir: dir.display().to_string(),
        running: Store::is_in_use(dir),
        wires_behind: reading
            .map(|reading| wires_behind(&store, &reading, Store::is_in_use(dir)))
            .transpose()?,
        status: of_store(&store, &prices.unwrap_or_default())?,
    };
    let mut out = io::stdout().lock();
    if json {
        writeln!(out, "{}", serde_json::to_string_pretty(&shown)?)?
    } else {
        write_text(&mut out, &shown)?
    }
    Ok(ExitCode::SUCCESS)
}

pub fn of_store(store: &Store, prices: &Prices) -> Result<Status, StoreError> {
    let mut status = Status::new(store.read(|tx| tx.contents())?, prices);
    // A bridge that has stopped keeps no old settings.
    status
        .config_problem
        .take_if(|_| !store.has_running_owner());
    Ok(status)
}

fn write_text(
    out: &mut impl Write,
    Shown {
        state_dir,
        running,
        wires_behind,
        status,
    }: &Shown,
) -> io::Result<()> {
    let share = |count: u64| {
        format!(
            "{} ({})",
            grouped(count),
            percent(ratio(count, status.calls))
        )
    };
    writeln!(
        out,
        "bridge         {}",
        if *running { "running" } else { "not running" }
    )?;
    if let Some(wires) = wires_behind.filter(|wires| *wires > 0) {
        let cure = if *running {
            String::new()
        } else {
            format!("; {HOW_TO_CATCH_UP}")
        };
        let wires = grouped(wires);
        writeln!(out, "behind         {wires} wire(s) are not read yet{cure}")?;
    }
    if let Some(problem) = &status.config_problem {
        writeln!(out, "settings       the old ones are kept: {problem}")?;
    }
    writeln!(out, "state          {state_dir}")?;
    for home in &status.homes {
        writeln!(
            out,
            "home           {} ({} wires)",
            home.path,
            grouped(home.wires)
        )?;
    }
    writeln!(out, "calls          {}", grouped(status.calls))?;
    let sources: Vec<_> = status
        .calls_by_model_source
        .iter()
        .rev()
        .filter(|(_, calls)| **calls > 0)
        .map(|(source, calls)| format!("{source} {}", share(*calls)))
        .collect();
    writeln!(
        out,
        "model source   {}",
        if sources.is_empty() {
            "-".to_owned()
        } else {
            sources.join(", ")
        }
    )?;
    writeln!(
        out,
        "unpriced       {} of all that is read",
        share(status.unpriced_calls)
    )?;
    writeln!(out, "skipped lines  {}", grouped(status.skipped_lines))?;
    for (_, warning) in status.losses.format_changes() {
        writeln!(out, "format         {warning}")?;
    }
    if status.set_aside > 0 {
        let rows = grouped(status.set_aside);
        writeln!(out, "set aside      {rows} damaged row(s) of the state")?;
    }
    for problem in &status.unreadable {
        writeln!(out, "not read       {problem}")?;
    }
    for (destination, signal, status) in status.queues() {
        write_queue(out, &queue_name(destination, signal), status)?;
    }
    Ok(())
}

fn write_queue(out: &mut impl Write, name: &str, status: &SignalStatus) -> io::Result<()> {
    let zone = TimeZone::system();
    let when = |time: Option<Millis>| {
        time.map_or("-".to_owned(), |time| {
            time.local(&zone).strftime("%F %T").to_string()
        })
    };
    let [held, queued, refused, rejected] =
        [status.held, status.queued, status.refused, status.rejected].map(grouped);
    writeln!(
        out,
        "\n{name:<14} {}",
        status.endpoint.as_deref().unwrap_or("-")
    )?;
    writeln!(
        out,
        "  events       {held} held, {queued} queued, {refused} refused, {rejected} rejected"
    )?;
    if status.calls > 0 {
        let share = percent(ratio(status.unpriced_calls, status.calls));
        let [unpriced, calls] = [status.unpriced_calls, status.calls].map(grouped);
        writeln!(
            out,
            "  unpriced     {unpriced} of the {calls} call(s) that it has got ({share})"
        )?;
    }
    writeln!(out, "  last success {}", when(status.last_success))?;
    let error = format!(
        "{} {}",
        when(status.last_error_time),
        status.last_error.as_deref().unwrap_or_default()
    );
    writeln!(out, "  last error   {}", error.trim_end())
}
