//! Counter totals. An event is added and marked as counted in one transaction, so it counts once.

use std::collections::hash_map::Entry;
use std::time::Duration;

use foldhash::HashMap;
use rusqlite::{Connection, OptionalExtension};

use super::column::{Packed, unpack};
use super::events::Events;
use super::marks::{self, Changes, Filter, Mark, State};
use super::{Fault, Journal, JournalError, Survives, meta};
use crate::counters::{self, Labelling, Series, SeriesKey};
use crate::event::Print;
use crate::read::Exclusions;
use crate::signal::{Selection, Signal};
use crate::time::Millis;

const EVENTS_AT_ONCE: usize = 4096;
/// What happened this long before we began to count is history.
const RECENT: Duration = Duration::from_hours(1);
const COUNTING_SINCE: &str = "counting_since";
const LAST_POINT: &str = "last_point";

impl Journal {
    /// Notes the first time that metrics were selected.
    pub fn begin_counting(&mut self, now: Millis) -> Result<(), JournalError> {
        self.write(Survives::Kill, |connection| {
            meta::set(connection, COUNTING_SINCE, &meta::get(connection, COUNTING_SINCE)?.unwrap_or(now))
        })
    }

    /// Adds some of the uncounted events to their series. False if there were none.
    pub fn count(
        &mut self,
        selection: &Selection,
        exclusions: &Exclusions,
        labelling: Labelling,
        now: Millis,
    ) -> Result<bool, JournalError> {
        self.write(Survives::Kill, |connection| {
            let due = marks::due(connection, Filter::new(Signal::Metrics, selection), EVENTS_AT_ONCE)?;
            let counting_since = meta::get(connection, COUNTING_SINCE)?.unwrap_or(now);
            let mut events = Events::new(connection)?;
            let mut touched = HashMap::<SeriesKey, Series>::default();
            let mut changes = Changes::default();
            for &(stream, mark) in &due {
                changes.put(stream, Mark { state: State::Done, ..mark });
                let (source, event) = events.get(mark.key)?;
                if exclusions.covers(&source.origin) {
                    continue;
                }
                let is_history = event.time < source.home_seen.max(counting_since) - RECENT;
                for (key, amounts) in counters::increments(&source.origin, &event, labelling) {
                    let series = match touched.entry(key) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(new) => {
                            let series = load(connection, new.key())?
                                .unwrap_or_else(|| Series::new(new.key().clone(), event.time.min(now)));
                            new.insert(series)
                        }
                    };
                    if is_history { series.add_history(&amounts) } else { series.add(&amounts, now) }
                }
            }
            touched.values().try_for_each(|series| store(connection, series))?;
            changes.save(connection)?;
            Ok(!due.is_empty())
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
            changed.iter().try_for_each(|series| store(connection, series))?;
            meta::set(connection, LAST_POINT, &time)
        })
    }

    pub fn settle_series(&mut self, changed: &[Series]) -> Result<(), JournalError> {
        self.write(Survives::Kill, |connection| {
            changed.iter().try_for_each(|series| store(connection, series))
        })
    }

    pub fn last_point_time(&self) -> Result<Millis, JournalError> {
        self.read(|connection| Ok(meta::get(connection, LAST_POINT)?.unwrap_or_default()))
    }
}

fn load(connection: &Connection, key: &SeriesKey) -> Result<Option<Series>, Fault> {
    let mut select = connection.prepare_cached("SELECT body FROM series WHERE id = ?")?;
    Ok(select.query_row([Packed(key).print()?], unpack).optional()?)
}

fn store(connection: &Connection, series: &Series) -> Result<(), Fault> {
    let values = (Packed(&series.key).print()?, series.activity() as u8, Packed(series));
    connection.prepare_cached("INSERT OR REPLACE INTO series VALUES (?, ?, ?)")?.execute(values)?;
    Ok(())
}

pub(super) fn count_owing(connection: &Connection) -> Result<u64, Fault> {
    let sql = "SELECT count(*) FROM series INDEXED BY series_active WHERE activity > 0 AND activity = ?";
    Ok(connection.prepare_cached(sql)?.query_row([counters::Activity::Owing as u8], |row| row.get(0))?)
}
