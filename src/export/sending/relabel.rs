//! Brings a destination's stored series in line with its settings, before the first round.

use super::counting::{Counting, allows_sessions, rule_shares};
use super::feed::Outlet;
use crate::counters::{Phase, Series, Temporality};
use crate::model::{Fingerprint, Millis};
use crate::store::{Fault, Labelled, QueueState, Tx};

const AT_ONCE: usize = 4096;

impl Counting {
    /// Hands what each series of other settings has not shown to the one that takes its place.
    pub fn relabel(&self, tx: &Tx<'_>, outlet: &Outlet, now: Millis) -> Result<(), Fault> {
        let (queue, state) = (outlet.queue, tx.queue_state(outlet.queue)?);
        if state.has_unlabelled_series {
            self.adopt(tx, outlet)?;
        }
        let excluded = excluded_sessions(tx, outlet)?;
        drop_anonymous(tx, outlet, &state, excluded, now)?;
        let is_same_endpoint = state.counted_for == Some(outlet.endpoint);
        let (mut after, mut carried, mut labelled) = (None, Vec::new(), Labelled::new(tx));
        while let page = tx.unsettled_series(queue, after, AT_ONCE)?
            && let Some(last) = page.last()
        {
            after = Some(last.key.id());
            for mut before in page {
                rule_shares(tx, outlet, &mut before, now)?;
                let (mut series, mut key) = (before.clone(), before.key.under(self.labelling));
                series.envelope = series.envelope.filter(|_| is_same_endpoint);
                // Its exclusion may be gone, and the next round will tell.
                series.is_withheld &= state.counted_under == excluded;
                let is_erased = labelled.project(key.project)?.is_none();
                // Its project comes back if the exclusion goes, and then its last point can be repeated.
                let waits = is_erased
                    && key.project.is_some()
                    && excluded.is_some()
                    && series.acknowledged != series.shown;
                key.project = key.project.filter(|_| !is_erased);
                if key != series.key && !waits && allows_sessions(tx, outlet, &series)? {
                    let may_finish = series.envelope.is_some()
                        && self.allows(tx, &mut labelled, outlet, &series)?;
                    carried.push((key, series.retire(may_finish)));
                }
                if series != before {
                    tx.put_series(queue, &series)?;
                }
            }
        }
        for (key, sum) in carried {
            tx.add_to_series(queue, &key, &sum, now)?;
        }
        tx.update_queue(queue, |state| {
            state.counted_for = Some(outlet.endpoint);
            state.counted_under = excluded;
            state.has_unlabelled_series = false;
        })
    }

    /// Format 1's series go on under today's labels, as they would have in that format.
    fn adopt(&self, tx: &Tx<'_>, outlet: &Outlet) -> Result<(), Fault> {
        each_series(tx, outlet, |mut series| {
            if series.key.shared != Fingerprint::default() {
                return Ok(());
            }
            tx.drop_series(outlet.queue, series.key.id())?;
            series.key.shared = self.labelling.shared;
            series.key.temporality = self.labelling.temporality;
            if series.key.temporality == Temporality::Cumulative
                && matches!(series.phase, Phase::Offered(_))
            {
                series.phase = Phase::Woken;
            }
            tx.put_series(outlet.queue, &series)
        })
    }
}

/// A fingerprint of them, if there are any.
fn excluded_sessions(
    tx: &Tx<'_>,
    Outlet { gate, .. }: &Outlet,
) -> Result<Option<Fingerprint>, Fault> {
    let mut all: Option<Fingerprint> = None;
    if !gate.exclusions.is_empty() {
        for session in tx.session_keys()? {
            if !gate.allows(&tx.location(session)?) {
                all = Some(all.unwrap_or_default().and_number(session.0));
            }
        }
    }
    Ok(all)
}

/// Nothing says whose an opening value is, once it has no session label. So if sessions are
/// excluded, a series whose endpoint has not seen that value starts from zero.
fn drop_anonymous(
    tx: &Tx<'_>,
    outlet: &Outlet,
    state: &QueueState,
    excluded: Option<Fingerprint>,
    now: Millis,
) -> Result<(), Fault> {
    let has_moved = state.counted_for.is_some_and(|old| old != outlet.endpoint);
    let is_in_doubt = excluded.is_some() && (has_moved || state.counted_under != excluded);
    if !has_moved && !is_in_doubt {
        return Ok(());
    }
    each_series(tx, outlet, |before| {
        if before.key.session.is_some() {
            return Ok(());
        }
        let mut series = before.clone();
        series.is_from_elsewhere |= has_moved;
        if is_in_doubt {
            series.drop_anonymous();
            if series.has_anonymous_opening() {
                series.start_anew(now);
            }
        }
        match series == before {
            true => Ok(()),
            false => tx.put_series(outlet.queue, &series),
        }
    })
}

fn each_series(
    tx: &Tx<'_>,
    outlet: &Outlet,
    mut each: impl FnMut(Series) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut after = None;
    while let page = tx.all_series(outlet.queue, after, AT_ONCE)?
        && let Some(last) = page.last()
    {
        after = Some(last.key.id());
        page.into_iter().try_for_each(&mut each)?;
    }
    Ok(())
}
