//! Takes in what was read. One transaction moves cursors and stores their events, or does neither.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashMap;
use rusqlite::{Connection, OptionalExtension, Transaction};

use super::column::{Packed, unpack};
use super::events::Events;
use super::marks::{Changes, Mark, State, Stream};
use super::{Fault, Journal, JournalError, Survives, begin, traces};
use crate::event::{Birth, Detail, Event, Identity, Origin, Print};
use crate::read::{Chunk, Cursor};
use crate::resolve::Pending;
use crate::time::Millis;

pub(super) const UNPRICED: &str = "unpriced";

#[derive(Clone, Copy, Debug)]
pub struct KnownWire {
    pub home: Print,
    /// Of the file as it was when last read to its end.
    pub stamp: Option<Print>,
}

impl Journal {
    pub fn known_wires(&self) -> Result<HashMap<Print, KnownWire>, JournalError> {
        self.read(|connection| {
            let mut select = connection.prepare("SELECT wire, home, stamp FROM cursors")?;
            let rows = select.query_map([], |row| {
                Ok((
                    row.get(0)?,
                    KnownWire {
                        home: row.get(1)?,
                        stamp: row.get(2)?,
                    },
                ))
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    pub fn cursor(&self, wire: Print) -> Result<Option<Box<Cursor>>, JournalError> {
        let sql = "SELECT body FROM cursors WHERE wire = ?";
        self.read(|connection| {
            Ok(connection
                .prepare_cached(sql)?
                .query_row([wire], unpack)
                .optional()?)
        })
    }

    /// When the first held event is to be released.
    pub fn next_release(&self) -> Result<Option<Millis>, JournalError> {
        self.read(|connection| {
            Ok(connection
                .prepare_cached("SELECT min(due) FROM held")?
                .query_row([], |row| row.get(0))?)
        })
    }

    pub fn intake(&self, now: Millis) -> Result<Intake<'_>, JournalError> {
        let writer = Writer::begin(&self.connection, now)
            .map_err(|fault| JournalError::new(&self.dir, fault))?;
        Ok(Intake {
            writer,
            dir: &self.dir,
        })
    }
}

/// An open transaction. Dropping it undoes it.
pub struct Intake<'j> {
    writer: Writer<'j>,
    dir: &'j Path,
}

impl Intake<'_> {
    pub fn store(
        &mut self,
        home: &Path,
        wire: Print,
        origin: &Origin,
        chunk: &Chunk,
    ) -> Result<(), JournalError> {
        self.writer
            .store(home, wire, origin, chunk)
            .map_err(|fault| JournalError::new(self.dir, fault))
    }

    /// The wire is gone, so what it holds is due.
    pub fn forget(&mut self, wire: Print) -> Result<(), JournalError> {
        self.writer
            .forget(wire)
            .map_err(|fault| JournalError::new(self.dir, fault))
    }

    /// Freezes the held events that are due by `time`. Call it only when all wires are caught up.
    pub fn release(&mut self, time: Millis) -> Result<(), JournalError> {
        self.writer
            .release(time)
            .map_err(|fault| JournalError::new(self.dir, fault))
    }

    pub fn commit(self) -> Result<(), JournalError> {
        self.writer
            .commit()
            .map_err(|fault| JournalError::new(self.dir, fault))
    }

    pub fn home_id(home: &Path) -> Print {
        Print::of(home.as_os_str().as_encoded_bytes())
    }
}

#[derive(Clone, Copy)]
struct Claim {
    birth: Birth,
    owner: Print,
    origin: Print,
}

struct Writer<'c> {
    events: Events<'c>,
    transaction: Transaction<'c>,
    now: Millis,
    /// The `held` table.
    claims: HashMap<Print, Vec<Claim>>,
    marks: Changes,
    tallies: BTreeMap<&'static str, u64>,
}

impl<'c> Writer<'c> {
    fn begin(connection: &'c Connection, now: Millis) -> Result<Self, Fault> {
        let transaction = begin(connection, Survives::PowerLoss)?;
        let mut claims = HashMap::<_, Vec<_>>::default();
        let mut select =
            connection.prepare_cached("SELECT print, birth, owner, origin FROM held")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let claim = Claim {
                birth: Birth::new(row.get(1)?),
                owner: row.get(2)?,
                origin: row.get(3)?,
            };
            claims.entry(row.get(0)?).or_default().push(claim);
        }
        let events = Events::new(connection)?;
        Ok(Self {
            events,
            transaction,
            now,
            claims,
            marks: Changes::default(),
            tallies: BTreeMap::new(),
        })
    }

    fn execute(&self, sql: &str, values: impl rusqlite::Params) -> Result<(), Fault> {
        self.transaction.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    fn store(
        &mut self,
        home: &Path,
        wire: Print,
        origin: &Origin,
        chunk: &Chunk,
    ) -> Result<(), Fault> {
        let (home_id, owner) = (Intake::home_id(home), origin.owner());
        let origin_id = Packed(origin).print()?.and_number(home_id.0);
        self.execute(
            "INSERT OR IGNORE INTO homes VALUES (?, ?, ?)",
            (home_id, home.to_string_lossy(), self.now),
        )?;
        self.execute(
            "INSERT OR IGNORE INTO origins VALUES (?, ?, ?)",
            (origin_id, home_id, Packed(origin)),
        )?;
        if chunk.restarted {
            // Whatever the new file still holds is given its wait back below.
            self.execute("UPDATE held SET due = 0 WHERE owner = ?", [owner])?;
        }
        for event in chunk
            .events
            .iter()
            .chain(chunk.pending.iter().map(|pending| &pending.event))
        {
            traces::note_delegations(&self.transaction, origin, event)?;
        }
        for event in &chunk.events {
            match self.claim_on(event.identity) {
                None => self.freeze(origin_id, event)?,
                Some(claim) if claim.owner == owner || event.is_finished_call() => {
                    self.fulfil(claim, event)?
                }
                // A fork's copy of what its source still holds.
                Some(_) => {}
            }
        }
        for pending in &chunk.pending {
            self.hold(
                Claim {
                    birth: pending.event.identity.birth,
                    owner,
                    origin: origin_id,
                },
                pending,
            )?;
        }
        let cursor = &chunk.cursor;
        let stamp = chunk.at_end.then(|| cursor.position.stamp.print());
        let values = (
            wire,
            home_id,
            owner,
            stamp,
            cursor.skipped_lines,
            cursor.resolver.unread_steps(),
            Packed(cursor),
        );
        self.execute(
            "INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?, ?, ?, ?)",
            values,
        )
    }

    fn claim_on(&self, identity: Identity) -> Option<Claim> {
        let mut claims = self.claims.get(&identity.print)?.iter().copied();
        claims.find(|claim| {
            identity.is_same(Identity {
                birth: claim.birth,
                ..identity
            })
        })
    }

    fn hold(&mut self, mine: Claim, Pending { event, since, wait }: &Pending) -> Result<(), Fault> {
        let print = event.identity.print;
        let claim = match self.claim_on(event.identity) {
            Some(claim) if claim.owner == mine.owner => claim,
            None if !self.events.contains(event)? => {
                self.claims.entry(print).or_default().push(mine);
                mine
            }
            _ => return Ok(()),
        };
        traces::note_turn(
            &self.transaction,
            &self.events.source(claim.origin)?.origin,
            event,
            true,
        )?;
        // A record from the future must not wait for the clock to reach it.
        let due = (*since).min(self.now) + *wait;
        let is_call = event.call().is_some();
        let values = (
            print,
            claim.birth.get(),
            claim.owner,
            claim.origin,
            due,
            is_call,
            Packed(event),
        );
        self.execute(
            "INSERT OR REPLACE INTO held VALUES (?, ?, ?, ?, ?, ?, ?)",
            values,
        )
    }

    fn fulfil(&mut self, claim: Claim, event: &Event) -> Result<(), Fault> {
        let print = event.identity.print;
        self.claims
            .entry(print)
            .or_default()
            .retain(|other| other.birth != claim.birth);
        self.execute(
            "DELETE FROM held WHERE print = ? AND birth = ?",
            (print, claim.birth.get()),
        )?;
        if claim.birth != event.identity.birth {
            traces::abandon_turn(
                &self.transaction,
                Identity {
                    print,
                    birth: claim.birth,
                }
                .uid(),
            )?;
        }
        self.freeze(claim.origin, event)
    }

    fn freeze(&mut self, origin: Print, event: &Event) -> Result<(), Fault> {
        let Some(key) = self.events.insert(origin, event)? else {
            return Ok(());
        };
        for stream in Stream::of(event) {
            self.marks.put(
                stream,
                Mark {
                    key,
                    state: State::Queued,
                    seal: None,
                },
            );
        }
        match &event.detail {
            Detail::Call(call) => {
                *self.tallies.entry(call.model_source.into()).or_default() += 1;
                *self.tallies.entry(UNPRICED).or_default() += u64::from(call.cost.is_none());
            }
            Detail::Turn(_) => traces::note_turn(
                &self.transaction,
                &self.events.source(origin)?.origin,
                event,
                false,
            )?,
            _ => {}
        }
        Ok(())
    }

    fn forget(&mut self, wire: Print) -> Result<(), Fault> {
        // A session that was moved has a cursor at its new place, and goes on there.
        let sql =
            "UPDATE held SET due = 0 WHERE owner = (SELECT owner FROM cursors WHERE wire = ?1)
                   AND NOT EXISTS (SELECT 1 FROM cursors WHERE owner = held.owner AND wire != ?1)";
        self.execute(sql, [wire])?;
        self.execute("DELETE FROM cursors WHERE wire = ?", [wire])
    }

    fn release(&mut self, time: Millis) -> Result<(), Fault> {
        let sql = "SELECT body, birth, owner, origin FROM held WHERE due <= ? LIMIT 256";
        let read = |row: &rusqlite::Row<'_>| {
            Ok((
                unpack::<Event>(row)?,
                Claim {
                    birth: Birth::new(row.get(1)?),
                    owner: row.get(2)?,
                    origin: row.get(3)?,
                },
            ))
        };
        loop {
            let due: Vec<_> = self
                .transaction
                .prepare_cached(sql)?
                .query_map([time], read)?
                .collect::<Result<_, _>>()?;
            if due.is_empty() {
                return traces::place_turns(&self.transaction);
            }
            due.iter()
                .try_for_each(|(event, claim)| self.fulfil(*claim, event))?;
        }
    }

    fn commit(self) -> Result<(), Fault> {
        for (name, count) in &self.tallies {
            self.execute(
                "INSERT INTO tallies VALUES (?1, ?2) ON CONFLICT DO UPDATE SET count = count + ?2",
                (name, count),
            )?;
        }
        self.marks.save(&self.transaction)?;
        Ok(self.transaction.commit()?)
    }
}
