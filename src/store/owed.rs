//! Costs that are owed to an endpoint. A queue's lanes have those of its present one, and those of
//! each earlier one are shelved until it comes back.

use strum::IntoEnumIterator;

use super::blocks::{Kind, List};
use super::{Entry, Fault, Lane, QueueId, Reason, Tx};
use crate::model::{EndpointId, Fingerprint, Stream};

impl<'c> Tx<'c> {
    /// These costs, which are in order, have a price now.
    pub fn wake_unpriced(&self, queue: QueueId, entries: &[Entry]) -> Result<(), Fault> {
        if entries.is_empty() {
            return Ok(());
        }
        let selection = self.queue_state(queue)?.selection;
        let lane_of = |entry: &Entry| match entry.stream {
            _ if entry.is_unwanted(&selection) => Lane::LeftOut,
            Stream::Adjustment => Lane::Due,
            _ => Lane::Queued,
        };
        for lane in Lane::iter() {
            let own = entries.iter().filter(|entry| lane_of(entry) == lane);
            self.move_entries(queue, Lane::Unpriced, lane, &Vec::from_iter(own.copied()))?;
        }
        Ok(())
    }

    /// The queue goes on to another endpoint.
    pub fn change_creditor(
        &self,
        queue: QueueId,
        old: EndpointId,
        new: EndpointId,
    ) -> Result<(), Fault> {
        let shelve = |mut entries: Vec<Entry>| {
            entries.retain(|entry| entry.reason != Reason::Repeated);
            self.shelf(queue, old).insert(&entries)
        };
        for lane in Lane::iter() {
            self.lane(queue, lane)
                .extract(|entry: &Entry| entry.stream.is_late(), shelve)?;
        }
        let restore = |entries: Vec<Entry>| self.add_to_lane(queue, Lane::Unpriced, &entries);
        self.shelf(queue, new).extract(|_| true, restore)?;
        self.update_queue(queue, |state| {
            let earlier = &mut state.earlier_calls;
            earlier.push((old, state.calls));
            let known = earlier.iter().position(|(endpoint, _)| *endpoint == new);
            state.calls = known.map_or(0, |at| earlier.remove(at).1);
            state.reviewed_prices = None;
        })
    }

    fn shelf(&self, queue: QueueId, endpoint: EndpointId) -> List<'_, 'c> {
        List {
            tx: self,
            id: Fingerprint(queue.0).and("owed").and_number(endpoint.0),
            kind: Kind::Entries,
        }
    }
}
