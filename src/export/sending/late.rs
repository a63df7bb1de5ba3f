//! Makes up for calls that an endpoint got without a price, once they have one.
//!
//! Each such call leaves a second entry in its queue's [`Lane::Unpriced`], in the transaction that
//! settles or counts it. From there the entry is queued like any other, so it goes exactly once.
//! An adjustment is dated when it is made, so it waits in [`Lane::Due`] until no older record is
//! queued: Loki refuses what is far behind its newest.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::feed::Outlet;
use crate::counters::{Labelling, Sums};
use crate::ingest::tail::Cached;
use crate::kimi::Aliases;
use crate::model::{Fingerprint, HomeId, Price, Seal, Stream};
use crate::policy::Prices;
use crate::store::{Entry, Fault, Journalled, Lane, Reason, Tx};

const AT_ONCE: usize = 4096;

/// Today's prices, and today's providers for calls that were stored without one.
pub struct LatePrices {
    prices: Prices,
    files: BTreeMap<HomeId, Cached<Aliases>>,
    /// As of the last review.
    aliases: BTreeMap<HomeId, Arc<Aliases>>,
}

/// A call's log record that the endpoint has acknowledged, and that had no cost.
pub struct Unpaid {
    pub call: Entry,
    pub has_price_now: bool,
}

impl LatePrices {
    pub fn new(prices: &Prices) -> Self {
        Self {
            prices: prices.clone(),
            files: BTreeMap::new(),
            aliases: BTreeMap::new(),
        }
    }

    pub fn of(&self, stored: &Journalled) -> Price {
        let Some(call) = stored.event.call() else {
            return Price::default();
        };
        let mut served = call.served();
        if served.provider.is_none() {
            let aliases = self.aliases.get(&stored.source.home);
            served.provider =
                aliases.and_then(|aliases| aliases.provider(&call.alias, &call.model));
        }
        self.prices.of(&served, call.tokens, stored.event.time)
    }

    /// Queues what has a price now, if the prices or the aliases have changed.
    pub fn review(&mut self, tx: &Tx<'_>, outlet: &Outlet) -> Result<(), Fault> {
        let (queue, reviewed) = (outlet.queue, Some(self.read_aliases(tx)?));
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
                self.of(&*call?).cost?;
                Some(*entry)
            });
            tx.wake_unpriced(queue, &Vec::from_iter(priced))?;
        }
        tx.update_queue(queue, |state| state.reviewed_prices = reviewed)
    }

    /// Returns the fingerprint of all that [`Self::of`] now goes by.
    fn read_aliases(&mut self, tx: &Tx<'_>) -> Result<Fingerprint, Fault> {
        let mut all = self.prices.fingerprint();
        for (id, home) in tx.homes()? {
            let cached = self.files.entry(id).or_default();
            let aliases = cached.get(&[&Aliases::file(&home)], || Aliases::read(&home));
            all = all.and_number(id.0).and_number(aliases.fingerprint().0);
            self.aliases.insert(id, aliases);
        }
        Ok(all)
    }

    /// Adds to `sums` the cost of a call that is counted without it. If it has none yet, this
    /// returns the entry that is to wait for one.
    pub fn count(
        &self,
        key: u64,
        stored: &Journalled,
        labelling: Labelling,
        sums: &mut Sums,
    ) -> Option<Entry> {
        let Some(cost) = self.of(stored).cost else {
            return Some(Entry::late(key, Stream::LateCost));
        };
        sums.add_late(&stored.source.origin, &stored.event, cost, labelling);
        None
    }
}

pub fn owe(tx: &Tx<'_>, outlet: &Outlet, calls: &[Unpaid]) -> Result<(), Fault> {
    let late = |unpaid: &Unpaid| Entry::late(unpaid.call.key(), Stream::Adjustment);
    let positions = Vec::from_iter(calls.iter().map(|unpaid| late(unpaid).position));
    let pending = tx.pending(outlet.queue, &positions)?;
    let seals = tx.seals(outlet.queue, outlet.endpoint, &positions)?;
    let (mut due, mut unpriced) = (Vec::new(), Vec::new());
    for unpaid in calls {
        let mut entry = late(unpaid);
        if pending.binary_search(&entry.position).is_ok() {
            continue;
        }
        // A call that is sent again is followed by its adjustment again.
        let seal = seals.binary_search_by_key(&entry.position, |(at, _)| *at);
        let is_repeat = seal.is_ok();
        if is_repeat {
            entry.reason = Reason::Repeated;
        }
        match is_repeat || unpaid.has_price_now {
            true => due.push(entry),
            false => unpriced.push(entry),
        }
    }
    tx.wake_unpriced(outlet.queue, &due)?;
    tx.add_to_lane(outlet.queue, Lane::Unpriced, &unpriced)
}

/// Queues up to `limit` of the adjustments that are due: only repeats, unless `makes_new`. False if
/// there are none.
pub fn queue_due(
    tx: &Tx<'_>,
    outlet: &Outlet,
    limit: usize,
    makes_new: bool,
) -> Result<bool, Fault> {
    let mut from = 0;
    while let mut due = tx.read_lane(outlet.queue, Lane::Due, from, limit)?
        && let Some(last) = due.last()
    {
        from = last.position + 1;
        due.retain(|entry| makes_new || entry.reason == Reason::Repeated);
        if !due.is_empty() {
            return tx
                .move_entries(outlet.queue, Lane::Due, Lane::Queued, &due)
                .map(|()| true);
        }
    }
    Ok(false)
}

/// Judges the adjustments among some queued entries.
pub struct Adjustments {
    /// The keys of their calls that the endpoint has without a cost.
    owed: Vec<u64>,
    /// No other record is queued.
    is_their_turn: bool,
}

impl Adjustments {
    pub fn among(
        tx: &Tx<'_>,
        outlet: &Outlet,
        entries: &[Entry],
        is_their_turn: bool,
    ) -> Result<Self, Fault> {
        let adjustments = entries.iter().filter(|it| it.stream == Stream::Adjustment);
        let keys = Vec::from_iter(adjustments.map(Entry::key));
        let seals = tx.seals(outlet.queue, outlet.endpoint, &keys)?;
        let unpriced = seals.iter().filter(|(_, seal)| seal.price.cost.is_none());
        Ok(Self {
            owed: unpriced.map(|(key, _)| *key).collect(),
            is_their_turn,
        })
    }

    /// For one that has not left before: its seal, or else the lane that it waits in, if any.
    pub fn first(&self, entry: &Entry, seal: Seal, price: Price) -> Result<Seal, Option<Lane>> {
        if self.owed.binary_search(&entry.key()).is_err() {
            Err(None)
        } else if price.cost.is_none() {
            Err(Some(Lane::Unpriced))
        } else if !self.is_their_turn {
            Err(Some(Lane::Due))
        } else {
            Ok(Seal { price, ..seal })
        }
    }
}
