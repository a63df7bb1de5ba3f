//! The points of some series, as one request offers them, and what its fate makes of those series.

use std::sync::Arc;
use std::time::Duration;

use super::counting::{Counting, rule_shares};
use super::feed::{Fate, Outlet};
use crate::counters::{Phase, Point, Round, Series, Sweep};
use crate::model::{Envelope, Fingerprint, Millis, Project};
use crate::store::{Fault, Labelled, Tx};
use crate::transport::Arrival;

/// Bounds the memory of a page.
const MOST_SERIES: usize = 2048;

pub struct Offer {
    before: Series,
    pub series: Series,
    pub point: Point,
    pub project: Option<Arc<Project>>,
}

/// What goes into one request.
#[derive(Default)]
pub struct Page {
    pub envelope: Arc<Envelope>,
    pub offers: Vec<Offer>,
    /// The last series that was looked at; `None` if there was none.
    pub reached: Option<Fingerprint>,
    pub has_more: bool,
    /// The time that the witness is to be told.
    pub witnessed: Option<Millis>,
}

pub struct Pager<'a> {
    pub outlet: &'a Outlet,
    pub counting: &'a Counting,
    pub round: Round,
}

impl Pager<'_> {
    /// Offers the points of the series after `after`, and stores those series before they can leave.
    pub fn page(
        &self,
        tx: &Tx<'_>,
        sweep: Sweep,
        after: Option<Fingerprint>,
        most_points: usize,
        time: Millis,
    ) -> Result<Page, Fault> {
        let Outlet { queue, gate, .. } = self.outlet;
        let limit = most_points.min(MOST_SERIES);
        let all = tx.unsettled_series(*queue, after, limit)?;
        let mut page = Page {
            has_more: all.len() == limit,
            ..Page::default()
        };
        let (mut labelled, mut points, mut is_changed, mut has_risen) =
            (Labelled::new(tx), 0, false, false);
        for mut before in all {
            rule_shares(tx, self.outlet, &mut before, time)?;
            let mut series = before.clone();
            let is_current = self.counting.is_current(&series.key);
            if !is_current {
                series.stop_repeating();
            }
            // A delta that may have arrived is repeated unchanged.
            let keeps_envelope = !is_current || matches!(series.phase, Phase::Offered(_));
            let envelope = series
                .envelope
                .filter(|_| keeps_envelope)
                .unwrap_or(gate.envelope);
            let point = if self
                .counting
                .allows(tx, &mut labelled, self.outlet, &series)?
            {
                series.is_withheld = false;
                series.offer(self.round, sweep, time)
            } else {
                series.withhold();
                None
            };
            if point.is_some() {
                series.envelope = Some(envelope);
                points += series.key.measure.points();
                match page.offers.first() {
                    None => {
                        page.envelope = labelled
                            .envelope(series.envelope)?
                            .unwrap_or_else(|| self.outlet.envelope.clone().into())
                    }
                    Some(first)
                        if first.series.envelope == series.envelope && points <= most_points => {}
                    Some(_) => {
                        page.has_more = true;
                        break;
                    }
                }
            }
            page.reached = Some(series.key.id());
            if series != before {
                tx.put_series(*queue, &series)?;
                is_changed = true;
                has_risen |= series.shown != before.shown || !before.was_sent;
            }
            if let Some(point) = point {
                let project = labelled.project(series.key.project)?;
                page.offers.push(Offer {
                    before,
                    series,
                    point,
                    project,
                });
            }
        }
        if is_changed {
            tx.update_queue(*queue, |state| {
                state.last_point = time;
                if has_risen {
                    state.witnessed = time.max(state.witnessed + Duration::from_millis(1));
                    page.witnessed = Some(state.witnessed);
                }
            })?;
        }
        Ok(page)
    }

    pub fn settle(&self, tx: &Tx<'_>, offer: &Offer, fate: Fate, now: Millis) -> Result<(), Fault> {
        // `forget` has changed it meanwhile, and what that took must not come back.
        if !tx.has_series(self.outlet.queue, &offer.series)? {
            return Ok(());
        }
        let mut series = offer.series.clone();
        match fate {
            Fate::Acknowledged => series.acknowledge(self.round, now),
            Fate::Refused => {
                if let Some(repeat) = series.refuse(&offer.before) {
                    tx.put_series(self.outlet.queue, &repeat)?;
                }
            }
            Fate::Failed(Arrival::Never) => series.clone_from(&offer.before),
            Fate::Failed(Arrival::Possible) => {}
        }
        if series == offer.series {
            Ok(())
        } else {
            tx.put_series(self.outlet.queue, &series)
        }
    }
}
