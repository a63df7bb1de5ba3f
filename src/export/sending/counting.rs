//! Keeps a destination's series up to date with the events that have come, and says which may leave.

use std::time::Duration;

use super::feed::Outlet;
use super::late::LatePrices;
use crate::counters::{Labelling, Ruling, Series, SeriesKey, Sums};
use crate::model::{Millis, SessionKey, Signal, Stream};
use crate::store::{Entry, Fault, Labelled, Lane, Tx};

const AT_ONCE: usize = 4096;

pub struct Counting {
    pub labelling: Labelling,
    pub late: LatePrices,
    /// What happened this long before we began to count is history.
    pub history_after: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counted {
    Nothing,
    All,
    /// Some was history, of a series that has been sent.
    AllButHistory,
}

impl Counting {
    /// Adds some queued events to the series and takes them from the queue.
    pub fn count_some(
        &mut self,
        tx: &Tx<'_>,
        outlet: &Outlet,
        now: Millis,
    ) -> Result<Counted, Fault> {
        let Outlet { queue, gate, .. } = outlet;
        tx.admit(*queue, Signal::Metrics)?;
        self.late.review(tx, outlet)?;
        let (state, entries) = (tx.queue_state(*queue)?, tx.peek(*queue, 0, AT_ONCE)?);
        let (mut sums, mut withheld) = (Sums::default(), Vec::new());
        let (mut calls, mut unpriced) = (0, Vec::new());
        for (entry, stored) in entries
            .iter()
            .zip(tx.events(entries.iter().map(Entry::key))?)
        {
            let Some(stored) = stored.filter(|stored| stored.event.time >= state.counted_before)
            else {
                continue;
            };
            let (source, event) = (&stored.source, &stored.event);
            if !gate.allows(&source.location) {
                withheld.push(*entry);
                continue;
            }
            let make_up =
                |sums: &mut Sums| self.late.count(entry.key(), &stored, self.labelling, sums);
            if entry.stream == Stream::LateCost {
                unpriced.extend(make_up(&mut sums));
                continue;
            }
            let cost = gate.prices.cost(event);
            // Not after now, or a clock that was set back would turn new calls into history.
            let began = source
                .home_seen
                .max(state.counting_since.unwrap_or(now))
                .min(now);
            let is_history = event.time + self.history_after < began;
            sums.add(&source.origin, event, cost, self.labelling, is_history);
            // History raises no counter, so neither does its price.
            if event.call().is_some() && !is_history {
                calls += 1;
                if cost.is_none() {
                    unpriced.extend(make_up(&mut sums));
                }
            }
        }
        let mut counted = if entries.is_empty() {
            Counted::Nothing
        } else {
            Counted::All
        };
        for (key, sum) in &sums.0 {
            if !tx.add_to_series(*queue, key, sum, now)? {
                counted = Counted::AllButHistory;
            }
        }
        tx.dequeue(*queue, &withheld, Some(Lane::LeftOut))?;
        tx.dequeue(*queue, &entries, None)?;
        tx.add_to_lane(*queue, Lane::Unpriced, &unpriced)?;
        tx.update_queue(*queue, |state| state.calls += calls)?;
        Ok(counted)
    }

    /// Whether `key` has today's labels.
    pub fn is_current(&self, key: &SeriesKey) -> bool {
        key.under(self.labelling) == *key
    }

    /// Whether a point of this series may leave.
    pub fn allows(
        &self,
        tx: &Tx<'_>,
        labelled: &mut Labelled<'_, '_>,
        outlet: &Outlet,
        series: &Series,
    ) -> Result<bool, Fault> {
        let key = &series.key;
        let has_project = labelled.project(key.project)?.is_some() == key.project.is_some();
        Ok(has_project && key.fits(self.labelling) && allows_sessions(tx, outlet, series)?)
    }
}

/// Applies today's exclusions to what a series without a session label has not shown, and stores it.
pub fn rule_shares(
    tx: &Tx<'_>,
    outlet: &Outlet,
    series: &mut Series,
    now: Millis,
) -> Result<(), Fault> {
    if outlet.gate.exclusions.is_empty() && series.shares.withheld.is_empty() {
        return Ok(());
    }
    let before = series.clone();
    for session in series.shares.sessions() {
        let ruling = match is_allowed(tx, outlet, session)? {
            true => Ruling::Count,
            false => Ruling::Withhold,
        };
        if let Some(repeat) = series.rule(session, ruling, now) {
            tx.put_series(outlet.queue, &repeat)?;
        }
    }
    match *series == before {
        true => Ok(()),
        false => tx.put_series(outlet.queue, series),
    }
}

/// Whether its own session is allowed, and each that has a part in its delta on offer.
pub fn allows_sessions(tx: &Tx<'_>, outlet: &Outlet, series: &Series) -> Result<bool, Fault> {
    let own = series.key.session.as_deref().map(SessionKey::of);
    for session in own.iter().chain(&series.shares.offered) {
        if !is_allowed(tx, outlet, *session)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn is_allowed(
    tx: &Tx<'_>,
    Outlet { gate, .. }: &Outlet,
    session: SessionKey,
) -> Result<bool, Fault> {
    Ok(gate.exclusions.is_empty() || gate.allows(&tx.location(session)?))
}
