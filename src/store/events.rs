//! The events, which never change. Their key is at once their order, their timestamp and the way
//! to their identity.
//!
//! A key is the event's time in nanoseconds, with the digits below a millisecond taken from its
//! identity. Keys are even and never a whole millisecond, which leaves the nanosecond before for a
//! second record.

use std::sync::Arc;

use foldhash::HashMap;
use rusqlite::{CachedStatement, OptionalExtension};

use super::column::body;
use super::format::{self, Announced, Identified, stream_bit};
use super::tallies::Tallies;
use super::{Fault, Source, Tx};
use crate::model::{AgentKey, Event, Identity, Millis, NANOS_PER_MILLI, Stream};

const ARRIVALS_A_ROW: usize = 4096;

#[derive(Debug)]
pub struct Journalled {
    pub source: Arc<Source>,
    pub event: Event,
}

/// Where an event may be stored, in the order to try. Another event has the first once in half a
/// million times that two share a millisecond.
fn keys(identity: Identity, time: Millis) -> impl Iterator<Item = u64> {
    const SLOTS: u64 = NANOS_PER_MILLI / 2 - 1;
    let first = identity.fingerprint.0 % SLOTS;
    (0..SLOTS).map(move |n| time.nanos() + 2 + 2 * ((first + n) % SLOTS))
}

/// Adds events. They are in no queue until [`EventWriter::finish`].
pub struct EventWriter<'c> {
    insert: CachedStatement<'c>,
    select: CachedStatement<'c>,
    buffer: Vec<u8>,
    arrivals: Vec<Announced>,
    tallies: Tallies,
}

impl<'c> EventWriter<'c> {
    pub fn new(tx: &Tx<'c>) -> Result<Self, Fault> {
        Ok(Self {
            insert: tx
                .connection
                .prepare_cached("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)")?,
            select: tx
                .connection
                .prepare_cached("SELECT body, agent FROM events WHERE key = ?")?,
            buffer: Vec::new(),
            arrivals: Vec::new(),
            tallies: Tallies::default(),
        })
    }

    /// Stores `event` for these of its streams, unless it is known. Then it returns whose it is.
    pub fn insert(
        &mut self,
        agent: AgentKey,
        event: &Event,
        streams: impl Iterator<Item = Stream>,
    ) -> Result<Option<AgentKey>, Fault> {
        for key in keys(event.identity, event.time) {
            if self.put(key, agent, event)? {
                self.announce(key, event, streams);
                return Ok(None);
            }
            if let Some((owner, true)) = self.occupant(key, event.identity)? {
                return Ok(Some(owner));
            }
        }
        Ok(Some(agent))
    }

    pub fn contains(&mut self, event: &Event) -> Result<bool, Fault> {
        for key in keys(event.identity, event.time) {
            match self.occupant(key, event.identity)? {
                Some((_, false)) => {}
                occupant => return Ok(occupant.is_some()),
            }
        }
        Ok(true)
    }

    /// Stores only what stops an event of this identity from being stored later.
    pub fn bar(&mut self, agent: AgentKey, identity: Identity, time: Millis) -> Result<(), Fault> {
        let tombstone = format::encode(&Identified { identity });
        for key in keys(identity, time) {
            let is_stored = self.insert.execute((key, agent, true, &tombstone))? == 1;
            if is_stored || matches!(self.occupant(key, identity)?, Some((_, true))) {
                break;
            }
        }
        Ok(())
    }

    /// False if `key` is taken.
    pub(super) fn put(&mut self, key: u64, agent: AgentKey, event: &Event) -> Result<bool, Fault> {
        format::encode_into(event, &mut self.buffer);
        Ok(self.insert.execute((key, agent, false, &self.buffer))? == 1)
    }

    pub(super) fn announce(
        &mut self,
        key: u64,
        event: &Event,
        streams: impl Iterator<Item = Stream>,
    ) {
        self.arrivals.push((key, streams.map(stream_bit).sum()));
        self.tallies.add(event, 1);
    }

    /// Whose the event at `key` is, and whether it has `identity`. A damaged one almost surely had.
    fn occupant(
        &mut self,
        key: u64,
        identity: Identity,
    ) -> Result<Option<(AgentKey, bool)>, Fault> {
        let read = |row: &rusqlite::Row<'_>| {
            let is_same =
                body::<Identified>(row, 0)?.is_none_or(|stored| stored.identity.is_same(identity));
            Ok((row.get(1)?, is_same))
        };
        Ok(self.select.query_row([key], read).optional()?)
    }

    pub fn count(&self) -> usize {
        self.arrivals.len()
    }

    pub fn finish(mut self, tx: &Tx<'_>) -> Result<(), Fault> {
        self.arrivals.sort_unstable();
        for row in self.arrivals.chunks(ARRIVALS_A_ROW) {
            let values = (
                row[0].0,
                row[row.len() - 1].0,
                format::encode(&row.to_vec()),
            );
            tx.execute(
                "INSERT INTO arrivals (first, last, body) VALUES (?, ?, ?)",
                values,
            )?;
        }
        self.tallies.save(tx)
    }
}

impl Tx<'_> {
    /// The event at each of `keys`, which are in order and may repeat. `None` for one that is
    /// forgotten, or that is damaged and now set aside.
    pub fn events(
        &self,
        keys: impl Iterator<Item = u64>,
    ) -> Result<Vec<Option<Arc<Journalled>>>, Fault> {
        /// Stepping to a near row is much quicker than seeking it.
        const NEAR: usize = 8;
        let sql = "SELECT key, agent, is_forgotten, body FROM events WHERE key >= ? ORDER BY key";
        let mut scan = self.connection.prepare_cached(sql)?;
        let mut sources = HashMap::<AgentKey, Option<Arc<Source>>>::default();
        let (mut keys, mut found, mut damaged) = (keys.peekable(), Vec::new(), Vec::new());
        while let Some(&first) = keys.peek() {
            let (mut rows, mut passed) = (scan.query([first])?, 0);
            while let Some(&key) = keys.peek().filter(|_| passed < NEAR) {
                let row = rows.next()?;
                let at = row.map(|row| row.get::<_, u64>(0)).transpose()?;
                if at.is_some_and(|at| at < key) {
                    passed += 1;
                    continue;
                }
                let row = row.filter(|_| at == Some(key));
                passed = if row.is_some() { 0 } else { NEAR };
                let is_forgotten = row.is_some_and(|row| row.get(2).unwrap_or(false));
                let stored = row
                    .map(|row| self.journalled(row, &mut sources))
                    .transpose()?
                    .flatten();
                if stored.is_none() && !is_forgotten {
                    damaged.push(key);
                }
                while keys.next_if_eq(&key).is_some() {
                    found.push(stored.clone());
                }
            }
        }
        damaged
            .into_iter()
            .try_for_each(|key| self.set_event_aside(key))?;
        Ok(found)
    }

    fn journalled(
        &self,
        row: &rusqlite::Row<'_>,
        sources: &mut HashMap<AgentKey, Option<Arc<Source>>>,
    ) -> Result<Option<Arc<Journalled>>, Fault> {
        let (Ok(agent), Some(event)) = (row.get(1), body(row, 3)?) else {
            return Ok(None);
        };
        let source = match sources.get(&agent) {
            Some(source) => source.clone(),
            None => sources
                .entry(agent)
                .or_insert(self.source(agent)?.map(Arc::new))
                .clone(),
        };
        Ok(source.map(|source| Arc::new(Journalled { source, event })))
    }

    /// Calls `each` with the arrivals of every row after the one numbered `after`, and that row's number.
    pub(super) fn arrivals(
        &self,
        after: u64,
        mut each: impl FnMut(u64, Option<Vec<Announced>>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let sql = "SELECT id, body FROM arrivals WHERE id > ? ORDER BY id";
        let mut select = self.connection.prepare_cached(sql)?;
        let mut rows = select.query([after])?;
        while let Some(row) = rows.next()? {
            each(row.get(0)?, body(row, 1)?)?;
        }
        Ok(())
    }
}
