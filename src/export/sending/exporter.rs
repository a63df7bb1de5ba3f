//! Delivers one signal to one destination: takes a request from its feed, sends it, and settles it
//! by the reply.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::feed::{Body, Fate, Feed};
use super::notes::{Notes, Totals};
use crate::model::{Millis, Signal};
use crate::store::{QueueId, QueueState, SharedStore, StoreError, Survives};
use crate::transport::{Arrival, Limits, Narrowing, Pace, Reply, Transport};

const ASK_AGAIN: Duration = Duration::from_millis(100);

/// Asked before each request: whether the settings that made it are still those that the user wants.
pub type Permit = Arc<dyn Fn() -> bool + Send + Sync>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// All that is ready has been settled.
    Idle(Duration),
    Progressed,
    Failed {
        pause: Duration,
        needs_a_person: bool,
    },
}

pub struct Exporter {
    pub destination: String,
    pub signal: Signal,
    store: SharedStore,
    queue: QueueId,
    feed: Box<dyn Feed>,
    transport: Box<dyn Transport>,
    pace: Pace,
    narrowing: Narrowing,
    notes: Notes,
}

impl Exporter {
    pub(super) fn new(
        route: super::Route,
        store: SharedStore,
        queue: QueueId,
        state: &QueueState,
        feed: Box<dyn Feed>,
    ) -> Self {
        let size = |limit: Option<u64>| limit.and_then(|limit| limit.try_into().ok());
        let limits = Limits {
            items: size(state.most_items),
            bytes: size(state.most_bytes),
        };
        Self {
            notes: Notes::new(&route.destination.name, route.signal, state),
            pace: Pace::new(limits, route.transport.time_limit()),
            narrowing: Narrowing::default(),
            destination: route.destination.name,
            signal: route.signal,
            transport: route.transport,
            store,
            queue,
            feed,
        }
    }

    pub fn transport(&self) -> &dyn Transport {
        &*self.transport
    }

    pub fn totals(&self) -> &Totals {
        &self.notes.totals
    }

    /// Prepares for an exit: counters show their values without waiting for an interval.
    pub fn hurry(&mut self) {
        self.feed.hurry();
    }

    pub fn is_finished(&self) -> bool {
        self.feed.is_finished()
    }

    /// Sends at most one request.
    pub fn step(&mut self, now: Millis, permit: &dyn Fn() -> bool) -> Result<Step, StoreError> {
        self.try_step(now, permit)
            .inspect_err(|_| _ = self.narrowing.abandon())
    }

    fn try_step(&mut self, now: Millis, permit: &dyn Fn() -> bool) -> Result<Step, StoreError> {
        let room = self.pace.room(self.transport.packing().most_bytes);
        let is_first_try = self.narrowing.part().is_none();
        let (Body { bytes, size }, is_full) = match self.narrowing.part() {
            Some(part) => (self.feed.part(part)?, false),
            None => match self.feed.next(room, now)? {
                Some(batch) => {
                    self.narrowing.begin(batch.items);
                    (batch.body, batch.is_full)
                }
                None => return Ok(Step::Idle(self.feed.rest(now))),
            },
        };
        // An endpoint may have stored a part of what it refused.
        let failed = |arrival| {
            Fate::Failed(if is_first_try {
                arrival
            } else {
                Arrival::Possible
            })
        };
        self.store.lock().check_in_place()?;
        if !permit() {
            let items = self.narrowing.abandon();
            self.store.lock().write(Survives::Kill, |tx| {
                self.feed.settle(tx, &items, failed(Arrival::Never), now)
            })?;
            return Ok(Step::Failed {
                pause: ASK_AGAIN,
                needs_a_person: true,
            });
        }

        let began = Instant::now();
        let next_room = self.pace.room_after(size, room.bytes);
        let reply = self.transport.send(bytes, &mut || {
            if is_full {
                self.feed.prepare(next_room);
            }
        });
        let elapsed = began.elapsed();
        let pause = self.pace.after(&reply, size, is_full, elapsed);
        let settled = match reply {
            Reply::Accepted { .. } => Some((self.narrowing.accepted(size), Fate::Acknowledged)),
            Reply::TooLarge(_) => self
                .narrowing
                .refused(true)
                .map(|items| (items, Fate::Refused)),
            Reply::Refused(_) => self
                .narrowing
                .refused(false)
                .map(|items| (items, Fate::Refused)),
            Reply::Unavailable { arrival, .. } | Reply::Blocked { arrival, .. } => {
                Some((self.narrowing.abandon(), failed(arrival)))
            }
        };
        tracing::debug!(
            "{}: {} items, {} bytes, {reply:?} in {elapsed:?}",
            self.notes.name,
            size.items,
            size.bytes
        );
        if let Some((items, fate)) = settled {
            self.settle(&items, fate, &reply, now)?;
        }
        Ok(match reply {
            Reply::Unavailable { .. } => Step::Failed {
                pause,
                needs_a_person: false,
            },
            Reply::Blocked { .. } => Step::Failed {
                pause,
                needs_a_person: true,
            },
            Reply::Accepted { .. } | Reply::TooLarge(_) | Reply::Refused(_) => Step::Progressed,
        })
    }

    fn settle(
        &mut self,
        items: &[usize],
        fate: Fate,
        reply: &Reply,
        now: Millis,
    ) -> Result<(), StoreError> {
        if let Some(limits) = self.narrowing.limits_found() {
            self.pace.learn(limits);
        }
        let (news, limits) = (
            self.notes.note(reply, items.len() as u64, now),
            self.pace.limits(),
        );
        self.store.lock().write(Survives::Kill, |tx| {
            self.feed.settle(tx, items, fate, now)?;
            tx.update_queue(self.queue, |state| {
                news.apply_to(state);
                state.most_items = limits.items.map(|items| items as u64);
                state.most_bytes = limits.bytes.map(|bytes| bytes as u64);
            })
        })
    }
}
