//! Queues again what has been refused or delivered.

use super::Route;
use super::matching::{assign_queues, find_queues};
use crate::store::{QueueId, Store, StoreError, Survives};

/// What was refused or, with `everything`, all that each destination selects. Returns how many
/// records and spans, or `None` if the bridge that owns `store` would not send them there.
pub fn requeue(
    store: &Store,
    routes: &[Route],
    everything: bool,
) -> Result<Option<u64>, StoreError> {
    store.write(Survives::PowerLoss, |tx| {
        for (route, queue) in routes.iter().zip(find_queues(tx, routes)?) {
            let state = queue.map(|queue| tx.queue_state(queue)).transpose()?;
            let is_served = state
                .is_some_and(|state| state.is_on && state.endpoint == Some(route.transport.id()));
            if !store.is_owned() && !is_served {
                return Ok(None);
            }
        }
        let again = |(route, queue): (&Route, QueueId)| match everything {
            true => tx.requeue_all(queue, route.signal, &route.destination.selection),
            false => tx.requeue_refused(queue, &route.destination.selection),
        };
        routes
            .iter()
            .zip(assign_queues(tx, routes)?)
            .map(again)
            .sum::<Result<_, _>>()
            .map(Some)
    })
}
