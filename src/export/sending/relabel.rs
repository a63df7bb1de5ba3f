//! Brings a destination's stored series in line with its settings, before the first round.

use super::counting::{Counting, allows_session, rule_shares};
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
        close_openings(tx, outlet, &state, now)?;
        let is_same_endpoint = state.counted_for == Some(outlet.endpoint);
        let exclusions = outlet.gate.exclusions.fingerprint();
        let (mut after, mut carried, mut labelled) = (None, Vec::new(), Labelled::new(tx));
        while let page = tx.unsettled_series(queue, after, AT_ONCE)?
            && let Some(last) = page.last()
        {
            after = Some(last.key.id());
            for before in page {
                let (mut series, mut key) = (before.clone(), before.key.under(self.labelling));
                series.envelope = series.envelope.filter(|_| is_same_endpoint);
                // Its exclusion may be gone, and the next round will tell.
                series.is_withheld &= state.counted_under == Some(exclusions);
                rule_shares(tx, outlet, &mut series, now)?;
                let is_erased = labelled.project(key.project)?.is_none();
                // Without a session, an erased project is all that tells of an exclusion.
                let may_be_excluded = is_erased
                    && series.key.project.is_some()
                    && series.key.session.is_none()
                    && !outlet.gate.exclusions.is_empty();
                key.project = key.project.filter(|_| !is_erased);
                if key != series.key && !may_be_excluded && allows_session(tx, outlet, &series.key)?
                {
                    let may_finish = series.envelope.is_some()
                        && self.allows(tx, &mut labelled, outlet, &series.key)?;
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
            state.counted_under = Some(exclusions);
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

/// Nothing says whose an opening value is, once it has no session label. So after a change of
/// endpoint or exclusions, a series whose endpoint has not seen that value starts from zero.
fn close_openings(
    tx: &Tx<'_>,
    outlet: &Outlet,
    state: &QueueState,
    now: Millis,
) -> Result<(), Fault> {
    let exclusions = &outlet.gate.exclusions;
    let has_moved = state.counted_for.is_some_and(|old| old != outlet.endpoint);
    let is_in_doubt = !exclusions.is_empty()
        && (has_moved || state.counted_under != Some(exclusions.fingerprint()));
    if !has_moved && !is_in_doubt {
        return Ok(());
    }
    each_series(tx, outlet, |before| {
        let mut series = before.clone();
        series.is_from_elsewhere |= has_moved && series.key.session.is_none();
        if is_in_doubt && series.has_anonymous_opening() {
            series.start_anew(now);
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
