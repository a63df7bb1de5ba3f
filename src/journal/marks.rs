//! The delivery state of each event in each stream that it belongs to.
//!
//! Marks are stored a few minutes' worth to a row. A row for each would cost more than the events do.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::column::{Packed, unpack};
use super::{Fault, Key};
use crate::event::{Event, EventName};
use crate::signal::{Selection, Signal};
use crate::time::Millis;

/// A bucket spans 18 minutes.
const BUCKET_BITS: u32 = 40;

/// A use of an event that is delivered on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stream {
    Counters,
    Spans,
    Log(EventName),
}

impl Stream {
    fn all() -> impl Iterator<Item = Self> {
        [Self::Counters, Self::Spans]
            .into_iter()
            .chain(EventName::iter().map(Self::Log))
    }

    pub(super) fn of(event: &Event) -> impl Iterator<Item = Self> {
        let logs = event.log_names().iter().copied().map(Self::Log);
        logs.chain(event.is_span().then_some(Self::Spans))
            .chain(event.is_counted().then_some(Self::Counters))
    }

    fn number(self) -> u32 {
        match self {
            Self::Counters => 0,
            Self::Spans => 1,
            Self::Log(name) => 2 + name as u32,
        }
    }
}

impl rusqlite::types::FromSql for Stream {
    fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
        let number = value.as_i64()?;
        Self::all()
            .find(|stream| i64::from(stream.number()) == number)
            .ok_or(rusqlite::types::FromSqlError::OutOfRange(number))
    }
}

/// The streams of one signal that a selection takes, from its `since` on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Filter {
    streams: u32,
    since: Millis,
}

impl Filter {
    pub fn new(signal: Signal, selection: &Selection) -> Self {
        let selected = Stream::all().filter(|stream| match stream {
            Stream::Counters => signal == Signal::Metrics,
            Stream::Spans => signal == Signal::Traces,
            Stream::Log(name) => signal == Signal::Logs && selection.events.contains(name),
        });
        Self {
            streams: selected.map(|stream| 1 << stream.number()).sum(),
            since: selection.since,
        }
    }

    pub fn covers(self, mark: &Mark) -> bool {
        mark.key.nanos() >= self.since.nanos()
    }

    fn is_due(self, mark: &Mark) -> bool {
        mark.state == State::Requeued || mark.state == State::Queued && self.covers(mark)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum State {
    Queued,
    /// By `resend`, which overrides `since`.
    Requeued,
    /// A span whose turn is not over.
    Waiting,
    /// Acknowledged, or excluded.
    Done,
    Refused,
}

/// What a record was made with when it first may have arrived. Every repeat is made with the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Seal {
    pub envelope: u32,
    /// It carried its span's ids.
    pub linked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub key: Key,
    pub state: State,
    pub seal: Option<Seal>,
}

type Row = (u64, Stream);

fn row_of(stream: Stream, key: Key) -> Row {
    (key.nanos() >> BUCKET_BITS, stream)
}

fn load(connection: &Connection, (bucket, stream): Row) -> Result<Vec<Mark>, Fault> {
    let mut select =
        connection.prepare_cached("SELECT body FROM marks WHERE bucket = ? AND stream = ?")?;
    Ok(select
        .query_row((bucket, stream.number()), unpack)
        .optional()?
        .unwrap_or_default())
}

fn store(connection: &Connection, (bucket, stream): Row, marks: &[Mark]) -> Result<(), Fault> {
    let count = |state| marks.iter().filter(|mark| mark.state == state).count();
    let [queued, requeued, waiting, refused] = [
        State::Queued,
        State::Requeued,
        State::Waiting,
        State::Refused,
    ]
    .map(count);
    let sql = "INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
               ON CONFLICT DO UPDATE SET queued = ?3, requeued = ?4, waiting = ?5, refused = ?6, body = ?7";
    let values = (
        bucket,
        stream.number(),
        queued + requeued,
        requeued,
        waiting,
        refused,
        Packed(marks),
    );
    connection.prepare_cached(sql)?.execute(values)?;
    Ok(())
}

/// Marks that are new or changed, to be written together.
#[derive(Debug, Default)]
pub(super) struct Changes(BTreeMap<Row, Vec<Mark>>);

impl Changes {
    pub fn put(&mut self, stream: Stream, mark: Mark) {
        self.0
            .entry(row_of(stream, mark.key))
            .or_default()
            .push(mark);
    }

    pub fn save(self, connection: &Connection) -> Result<(), Fault> {
        for (row, mut marks) in self.0 {
            marks.extend(load(connection, row)?);
            // The sort is stable, so the changed mark is the one that is kept.
            marks.sort_by_key(|mark| mark.key);
            marks.dedup_by_key(|mark| mark.key);
            store(connection, row, &marks)?;
        }
        Ok(())
    }
}

/// The rows that meet `condition`, in which `?2` is the bucket of the filter's `since`.
fn rows(
    connection: &Connection,
    filter: Filter,
    condition: &str,
    most: i64,
) -> Result<Vec<Row>, Fault> {
    let sql = format!(
        "SELECT bucket, stream, ?2 FROM marks WHERE {condition} AND (1 << stream) & ?1 ORDER BY bucket LIMIT ?3"
    );
    let mut select = connection.prepare_cached(&sql)?;
    let values = (filter.streams, filter.since.nanos() >> BUCKET_BITS, most);
    Ok(select
        .query_map(values, |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect::<Result<_, _>>()?)
}

const MAY_BE_DUE: &str = "queued > 0 AND (bucket >= ?2 OR requeued > 0)";
const NO_LIMIT: i64 = -1;

/// The oldest marks that are due.
pub(super) fn due(
    connection: &Connection,
    filter: Filter,
    limit: usize,
) -> Result<Vec<(Stream, Mark)>, Fault> {
    // Each row has one that is due, but for those at `since`; and a bucket is never cut short.
    let rows = rows(
        connection,
        filter,
        MAY_BE_DUE,
        (limit + 2 * Stream::all().count()) as i64,
    )?;
    let mut due = Vec::new();
    for bucket in rows.chunk_by(|a, b| a.0 == b.0) {
        for &row in bucket {
            due.extend(
                load(connection, row)?
                    .into_iter()
                    .filter(|mark| filter.is_due(mark))
                    .map(|mark| (row.1, mark)),
            );
        }
        if due.len() >= limit {
            break;
        }
    }
    due.sort_by_key(|(stream, mark)| (mark.key, *stream));
    due.truncate(limit);
    Ok(due)
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub due: u64,
    pub waiting: u64,
    pub refused: u64,
}

pub(super) fn count(connection: &Connection, filter: Filter) -> Result<Counts, Fault> {
    let mut due = 0;
    for row in rows(connection, filter, MAY_BE_DUE, NO_LIMIT)? {
        due += load(connection, row)?
            .iter()
            .filter(|mark| filter.is_due(mark))
            .count() as u64;
    }
    let sum = |column: &str| {
        let sql = format!(
            "SELECT ifnull(sum({column}), 0) FROM marks WHERE {column} > 0 AND (1 << stream) & ?"
        );
        connection
            .prepare_cached(&sql)?
            .query_row([filter.streams], |row| row.get(0))
    };
    Ok(Counts {
        due,
        waiting: sum("waiting")?,
        refused: sum("refused")?,
    })
}

/// Gives the state `to` to each mark that `applies`, in the rows that meet `condition`. Returns how many.
pub(super) fn reset(
    connection: &Connection,
    filter: Filter,
    condition: &str,
    applies: impl Fn(&Mark) -> bool,
    to: State,
) -> Result<u64, Fault> {
    let mut changed = 0;
    for row in rows(connection, filter, condition, NO_LIMIT)? {
        let mut marks = load(connection, row)?;
        for mark in marks.iter_mut().filter(|mark| applies(mark)) {
            mark.state = to;
            changed += 1;
        }
        store(connection, row, &marks)?;
    }
    Ok(changed)
}
