//! The bridge's health, as `status` shows it and as the `kimi_otel.*` metrics send it.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use strum::IntoEnumIterator;

use super::intake::UNPRICED;
use super::marks::{self, Filter};
use super::{Fault, Journal, JournalError, LastRun, SignalRecord, meta, series};
use crate::event::ModelSource;
use crate::signal::{Selection, Signal};
use crate::time::Millis;

#[derive(Debug, Default, Serialize)]
pub struct Status {
    pub homes: Vec<HomeStatus>,
    pub wires: u64,
    pub unreadable: Vec<String>,
    pub calls: u64,
    pub calls_by_model_source: BTreeMap<&'static str, u64>,
    pub unpriced_calls: u64,
    pub held_calls: u64,
    pub skipped_lines: u64,
    pub unread_steps: u64,
    /// Those of the last run.
    pub signals: BTreeMap<Signal, SignalStatus>,
}

#[derive(Debug, Serialize)]
pub struct HomeStatus {
    pub path: String,
    pub wires: u64,
}

#[derive(Debug, Serialize)]
pub struct SignalStatus {
    pub endpoint: Option<String>,
    pub held: u64,
    pub queued: u64,
    pub refused: u64,
    pub rejected: u64,
    #[serde(serialize_with = "as_iso")]
    pub last_success: Option<Millis>,
    pub last_error: Option<String>,
    #[serde(serialize_with = "as_iso")]
    pub last_error_time: Option<Millis>,
}

fn as_iso<S: serde::Serializer>(time: &Option<Millis>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(|time| time.iso().to_string())
        .serialize(serializer)
}

impl Journal {
    pub fn status(&self) -> Result<Status, JournalError> {
        self.read(|connection| {
            let snapshot = connection.unchecked_transaction()?;
            let mut status = reading_status(&snapshot)?;
            let run: LastRun = meta::get(&snapshot, meta::LAST_RUN)?.unwrap_or_default();
            for &signal in &run.selection.signals {
                status.signals.insert(
                    signal,
                    signal_status(&snapshot, signal, &run, status.held_calls)?,
                );
            }
            Ok(status)
        })
    }

    /// How many records or spans are due; for metrics, how many events and series.
    pub fn queued(&self, signal: Signal, selection: &Selection) -> Result<u64, JournalError> {
        self.read(|connection| Ok(backlog(connection, signal, selection)?.due))
    }
}

fn reading_status(connection: &Connection) -> Result<Status, Fault> {
    let mut status = Status::default();
    let sql = "SELECT path, count(*), sum(skipped_lines), sum(unread_steps) FROM cursors JOIN homes ON id = home GROUP BY home";
    let mut select = connection.prepare_cached(sql)?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let home = HomeStatus {
            path: row.get(0)?,
            wires: row.get(1)?,
        };
        status.wires += home.wires;
        status.skipped_lines += row.get::<_, u64>(2)?;
        status.unread_steps += row.get::<_, u64>(3)?;
        status.homes.push(home);
    }
    let tally = |name: &str| -> Result<u64, Fault> {
        let mut select = connection.prepare_cached("SELECT count FROM tallies WHERE name = ?")?;
        Ok(select
            .query_row([name], |row| row.get(0))
            .optional()?
            .unwrap_or(0))
    };
    for source in ModelSource::iter().map(<&str>::from) {
        status.calls_by_model_source.insert(source, tally(source)?);
    }
    status.calls = status.calls_by_model_source.values().sum();
    status.unpriced_calls = tally(UNPRICED)?;
    status.held_calls =
        connection.query_row("SELECT count(*) FROM held WHERE is_call", [], |row| {
            row.get(0)
        })?;
    status.unreadable = meta::get(connection, meta::UNREADABLE)?.unwrap_or_default();
    Ok(status)
}

fn backlog(
    connection: &Connection,
    signal: Signal,
    selection: &Selection,
) -> Result<marks::Counts, Fault> {
    let mut counts = marks::count(connection, Filter::new(signal, selection))?;
    if signal == Signal::Metrics {
        counts.due += series::count_owing(connection)?;
    }
    Ok(counts)
}

fn signal_status(
    connection: &Connection,
    signal: Signal,
    run: &LastRun,
    held_calls: u64,
) -> Result<SignalStatus, Fault> {
    let counts = backlog(connection, signal, &run.selection)?;
    let record: SignalRecord = meta::get(connection, signal.into())?.unwrap_or_default();
    let (last_error_time, last_error) = record.last_error.unzip();
    Ok(SignalStatus {
        endpoint: run.endpoints.get(&signal).cloned(),
        held: held_calls + counts.waiting,
        queued: counts.due,
        refused: counts.refused,
        rejected: record.rejected,
        last_success: record.last_success,
        last_error,
        last_error_time,
    })
}
