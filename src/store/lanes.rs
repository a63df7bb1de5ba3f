//! What one destination has not yet got of one signal. An entry that is in no lane has been delivered.

use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::blocks::{Item, Kind, List};
use super::format::{self, Announced, stream_bit, streams_of};
use super::{Fault, Meta, QueueId, Tx};
use crate::model::{EventName, Fingerprint, Selection, Signal, Stream};

/// Bounds the memory that a long history takes on its way into a queue.
const ENTRIES_AT_ONCE: usize = 1 << 16;

/// The variants' names are part of a list's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
pub enum Lane {
    Queued,
    /// Spans whose turn has no place yet.
    Waiting,
    Refused,
    /// Not selected, or of an excluded session. It is looked at again when the settings change.
    LeftOut,
    /// The cost of a call that went without one. It is looked at again when the prices change.
    Unpriced,
    /// Adjustments that wait until nothing else is queued.
    Due,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    New,
    /// `resend` asked for it, so it goes whatever the selection is.
    Resent,
    /// Likewise, and it had been delivered.
    Repeated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The record's time in nanoseconds, which no other of its signal has.
    pub position: u64,
    pub stream: Stream,
    pub reason: Reason,
}

impl Entry {
    /// An event has two positions: its key, which is even, and the nanosecond before.
    pub(super) fn positions_of(key: u64) -> [u64; 2] {
        [key - 1, key]
    }

    pub(super) fn is_before_its_key(position: u64) -> bool {
        position % 2 == 1
    }

    /// `bits` are all the streams of its event. A decision that shows only in a tool's result goes
    /// a nanosecond before that.
    pub(super) fn new(key: u64, bits: u64, stream: Stream) -> Self {
        let has_result = bits & stream_bit(Stream::Log(EventName::ToolResult)) != 0;
        let is_second = has_result && stream == Stream::Log(EventName::ToolDecision);
        let [before, own] = Self::positions_of(key);
        Self {
            position: if is_second { before } else { own },
            stream,
            reason: Reason::New,
        }
    }

    /// The cost of the call at `key`, which has the nanosecond before it to itself.
    pub fn late(key: u64, stream: Stream) -> Self {
        let [before, _] = Self::positions_of(key);
        Self {
            position: before,
            stream,
            reason: Reason::New,
        }
    }

    /// Of its event.
    pub fn key(&self) -> u64 {
        self.position + u64::from(Self::is_before_its_key(self.position))
    }

    pub(super) fn is_unwanted(&self, selection: &Selection) -> bool {
        self.reason == Reason::New && !selection.has(self.stream)
    }

    pub(super) fn is_in(&self, selection: &Selection) -> bool {
        let is_in_time = self.stream.is_late() || self.position >= selection.since.nanos();
        selection.has(self.stream) && is_in_time
    }
}

impl Item for Entry {
    fn position(&self) -> u64 {
        self.position
    }

    fn encode(items: &[Self]) -> Vec<u8> {
        format::encode(&items.to_vec())
    }

    fn decode(bytes: &[u8]) -> Option<Vec<Self>> {
        format::decode(bytes)
    }
}

fn entries<'a>(
    arrivals: &'a [Announced],
    streams: &'a [(Stream, u64)],
) -> impl Iterator<Item = Entry> {
    arrivals.iter().flat_map(move |&(key, bits)| {
        let own = streams.iter().filter(move |(_, bit)| bits & bit != 0);
        own.map(move |&(stream, _)| Entry::new(key, bits, stream))
    })
}

fn positions(entries: &[Entry]) -> Vec<u64> {
    entries.iter().map(|entry| entry.position).collect()
}

impl<'c> Tx<'c> {
    pub(super) fn lane(&self, queue: QueueId, lane: Lane) -> List<'_, 'c> {
        List {
            tx: self,
            id: Fingerprint(queue.0).and(<&str>::from(lane)),
            kind: Kind::Entries,
        }
    }

    /// Takes in the events that were stored since the last time, and wakes the waiting spans if
    /// turns have been placed.
    pub fn admit(&self, queue: QueueId, signal: Signal) -> Result<(), Fault> {
        let state = self.queue_state(queue)?;
        let admitted = self.each_arrived(state.admitted, signal, |entries| {
            let (selected, others): (Vec<Entry>, _) = entries
                .iter()
                .partition(|entry| entry.is_in(&state.selection));
            self.lane(queue, Lane::Queued).insert(&selected)?;
            self.lane(queue, Lane::LeftOut).insert(&others)
        })?;
        let mut placements = state.placements;
        if signal == Signal::Traces {
            placements = self.get(Meta::PLACEMENTS)?.unwrap_or(0);
        }
        if placements != state.placements {
            self.move_all(queue, Lane::Waiting, Lane::Queued, |_| true)?;
        }
        if (admitted, placements) != (state.admitted, state.placements) {
            self.update_queue(queue, |state| {
                state.admitted = admitted;
                state.placements = placements;
            })?;
        }
        Ok(())
    }

    /// Sorts the lanes by new settings. What a `since` has once selected stays queued, however
    /// that moves; a kind of record that is no longer wanted does not.
    pub fn select(
        &self,
        queue: QueueId,
        selection: &Selection,
        exclusions: Fingerprint,
    ) -> Result<(), Fault> {
        let before = self.queue_state(queue)?;
        let is_wider = selection.since < before.selection.since
            || !selection.events.is_subset(&before.selection.events);
        if is_wider || exclusions != before.exclusions {
            self.move_all(queue, Lane::LeftOut, Lane::Queued, |entry| {
                entry.is_in(selection)
            })?;
        }
        if !before.selection.events.is_subset(&selection.events) {
            for lane in [Lane::Queued, Lane::Due] {
                self.move_all(queue, lane, Lane::LeftOut, |entry| {
                    entry.is_unwanted(selection)
                })?;
            }
        }
        self.update_queue(queue, |state| {
            state.selection = selection.clone();
            state.exclusions = exclusions;
        })
    }

    /// Gives the gate of every queue another look at what it has withheld.
    pub fn reconsider_left_out(&self) -> Result<(), Fault> {
        for (queue, ..) in self.queues()? {
            let selection = self.queue_state(queue)?.selection;
            self.move_all(queue, Lane::LeftOut, Lane::Queued, |entry| {
                entry.is_in(&selection)
            })?;
        }
        Ok(())
    }

    /// The oldest entries that are queued, from the position `from` on.
    pub fn peek(&self, queue: QueueId, from: u64, limit: usize) -> Result<Vec<Entry>, Fault> {
        let entries = self.lane(queue, Lane::Queued).read(from, limit)?;
        if self.refill_lanes(queue)? {
            self.peek(queue, from, limit)
        } else {
            Ok(entries)
        }
    }

    pub fn read_lane(
        &self,
        queue: QueueId,
        lane: Lane,
        from: u64,
        limit: usize,
    ) -> Result<Vec<Entry>, Fault> {
        self.lane(queue, lane).read(from, limit)
    }

    /// `entries` are in order, and in no other lane.
    pub fn add_to_lane(&self, queue: QueueId, lane: Lane, entries: &[Entry]) -> Result<(), Fault> {
        self.lane(queue, lane).insert(entries)
    }

    /// `entries` are in order.
    pub fn move_entries(
        &self,
        queue: QueueId,
        from: Lane,
        to: Lane,
        entries: &[Entry],
    ) -> Result<(), Fault> {
        self.lane(queue, from)
            .remove::<Entry>(&positions(entries))?;
        self.add_to_lane(queue, to, entries)
    }

    /// Those of the sorted positions `wanted` that are in some lane, in order.
    pub fn pending(&self, queue: QueueId, wanted: &[u64]) -> Result<Vec<u64>, Fault> {
        let mut found = Vec::new();
        for lane in Lane::iter() {
            found.extend(positions(&self.lane(queue, lane).find(wanted)?));
        }
        found.sort_unstable();
        Ok(found)
    }

    /// Takes `entries`, which are in order, out of the queue: into another lane, or for good.
    pub fn dequeue(
        &self,
        queue: QueueId,
        entries: &[Entry],
        to: Option<Lane>,
    ) -> Result<(), Fault> {
        self.lane(queue, Lane::Queued)
            .remove::<Entry>(&positions(entries))?;
        to.map_or(Ok(()), |lane| self.lane(queue, lane).insert(entries))
    }

    /// Queues again what was refused of these kinds. Returns how many.
    pub fn requeue_refused(&self, queue: QueueId, selection: &Selection) -> Result<u64, Fault> {
        let mut count = 0;
        let is_wanted = |entry: &Entry| selection.has(entry.stream);
        self.lane(queue, Lane::Refused)
            .extract(is_wanted, |mut entries| {
                count += entries.len() as u64;
                for entry in entries
                    .iter_mut()
                    .filter(|entry| entry.reason == Reason::New)
                {
                    entry.reason = Reason::Resent;
                }
                self.lane(queue, Lane::Queued).insert(&entries)
            })?;
        Ok(count)
    }

    /// Queues all that `selection` has, whether it was delivered or not. Returns how many.
    pub fn requeue_all(
        &self,
        queue: QueueId,
        signal: Signal,
        selection: &Selection,
    ) -> Result<u64, Fault> {
        self.admit(queue, signal)?;
        let mut count = 0;
        self.each_arrived(0, signal, |entries| {
            let selected = entries.iter().filter(|entry| entry.is_in(selection));
            let mut again: Vec<_> = selected
                .map(|entry| Entry {
                    reason: Reason::Repeated,
                    ..*entry
                })
                .collect();
            let positions = positions(&again);
            for lane in Lane::iter().map(|lane| self.lane(queue, lane)) {
                for pending in lane.find::<Entry>(&positions)? {
                    if let Ok(at) = positions.binary_search(&pending.position)
                        && pending.reason != Reason::Repeated
                    {
                        again[at].reason = Reason::Resent;
                    }
                }
                lane.remove::<Entry>(&positions)?;
            }
            count += again.len() as u64;
            self.lane(queue, Lane::Queued).insert(&again)
        })?;
        Ok(count)
    }

    /// How many entries are queued, with those that [`Tx::admit`] would queue.
    pub fn count_queued(&self, queue: QueueId, signal: Signal) -> Result<u64, Fault> {
        let (state, streams) = (self.queue_state(queue)?, streams_of(signal));
        let mut count =
            self.lane(queue, Lane::Queued).count()? + self.lane(queue, Lane::Due).count()?;
        self.arrivals(state.admitted, |_, arrivals| {
            let arrivals = arrivals.unwrap_or_default();
            count += entries(&arrivals, &streams)
                .filter(|entry| entry.is_in(&state.selection))
                .count() as u64;
            Ok(())
        })?;
        Ok(count)
    }

    fn move_all(
        &self,
        queue: QueueId,
        from: Lane,
        to: Lane,
        is_moved: impl Fn(&Entry) -> bool,
    ) -> Result<(), Fault> {
        self.lane(queue, from)
            .extract(is_moved, |entries| self.lane(queue, to).insert(&entries))
    }

    /// Hands `each` the entries of the arrivals after the row `after`, in sorted lots. Returns the last row.
    pub(super) fn each_arrived(
        &self,
        after: u64,
        signal: Signal,
        mut each: impl FnMut(&[Entry]) -> Result<(), Fault>,
    ) -> Result<u64, Fault> {
        let (streams, mut lot, mut last) = (streams_of(signal), Vec::new(), after);
        let mut flush = |lot: &mut Vec<Entry>| {
            lot.sort_by_key(|entry| entry.position);
            each(lot).map(|()| lot.clear())
        };
        self.arrivals(after, |row, arrivals| {
            last = row;
            let arrivals = arrivals.map_or_else(|| self.rebuild_arrivals(row), Ok)?;
            lot.extend(entries(&arrivals, &streams));
            if lot.len() >= ENTRIES_AT_ONCE {
                flush(&mut lot)
            } else {
                Ok(())
            }
        })?;
        flush(&mut lot).map(|()| last)
    }
}
