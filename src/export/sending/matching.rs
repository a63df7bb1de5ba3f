//! Which queue each route goes on with. A queue is the record of what one endpoint has got, so it
//! stays with that endpoint under any name. Only a destination whose endpoint changes takes it along.

use super::Route;
use crate::export::Destination;
use crate::model::Signal;
use crate::store::{Fault, QueueId, Tx};

/// `None` for a route that has no queue yet.
pub fn find_queues(tx: &Tx<'_>, routes: &[Route]) -> Result<Vec<Option<QueueId>>, Fault> {
    let mut stored = Vec::new();
    for (queue, name, signal) in tx.queues()? {
        stored.push((queue, name, signal, tx.queue_state(queue)?));
    }
    // Of two with one name, the one that was last in use.
    stored.sort_by_key(|(.., state)| std::cmp::Reverse((state.is_on, state.last_success)));
    let by_endpoint = |route: &Route| {
        let mut same = stored.iter().filter(|(_, _, signal, state)| {
            (*signal, state.endpoint) == (route.signal, Some(route.transport.id()))
        });
        same.next().map(|(queue, ..)| *queue)
    };
    let claimed: Vec<_> = routes.iter().map(by_endpoint).collect();
    let by_name = |route: &Route| {
        let name = Some(&route.destination.name).filter(|name| *name != Destination::GUEST)?;
        let same = stored
            .iter()
            .filter(|(_, known, signal, _)| (known, *signal) == (name, route.signal));
        same.map(|(queue, ..)| *queue)
            .find(|queue| !claimed.contains(&Some(*queue)))
    };
    Ok(routes
        .iter()
        .zip(&claimed)
        .map(|(route, queue)| queue.or_else(|| by_name(route)))
        .collect())
}

/// Gives each route its queue, under its name and endpoint of today.
pub fn assign_queues(tx: &Tx<'_>, routes: &[Route]) -> Result<Vec<QueueId>, Fault> {
    let assign = |(route, queue): (&Route, Option<QueueId>)| {
        let name = &route.destination.name;
        let queue = queue.map_or_else(|| tx.add_queue(name, route.signal), Ok)?;
        tx.rename_queue(queue, name)?;
        note_endpoint(tx, queue, route).map(|()| queue)
    };
    routes
        .iter()
        .zip(find_queues(tx, routes)?)
        .map(assign)
        .collect()
}

fn note_endpoint(tx: &Tx<'_>, queue: QueueId, route: &Route) -> Result<(), Fault> {
    let new = route.transport.id();
    if let Some(old) = tx.queue_state(queue)?.endpoint.filter(|old| *old != new) {
        tx.change_creditor(queue, old, new)?;
    }
    tx.update_queue(queue, |state| {
        let before = state.endpoint.replace(new);
        state.endpoint_shown = Some(route.transport.to_string());
        if before != state.endpoint {
            (state.most_items, state.most_bytes) = (None, None);
            if before.is_some() && state.last_success.is_some() && route.signal != Signal::Metrics {
                let (signal, name) = (route.signal, &route.destination.name);
                tracing::warn!("the endpoint has changed for {signal}; `kimi-otel resend --to {name} --since DATE` gives it what the old one got");
            }
        }
    })
}
