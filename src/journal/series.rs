//! Counter totals. An event is added and marked as counted in one transaction, so it counts once.

use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension};

use super::column::{Packed, unpack};
use super::events::{Events, Stored};
use super::marks::{self, Changes, Filter, Mark, State, Stream};
use super::{Fault, Journal, JournalError, Survives, meta};
use crate::counters::{self, Series, SeriesKey, Sums};
use crate::event::Print;
use crate::signal::{Selection, Signal};
use crate::time::Millis;

const EVENTS_AT_ONCE: usize = 2048;
const COUNTING_SINCE: &str = "counting_since";
const LAST_POINT: &str = "last_point";

impl Journal {
    /// The first time that metrics were selected, which is `now` unless there was an earlier.
    pub fn begin_counting(&mut self, now: Millis) -> Result<Millis, JournalError> {
        self.write(Survives::Kill, |connection| {
            let since = meta::get(connection, COUNTING_SINCE)?.unwrap_or(now);
            meta::set(connection, COUNTING_SINCE, &since).map(|()| since)
        })
    }

    /// Some of the oldest events that are in no counter yet.
    pub fn uncounted(&self, selection: &Selection) -> Result<Vec<Arc<Stored>>, JournalError> {
        self.read(|connection| {
            let due = marks::due(
                connection,
                Filter::new(Signal::Metrics, selection),
                EVENTS_AT_ONCE,
            )?;
            Events::new(connection)?.get_all(due.iter().map(|(_, mark)| mark.key))
        })
    }

    /// `sums` are those of `events`.
    pub fn count(
        &mut self,
        events: &[Arc<Stored>],
        sums: &Sums,
        now: Millis,
    ) -> Result<(), JournalError> {
        let mut changes = Changes::default();
        for event in events {
            changes.put(
                Stream::Counters,
                Mark {
                    key: event.key,
                    state: State::Done,
                    seal: None,
                },
            );
        }
        self.write(Survives::Kill, |connection| {
            for (key, sum) in sums.iter() {
                store(connection, &sum.added_to(load(connection, key)?, key, now))?;
            }
            changes.save(connection)
        })
    }

    /// The series that are not silent, in pages.
    pub fn active_series(
        &self,
        after: Option<Print>,
        limit: usize,
    ) -> Result<Vec<(Print, Series)>, JournalError> {
        self.read(|connection| {
            let sql = "SELECT body, id FROM series INDEXED BY series_active WHERE activity > 0 AND id > ? ORDER BY id LIMIT ?";
            let mut select = connection.prepare_cached(sql)?;
            let after = after.unwrap_or(Print(i64::MIN.cast_unsigned()));
            Ok(select.query_map((after, limit), |row| Ok((row.get(1)?, unpack(row)?)))?.collect::<Result<_, _>>()?)
        })
    }

    /// Call it before their points leave, so that no later point can be lower or older.
    pub fn offer_series(&mut self, changed: &[Series], time: Millis) -> Result<(), JournalError> {
        self.write(Survives::PowerLoss, |connection| {
            changed
                .iter()
                .try_for_each(|series| store(connection, series))?;
            meta::set(connection, LAST_POINT, &time)
        })
    }

    pub fn settle_series(&mut self, changed: &[Series]) -> Result<(), JournalError> {
        self.write(Survives::Kill, |connection| {
            changed
                .iter()
                .try_for_each(|series| store(connection, series))
        })
    }

    pub fn last_point_time(&self) -> Result<Millis, JournalError> {
        self.read(|connection| Ok(meta::get(connection, LAST_POINT)?.unwrap_or_default()))
    }
}

fn load(connection: &Connection, key: &SeriesKey) -> Result<Option<Series>, Fault> {
    let mut select = connection.prepare_cached("SELECT body FROM series WHERE id = ?")?;
    Ok(select
        .query_row([Packed(key).print()?], unpack)
        .optional()?)
}

fn store(connection: &Connection, series: &Series) -> Result<(), Fault> {
    let values = (
        Packed(&series.key).print()?,
        series.activity() as u8,
        Packed(series),
    );
    connection
        .prepare_cached("INSERT OR REPLACE INTO series VALUES (?, ?, ?)")?
        .execute(values)?;
    Ok(())
}

pub(super) fn count_owing(connection: &Connection) -> Result<u64, Fault> {
    let sql =
        "SELECT count(*) FROM series INDEXED BY series_active WHERE activity > 0 AND activity = ?";
    Ok(connection
        .prepare_cached(sql)?
        .query_row([counters::Activity::Owing as u8], |row| row.get(0))?)
}
