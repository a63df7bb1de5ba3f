//! Makes up for calls that an endpoint got without a price, once they have one.
//!
//! Each such call leaves a second entry in its queue's [`Lane::Unpriced`], in the transaction that
//! settles or counts it. From there the entry is queued like any other, so it goes exactly once.

use super::feed::Outlet;
use crate::model::Stream;
use crate::store::{Entry, Fault, Lane, Reason, Tx};

const AT_ONCE: usize = 4096;

/// Queues what has a price now, if the prices or the endpoint have changed.
pub fn review(tx: &Tx<'_>, outlet: &Outlet) -> Result<(), Fault> {
    let (queue, prices) = (outlet.queue, &outlet.gate.prices);
    let reviewed = Some(prices.fingerprint().and_number(outlet.endpoint.0));
    if tx.queue_state(queue)?.reviewed_prices == reviewed {
        return Ok(());
    }
    let mut from = 0;
    while let entries = tx.read_lane(queue, Lane::Unpriced, from, AT_ONCE)?
        && let Some(last) = entries.last()
    {
        from = last.position + 1;
        let calls = tx.events(entries.iter().map(Entry::key))?;
        let priced = entries.iter().zip(calls).filter_map(|(entry, call)| {
            prices.cost(&call?.event)?;
            Some(*entry)
        });
        tx.wake_unpriced(queue, &Vec::from_iter(priced))?;
    }
    tx.update_queue(queue, |state| state.reviewed_prices = reviewed)
}

/// The endpoint has acknowledged these log records of calls, which had no cost. Each comes with
/// whether it has one by now.
pub fn owe(tx: &Tx<'_>, outlet: &Outlet, calls: &[(Entry, bool)]) -> Result<(), Fault> {
    let late = |call: &Entry| Entry::late(call.key(), Stream::Adjustment);
    let positions = Vec::from_iter(calls.iter().map(|(call, _)| late(call).position));
    let pending = tx.pending(outlet.queue, &positions)?;
    let seals = tx.seals(outlet.queue, outlet.endpoint, &positions)?;
    let (mut due, mut unpriced) = (Vec::new(), Vec::new());
    for (call, has_price) in calls {
        let mut entry = late(call);
        if pending.binary_search(&entry.position).is_ok() {
            continue;
        }
        // A call that is sent again is followed by its adjustment again.
        let seal = seals.binary_search_by_key(&entry.position, |(at, _)| *at);
        let is_repeat = seal.is_ok();
        if is_repeat {
            entry.reason = Reason::Repeated;
        }
        match is_repeat || *has_price {
            true => due.push(entry),
            false => unpriced.push(entry),
        }
    }
    tx.add_to_lane(outlet.queue, Lane::Queued, &due)?;
    tx.add_to_lane(outlet.queue, Lane::Unpriced, &unpriced)
}

/// The keys of the calls behind these entries' adjustments that this endpoint has without a cost.
/// An endpoint that took another's place may have them with one, or not at all.
pub fn owed_here(tx: &Tx<'_>, outlet: &Outlet, entries: &[Entry]) -> Result<Vec<u64>, Fault> {
    let adjustments = entries.iter().filter(|it| it.stream == Stream::Adjustment);
    let keys = Vec::from_iter(adjustments.map(Entry::key));
    let seals = tx.seals(outlet.queue, outlet.endpoint, &keys)?;
    let unpriced = seals.iter().filter(|(_, seal)| seal.price.cost.is_none());
    Ok(unpriced.map(|(key, _)| *key).collect())
}
