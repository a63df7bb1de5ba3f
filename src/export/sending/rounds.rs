//! Metrics, in rounds: the bridge's health, then openings, then values. Points are made afresh for
//! each attempt and never queued.
//!
//! Events are added to the counters only once the health has arrived. So during an outage they stay
//! events, and settings that are corrected meanwhile apply to them.

use std::time::Duration;

use super::counting::{Counted, Counting};
use super::feed::{Batch, Body, Fate, Feed, Outlet};
use super::health::gauges;
use super::pages::{Page, Pager};
use super::witness::Witness;
use crate::counters::{Round, Sweep};
use crate::encode::{Encoder, SeriesPoint};
use crate::export::Status;
use crate::model::{Fingerprint, Millis, Signal};
use crate::store::{Fault, StoreError, Survives, Tx};
use crate::transport::Size;

const MILLISECOND: Duration = Duration::from_millis(1);
/// Prometheus refuses a point that is further ahead of its clock.
const MOST_AHEAD: Duration = Duration::from_mins(10);
const SLOW_ROUND: Duration = Duration::from_secs(10);
/// `increase()` adds half the mean gap between a series' samples. With this many more samples after
/// a job's opening and its value, that is 4% of the rise and not 50%.
const REPEATS_AFTER_A_JOB: u32 = 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Resting {
        since: Millis,
    },
    Health,
    Count,
    Sweep {
        sweep: Sweep,
        after: Option<Fingerprint>,
    },
    /// The health once more, so that its last values are not those from before the round.
    Farewell,
    Finished,
}

pub struct CounterFeed {
    outlet: Outlet,
    counting: Counting,
    witness: Option<Witness>,
    sends_health: bool,
    interval: Duration,
    encoder: Encoder,
    round: Round,
    stage: Stage,
    is_hurried: bool,
    /// Nothing more is expected of this machine.
    is_final: bool,
    repeats_left: u32,
    must_restart: bool,
    /// Of history that was left out.
    has_warned: bool,
    last_point: Millis,
    last_acknowledged: Option<Millis>,
    open: Page,
    /// Of the open page's offers.
    unsettled: usize,
    bytes_per_point: usize,
}

impl CounterFeed {
    pub fn new(
        outlet: Outlet,
        counting: Counting,
        witness: Option<Witness>,
        interval: Duration,
        sends_health: bool,
        last_point: Millis,
        is_final: bool,
    ) -> Self {
        Self {
            encoder: Encoder::new(outlet.packing.json),
            outlet,
            counting,
            witness,
            sends_health,
            interval,
            round: Round {
                streak: fastrand::u64(..),
                opening_lasts: interval,
            },
            stage: Stage::Health,
            is_hurried: false,
            is_final,
            repeats_left: if is_final && sends_health {
                REPEATS_AFTER_A_JOB
            } else {
                0
            },
            must_restart: false,
            has_warned: false,
            last_point,
            last_acknowledged: None,
            open: Page::default(),
            unsettled: 0,
            bytes_per_point: 1024,
        }
    }

    /// The clock's time, or just after the last point if the clock has not passed that.
    fn stamp(&mut self, now: Millis) -> Millis {
        let next = self.last_point + MILLISECOND;
        self.last_point = if next > now + MOST_AHEAD {
            now
        } else {
            next.max(now)
        };
        self.last_point
    }

    fn health(&mut self, now: Millis) -> Result<Batch, StoreError> {
        let time = self.stamp(now);
        let contents = self.outlet.store.lock().read(|tx| tx.contents())?;
        let gauges = gauges(
            &Status::new(contents, &self.outlet.gate.prices),
            self.is_final,
        );
        let request = self.encoder.gauges(&self.outlet.envelope, &gauges, time);
        Ok(Batch {
            body: self.outlet.pack(request, 0)?,
            items: 0,
            is_full: false,
        })
    }

    fn has_backlog(&self) -> Result<bool, StoreError> {
        let Outlet { store, queue, .. } = &self.outlet;
        store.lock().write(Survives::Kill, |tx| {
            tx.admit(*queue, Signal::Metrics)?;
            Ok(tx.count_queued(*queue, Signal::Metrics)? + tx.count_owing(*queue)? > 0)
        })
    }

    /// False if no event was left to count.
    fn count_some(&mut self, now: Millis) -> Result<bool, StoreError> {
        let count = |tx: &Tx<'_>| self.counting.count_some(tx, &self.outlet, now);
        let counted = self.outlet.store.lock().write(Survives::Kill, count)?;
        if counted == Counted::AllButHistory && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(
                "some old calls are left out of counters that were already sent, where they would draw a spike; their log records are sent"
            );
        }
        Ok(counted != Counted::Nothing)
    }

    /// A backend takes a series that was not heard from for a while as ended, so each must open again.
    fn notice_gap(&mut self, now: Millis) {
        let longest = self.interval.saturating_mul(2).saturating_add(SLOW_ROUND);
        if self
            .last_acknowledged
            .take_if(|last| now > *last + longest)
            .is_some()
        {
            self.round.streak = fastrand::u64(..);
            self.must_restart |= matches!(self.stage, Stage::Sweep { .. });
        }
    }

    fn pager(&self) -> Pager<'_> {
        Pager {
            outlet: &self.outlet,
            counting: &self.counting,
            round: self.round,
        }
    }

    /// `None` if no series of the next page has a point to send.
    fn open_page(
        &mut self,
        sweep: Sweep,
        after: Option<Fingerprint>,
        room: Size,
        now: Millis,
    ) -> Result<Option<Batch>, StoreError> {
        // Points differ in size, hence the margin.
        let most_points = room
            .items
            .min(room.bytes / self.bytes_per_point * 7 / 8)
            .max(1);
        let time = self.stamp(now);
        self.open = self.outlet.store.lock().write(Survives::PowerLoss, |tx| {
            self.pager().page(tx, sweep, after, most_points, time)
        })?;
        if let Some((witness, time)) = self.witness.as_ref().zip(self.open.witnessed) {
            witness.write(time);
        }
        self.unsettled = self.open.offers.len();
        if self.unsettled == 0 {
            self.pass_page(sweep, now);
            return Ok(None);
        }
        let body = self.part(&Vec::from_iter(0..self.unsettled))?;
        self.bytes_per_point = body.size.bytes.div_ceil(body.size.items);
        Ok(Some(Batch {
            body,
            items: self.unsettled,
            is_full: self.open.has_more,
        }))
    }

    fn pass_page(&mut self, sweep: Sweep, now: Millis) {
        let page = std::mem::take(&mut self.open);
        self.stage = match sweep {
            _ if page.has_more => Stage::Sweep {
                sweep,
                after: page.reached,
            },
            Sweep::Openings => Stage::Sweep {
                sweep: Sweep::Values,
                after: None,
            },
            Sweep::Values if self.is_hurried && self.repeats_left > 0 => {
                self.repeats_left -= 1;
                Stage::Sweep { sweep, after: None }
            }
            Sweep::Values if self.is_hurried => Stage::Farewell,
            Sweep::Values => Stage::Resting { since: now },
        };
    }
}

impl Feed for CounterFeed {
    fn next(&mut self, room: Size, now: Millis) -> Result<Option<Batch>, StoreError> {
        self.notice_gap(now);
        if std::mem::take(&mut self.must_restart) {
            self.stage = Stage::Health;
        }
        loop {
            self.stage = match self.stage {
                Stage::Resting { .. } if self.rest(now).is_zero() => Stage::Health,
                Stage::Resting { .. } | Stage::Finished => return Ok(None),
                Stage::Health if self.is_hurried && !self.has_backlog()? => Stage::Farewell,
                Stage::Health | Stage::Farewell if self.sends_health => {
                    return self.health(now).map(Some);
                }
                Stage::Health => Stage::Count,
                Stage::Farewell => Stage::Finished,
                Stage::Count => {
                    while self.count_some(now)? {}
                    Stage::Sweep {
                        sweep: Sweep::Openings,
                        after: None,
                    }
                }
                Stage::Sweep { sweep, after } => match self.open_page(sweep, after, room, now)? {
                    Some(batch) => return Ok(Some(batch)),
                    None => continue,
                },
            };
        }
    }

    fn part(&mut self, items: &[usize]) -> Result<Body, StoreError> {
        let offers = items.iter().map(|at| &self.open.offers[*at]);
        let points = offers.map(|offer| SeriesPoint {
            key: &offer.series.key,
            project: offer.project.as_deref(),
            point: &offer.point,
        });
        let points: Vec<_> = points.collect();
        let request = self.encoder.points(&self.open.envelope, &points);
        self.outlet.pack(
            request,
            points.iter().map(|point| point.key.measure.points()).sum(),
        )
    }

    fn settle(
        &mut self,
        tx: &Tx<'_>,
        items: &[usize],
        fate: Fate,
        now: Millis,
    ) -> Result<(), Fault> {
        if fate == Fate::Acknowledged {
            self.last_acknowledged = Some(now);
        }
        for at in items {
            self.pager().settle(tx, &self.open.offers[*at], fate, now)?;
        }
        match (self.stage, fate) {
            // Nothing depends on it, so it is tried once.
            (Stage::Farewell, _) => self.stage = Stage::Finished,
            (_, Fate::Failed(_)) => {}
            (Stage::Sweep { sweep, .. }, _) => {
                self.unsettled -= items.len();
                if self.unsettled == 0 {
                    self.pass_page(sweep, now);
                }
            }
            _ => self.stage = Stage::Count,
        }
        Ok(())
    }

    fn rest(&self, now: Millis) -> Duration {
        match self.stage {
            Stage::Resting { since } if since <= now => self
                .interval
                .saturating_sub(Duration::from_millis(now.since(since))),
            _ => Duration::ZERO,
        }
    }

    fn hurry(&mut self) {
        (self.is_hurried, self.must_restart) = (true, true);
        self.round.opening_lasts = Duration::ZERO;
    }

    fn is_finished(&self) -> bool {
        self.stage == Stage::Finished && !self.must_restart
    }
}
