//! Log records or spans, oldest first. Each is sealed before it can leave, and stays queued until
//! it is settled.

use std::time::Duration;

use super::Purpose;
use super::feed::{Batch, Body, Fate, Feed, Outlet};
use super::late::{self, LatePrices, Unpaid};
use super::taking::{Outgoing, Taken, Taker};
use crate::encode::Encoder;
use crate::model::{EventName, Millis, Signal, Stream};
use crate::store::{Fault, Lane, Reason, StoreError, Survives, Tx};
use crate::transport::{Arrival, Size};

/// `resend` queues from another process, which cannot wake us.
const LOOK_AGAIN: Duration = Duration::from_secs(5);
const LEAST_TAKEN: usize = 200;

pub struct RecordFeed {
    outlet: Outlet,
    signal: Signal,
    /// Whether a log record carries its span's ids.
    links: bool,
    late: LatePrices,
    /// Not for `resend`, which reads no wires and so cannot know that no older record is to come.
    makes_adjustments: bool,
    encoder: Encoder,
    open: Taken,
    /// What follows the open batch, if all of that is acknowledged.
    prepared: Option<(Taken, Body)>,
    /// Of the last request, as a guess at the next.
    last: Size,
    /// In nanoseconds: the earliest time that the next adjustment can have.
    clock: u64,
}

impl RecordFeed {
    pub fn new(outlet: Outlet, signal: Signal, has_traces: bool, purpose: Purpose) -> Self {
        Self {
            encoder: Encoder::new(outlet.packing.json),
            late: LatePrices::new(&outlet.gate.prices),
            makes_adjustments: purpose != Purpose::Resend,
            outlet,
            signal,
            links: has_traces,
            open: Taken::default(),
            prepared: None,
            last: Size::default(),
            clock: 0,
        }
    }

    /// The oldest that are ready from the position `from` on, as a request. Nothing is sealed yet.
    fn make(&mut self, from: u64, room: Size) -> Result<Option<(Taken, Body)>, StoreError> {
        // What is taken and then does not fit is decoded twice.
        let fitting = room.bytes / self.last.bytes.div_ceil(self.last.items.max(1)).max(1);
        let limit = room
            .items
            .min(fitting)
            .min(LEAST_TAKEN.max(self.last.items * 4))
            .max(1);
        let mut taken = self.outlet.store.lock().write(Survives::Kill, |tx| {
            tx.admit(self.outlet.queue, self.signal)?;
            if self.signal == Signal::Logs {
                self.late.review(tx, &self.outlet)?;
            }
            let mut taker = Taker::new(tx, &self.outlet, &self.late, self.links);
            loop {
                let taken = taker.take(from, limit)?;
                if !taken.items.is_empty() {
                    return Ok(taken);
                }
                if !taken.has_more {
                    if from > 0
                        || !late::queue_due(tx, &self.outlet, limit, self.makes_adjustments)?
                    {
                        return Ok(taken);
                    }
                    taker.is_adjusting = true;
                }
            }
        })?;
        if taken.items.is_empty() {
            return Ok(None);
        }
        self.date_adjustments(&mut taken);
        let events = std::mem::take(&mut taken.events);
        let records = taken
            .items
            .iter()
            .zip(&events)
            .map(|(item, stored)| item.record(stored));
        let request = self
            .encoder
            .records(self.signal, &taken.envelope, records, room.bytes);
        drop(events);
        taken.has_more |= request.items < taken.items.len();
        taken.items.truncate(request.items);
        let body = self.outlet.pack(request, taken.items.len())?;
        self.last = body.size;
        Ok(Some((taken, body)))
    }

    /// False if another process has changed its part of the queue, as `forget` does.
    fn is_queued(&self, taken: &Taken) -> Result<bool, StoreError> {
        let entries = Vec::from_iter(taken.items.iter().map(|item| item.entry));
        let from = entries.first().map_or(0, |entry| entry.position);
        let peek = |tx: &Tx<'_>| tx.peek(self.outlet.queue, from, entries.len());
        Ok(self.outlet.store.lock().write(Survives::Kill, peek)? == entries)
    }

    /// They are dated when they are made: backends drop or refuse what is as old as their calls.
    fn date_adjustments(&mut self, taken: &mut Taken) {
        for item in taken
            .items
            .iter_mut()
            .filter(|item| item.is_new_adjustment())
        {
            item.seal.time = Some(self.clock);
            self.clock += 2;
        }
    }

    /// Notes the calls among `items`, which the endpoint has acknowledged.
    fn note_calls<'a>(
        &self,
        tx: &Tx<'_>,
        items: impl Iterator<Item = &'a Outgoing>,
    ) -> Result<(), Fault> {
        let (mut calls, mut unpriced) = (0, Vec::new());
        for item in items.filter(|item| item.entry.stream == Stream::Log(EventName::ApiRequest)) {
            calls += u64::from(item.is_first || item.entry.reason != Reason::Repeated);
            if item.seal.price.cost.is_none() {
                unpriced.push(Unpaid {
                    call: item.entry,
                    has_price_now: item.has_price,
                });
            }
        }
        late::owe(tx, &self.outlet, &unpriced)?;
        tx.update_queue(self.outlet.queue, |state| state.calls += calls)
    }
}

impl Feed for RecordFeed {
    fn next(&mut self, room: Size, now: Millis) -> Result<Option<Batch>, StoreError> {
        // Odd, so that it is no event's key.
        self.clock = self.clock.max(now.nanos() + 1);
        self.open = Taken::default();
        let fits = |(_, body): &(Taken, Body)| {
            body.size.items <= room.items && body.size.bytes <= room.bytes
        };
        let made = match self.prepared.take().filter(fits) {
            Some((taken, _)) if !self.is_queued(&taken)? => self.make(0, room)?,
            None => self.make(0, room)?,
            prepared => prepared,
        };
        let Some((taken, body)) = made else {
            return Ok(None);
        };
        let first = taken.items.iter().filter(|item| item.is_first);
        let seals: Vec<_> = first
            .map(|item| (item.entry.position, item.seal.clone()))
            .collect();
        let Outlet {
            store,
            queue,
            endpoint,
            ..
        } = &self.outlet;
        // Any other seal would come out the same if it had to be made again.
        let survives = match taken.items.iter().any(Outgoing::is_new_adjustment) {
            true => Survives::PowerLoss,
            false => Survives::Kill,
        };
        store
            .lock()
            .write(survives, |tx| tx.seal(*queue, *endpoint, &seals))?;
        let batch = Batch {
            body,
            items: taken.items.len(),
            is_full: taken.has_more,
        };
        self.open = taken;
        Ok(Some(batch))
    }

    fn part(&mut self, items: &[usize]) -> Result<Body, StoreError> {
        self.prepared = None;
        let part = items.iter().map(|at| &self.open.items[*at]);
        let read = |tx: &Tx<'_>| tx.events(part.clone().map(|item| item.entry.key()));
        let events = self.outlet.store.lock().write(Survives::Kill, read)?;
        let records = part
            .zip(&events)
            .filter_map(|(item, stored)| Some(item.record(stored.as_ref()?)));
        let request = self
            .encoder
            .records(self.signal, &self.open.envelope, records, usize::MAX);
        self.outlet.pack(request, items.len())
    }

    fn prepare(&mut self, room: Size) {
        let from = self
            .open
            .items
            .last()
            .map_or(0, |item| item.entry.position + 1);
        // An error comes again when the batch is really needed.
        self.prepared = self.make(from, room).ok().flatten();
    }

    fn settle(&mut self, tx: &Tx<'_>, items: &[usize], fate: Fate, _: Millis) -> Result<(), Fault> {
        let prepared = self.prepared.take();
        let Outlet {
            queue, endpoint, ..
        } = self.outlet;
        let items = items.iter().map(|at| &self.open.items[*at]);
        let entries = || Vec::from_iter(items.clone().map(|item| item.entry));
        match fate {
            Fate::Acknowledged => {
                self.note_calls(tx, items.clone())?;
                tx.dequeue(queue, &entries(), None)?;
                self.prepared = prepared;
                Ok(())
            }
            Fate::Refused => tx.dequeue(queue, &entries(), Some(Lane::Refused)),
            Fate::Failed(Arrival::Possible) => Ok(()),
            // So settings that are corrected meanwhile apply to them.
            Fate::Failed(Arrival::Never) => {
                let first = items.filter(|item| item.is_first);
                tx.unseal(
                    queue,
                    endpoint,
                    &Vec::from_iter(first.map(|item| item.entry.position)),
                )
            }
        }
    }

    fn rest(&self, _: Millis) -> Duration {
        LOOK_AGAIN
    }
}
