//! `status`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::config::Config;
use crate::journal::{Fault, Journal, JournalError, SignalStatus, Status};
use crate::report::{grouped, percent, ratio};
use crate::signal::Signal;
use crate::time::Millis;

#[derive(Serialize)]
struct Shown {
    state_dir: String,
    running: bool,
    #[serde(flatten)]
    status: Status,
}

pub fn status(config: &Config, json: bool) -> Result<ExitCode> {
    let dir = config.state_dir()?;
    let (running, status) = match Journal::visit(&dir) {
        Ok(journal) => (journal.has_running_owner(), journal.status()?),
        Err(
            error @ JournalError {
                fault: Fault::Missing,
                ..
            },
        ) => {
            tracing::info!("{error}");
            (false, Status::default())
        }
        Err(error) => return Err(error.into()),
    };
    let shown = Shown {
        state_dir: dir.display().to_string(),
        running,
        status,
    };
    let mut out = io::stdout().lock();
    if json {
        writeln!(out, "{}", serde_json::to_string_pretty(&shown)?)?
    } else {
        write_text(&mut out, &shown)?
    }
    Ok(ExitCode::SUCCESS)
}

fn write_text(
    out: &mut impl Write,
    Shown {
        state_dir,
        running,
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
    writeln!(out, "unpriced       {}", share(status.unpriced_calls))?;
    writeln!(out, "skipped lines  {}", grouped(status.skipped_lines))?;
    if status.unread_steps > 0 {
        writeln!(
            out,
            "unread steps   {} have {}",
            grouped(status.unread_steps),
            crate::read::UNREAD_STEPS
        )?;
    }
    for problem in &status.unreadable {
        writeln!(out, "not read       {problem}")?;
    }
    status
        .signals
        .iter()
        .try_for_each(|(signal, status)| write_signal(out, *signal, status))
}

fn write_signal(out: &mut impl Write, signal: Signal, status: &SignalStatus) -> io::Result<()> {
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
        "\n{:<15}{}",
        signal.to_string(),
        status.endpoint.as_deref().unwrap_or("-")
    )?;
    writeln!(
        out,
        "  events       {held} held, {queued} queued, {refused} refused, {rejected} rejected"
    )?;
    writeln!(out, "  last success {}", when(status.last_success))?;
    let error = format!(
        "{} {}",
        when(status.last_error_time),
        status.last_error.as_deref().unwrap_or_default()
    );
    writeln!(out, "  last error   {}", error.trim_end())
}
