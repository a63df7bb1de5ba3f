//! The frozen events. Their key is at once their order, their timestamp and the way to their identity.

use std::sync::Arc;

use foldhash::HashMap;
use rusqlite::{CachedStatement, Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use super::Fault;
use super::column::{Packed, unpack};
use crate::event::{Event, Origin, Print};
use crate::time::{Millis, NANOS_PER_MILLI};

/// An event's time in nanoseconds, with the digits below a millisecond taken from its identity.
/// Keys are even and never a whole millisecond, which leaves the nanosecond before for a second record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(u64);

impl Key {
    pub fn nanos(self) -> u64 {
        self.0
    }

    /// Where `event` may be stored, in the order to try. Another event has the first once in half a
    /// million times that two share a millisecond.
    fn slots(event: &Event) -> impl Iterator<Item = Self> {
        const SLOTS: u64 = NANOS_PER_MILLI / 2 - 1;
        let (base, first) = (event.time.nanos(), event.identity.print.0 % SLOTS);
        (0..SLOTS).map(move |n| Self(base + 2 + 2 * ((first + n) % SLOTS)))
    }
}

/// An event's origin, and when its home was first read.
#[derive(Debug)]
pub struct Source {
    pub origin: Origin,
    pub home_seen: Millis,
}

#[derive(Debug)]
pub struct Stored {
    pub key: Key,
    pub source: Arc<Source>,
    pub event: Event,
}

pub(super) struct Events<'c> {
    connection: &'c Connection,
    insert: CachedStatement<'c>,
    select: CachedStatement<'c>,
    sources: HashMap<Print, Arc<Source>>,
}

impl<'c> Events<'c> {
    pub fn new(connection: &'c Connection) -> Result<Self, Fault> {
        Ok(Self {
            connection,
            insert: connection.prepare_cached("INSERT OR IGNORE INTO events VALUES (?, ?, ?)")?,
            select: connection.prepare_cached("SELECT body FROM events WHERE key = ?")?,
            sources: HashMap::default(),
        })
    }

    /// `None` if the event is known already.
    pub fn insert(&mut self, origin: Print, event: &Event) -> Result<Option<Key>, Fault> {
        let body = Packed(event).bytes()?;
        for key in Key::slots(event) {
            if self.insert.execute((key.0, origin, &body))? == 1 {
                return Ok(Some(key));
            }
            if self
                .select
                .query_row([key.0], unpack::<Event>)?
                .identity
                .is_same(event.identity)
            {
                break;
            }
        }
        Ok(None)
    }

    pub fn contains(&mut self, event: &Event) -> Result<bool, Fault> {
        for key in Key::slots(event) {
            match self.select.query_row([key.0], unpack::<Event>).optional()? {
                Some(stored) if !stored.identity.is_same(event.identity) => {}
                stored => return Ok(stored.is_some()),
            }
        }
        Ok(true)
    }

    /// `keys` are in order, and may repeat. Stepping to a near row is much quicker than seeking it.
    pub fn get_all(&mut self, keys: impl Iterator<Item = Key>) -> Result<Vec<Arc<Stored>>, Fault> {
        const NEAR: usize = 8;
        let mut scan = self
            .connection
            .prepare_cached("SELECT body, origin, key FROM events WHERE key >= ? ORDER BY key")?;
        let (mut keys, mut found) = (keys.peekable(), Vec::new());
        while let Some(&first) = keys.peek() {
            let (mut rows, mut passed) = (scan.query([first.0])?, 0);
            while let Some(&key) = keys.peek().filter(|_| passed < NEAR) {
                let row = rows.next()?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
                if row.get::<_, u64>(2)? != key.0 {
                    passed += 1;
                    continue;
                }
                passed = 0;
                let stored = Arc::new(Stored {
                    key,
                    source: self.source(row.get(1)?)?,
                    event: unpack(row)?,
                });
                while keys.next_if_eq(&key).is_some() {
                    found.push(Arc::clone(&stored));
                }
            }
            if keys.peek() == Some(&first) {
                return Err(rusqlite::Error::QueryReturnedNoRows.into());
            }
        }
        Ok(found)
    }

    pub fn source(&mut self, id: Print) -> Result<Arc<Source>, Fault> {
        if let Some(source) = self.sources.get(&id) {
            return Ok(Arc::clone(source));
        }
        let sql = "SELECT body, first_seen FROM origins JOIN homes ON homes.id = home WHERE origins.id = ?";
        let read = |row: &rusqlite::Row<'_>| {
            Ok(Source {
                origin: unpack(row)?,
                home_seen: row.get(1)?,
            })
        };
        let source = Arc::new(self.connection.prepare_cached(sql)?.query_row([id], read)?);
        self.sources.insert(id, Arc::clone(&source));
        Ok(source)
    }
}
