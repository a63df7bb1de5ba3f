//! Hands out log records and spans to be sent, oldest first, and notes what became of them.

use std::sync::Arc;

use foldhash::HashMap;
use rusqlite::Connection;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::column::{Packed, unpack};
use super::events::{Events, Stored};
use super::marks::{self, Changes, Filter, Mark, Seal, State};
use super::traces::{self, Standing};
use super::{Fault, Journal, JournalError, Key, Place, Stream, Survives};
use crate::event::{Event, Origin, Uid};
use crate::read::Exclusions;
use crate::signal::{Selection, Signal};

/// How records that have never been sent are to be made.
#[derive(Clone, Copy, Debug)]
pub struct Sealing {
    pub envelope: u32,
    /// Whether log records carry their span's ids.
    pub link: bool,
}

#[derive(Debug)]
pub struct Outgoing {
    pub stream: Stream,
    pub envelope: u32,
    /// Where the event's turn is. For a log record, absent if that was unknown when it was first sent.
    pub place: Option<Place>,
    stored: Arc<Stored>,
    /// As it was before this attempt.
    mark: Mark,
    seal: Seal,
}

impl Outgoing {
    pub fn key(&self) -> Key {
        self.mark.key
    }

    pub fn origin(&self) -> &Origin {
        &self.stored.source.origin
    }

    pub fn event(&self) -> &Event {
        &self.stored.event
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Acknowledged,
    Refused,
    MayHaveArrived,
    NeverArrived,
}

impl Journal {
    /// Stores what surrounds each record, so that a resend can be made with the same.
    pub fn register_envelope(&mut self, envelope: &impl Serialize) -> Result<u32, JournalError> {
        self.write(Survives::PowerLoss, |connection| {
            let body = Packed(envelope).bytes()?;
            let sql = "INSERT INTO envelopes (body) SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM envelopes WHERE body = ?1)";
            connection.execute(sql, [&body])?;
            Ok(connection.query_row("SELECT id FROM envelopes WHERE body = ?", [&body], |row| row.get(0))?)
        })
    }

    pub fn envelope<T: DeserializeOwned>(&self, id: u32) -> Result<T, JournalError> {
        self.read(|connection| {
            Ok(connection.query_row("SELECT body FROM envelopes WHERE id = ?", [id], unpack)?)
        })
    }

    /// Up to `limit` of the oldest that are ready; empty only if none is. They stay queued until
    /// [`Journal::settle`], and are sealed before they can leave.
    pub fn take(
        &mut self,
        signal: Signal,
        selection: &Selection,
        exclusions: &Exclusions,
        sealing: Sealing,
        limit: usize,
    ) -> Result<Vec<Outgoing>, JournalError> {
        let filter = Filter::new(signal, selection);
        self.write(Survives::Kill, |connection| {
            let mut events = Events::new(connection)?;
            let mut places = Places {
                connection,
                settled: HashMap::default(),
            };
            let mut ready = Vec::<Outgoing>::new();
            while ready.is_empty() {
                let due = marks::due(connection, filter, limit)?;
                if due.is_empty() {
                    break;
                }
                let mut changes = Changes::default();
                let stored = events.get_all(due.iter().map(|(_, mark)| mark.key))?;
                for ((stream, mark), stored) in due.into_iter().zip(stored) {
                    if exclusions.covers(&stored.source.origin) {
                        changes.put(
                            stream,
                            Mark {
                                state: State::Done,
                                ..mark
                            },
                        );
                        continue;
                    }
                    let link = mark.seal.map_or(sealing.link, |seal| seal.linked);
                    let place = match places.of(&stored.event, stream, link)? {
                        Standing::Placed(place) => Some(place),
                        Standing::Unsettled if stream == Stream::Spans => {
                            changes.put(
                                stream,
                                Mark {
                                    state: State::Waiting,
                                    ..mark
                                },
                            );
                            continue;
                        }
                        Standing::Unsettled | Standing::Unknown => None,
                    };
                    let seal = mark.seal.unwrap_or(Seal {
                        envelope: sealing.envelope,
                        linked: place.is_some(),
                    });
                    if mark.seal.is_none() {
                        changes.put(
                            stream,
                            Mark {
                                seal: Some(seal),
                                ..mark
                            },
                        );
                    }
                    ready.push(Outgoing {
                        stream,
                        envelope: seal.envelope,
                        place,
                        stored,
                        mark,
                        seal,
                    });
                }
                changes.save(connection)?;
            }
            Ok(ready)
        })
    }

    pub fn settle<'a>(
        &mut self,
        items: impl IntoIterator<Item = (&'a Outgoing, Fate)>,
    ) -> Result<(), JournalError> {
        let mut changes = Changes::default();
        for (item, fate) in items {
            let state = match fate {
                Fate::Acknowledged => State::Done,
                Fate::Refused => State::Refused,
                // Unsealed again, so settings that are corrected meanwhile apply to it.
                Fate::NeverArrived if item.mark.seal.is_none() => {
                    changes.put(item.stream, item.mark);
                    continue;
                }
                Fate::NeverArrived | Fate::MayHaveArrived => continue,
            };
            changes.put(
                item.stream,
                Mark {
                    key: item.key(),
                    state,
                    seal: Some(item.seal),
                },
            );
        }
        self.write(Survives::Kill, |connection| changes.save(connection))
    }

    /// Queues again what was refused or, with `everything`, all from the selection's `since` on.
    /// Counters are never queued again. Returns how many records and spans it queued.
    pub fn requeue(
        &mut self,
        selection: &Selection,
        everything: bool,
    ) -> Result<u64, JournalError> {
        self.write(Survives::PowerLoss, |connection| {
            let requeue = |signal: &Signal| {
                let filter = Filter::new(*signal, selection);
                if everything {
                    marks::reset(
                        connection,
                        filter,
                        "bucket >= ?2",
                        |mark| filter.covers(mark),
                        State::Requeued,
                    )
                } else {
                    marks::reset(
                        connection,
                        filter,
                        "refused > 0",
                        |mark| mark.state == State::Refused,
                        State::Requeued,
                    )
                }
            };
            selection
                .signals
                .iter()
                .filter(|signal| **signal != Signal::Metrics)
                .map(requeue)
                .sum()
        })
    }
}

struct Places<'c> {
    connection: &'c Connection,
    settled: HashMap<Uid, Place>,
}

impl Places<'_> {
    fn of(&mut self, event: &Event, stream: Stream, link: bool) -> Result<Standing, Fault> {
        let is_span = stream == Stream::Spans;
        match &event.turn {
            _ if !is_span && !link => Ok(Standing::Unknown),
            None if event.is_span() => Ok(Standing::Placed(Place::root(event.uid()))),
            None => Ok(Standing::Unknown),
            // Its trace is its own, so a log record need not wait for it to end.
            Some(turn) if !is_span && !turn.delegated => Ok(Standing::Placed(Place::root(turn.id))),
            Some(turn) => {
                if let Some(place) = self.settled.get(&turn.id) {
                    return Ok(Standing::Placed(*place));
                }
                let standing = traces::standing(self.connection, turn.id)?;
                if let Standing::Placed(place) = standing {
                    self.settled.insert(turn.id, place);
                }
                Ok(standing)
            }
        }
    }
}
