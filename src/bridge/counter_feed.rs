//! Metrics, in rounds: the bridge's health, then openings, then values. Points are made afresh for
//! each attempt and never queued.
//!
//! Events are added to the counters only once the health has arrived. So during an outage they stay
//! events, and settings that are corrected meanwhile apply to them.

use std::time::Duration;

use super::Settings;
use super::courier::Feed;
use crate::counters::{Point, Round, Series, Sums, Sweep};
use crate::event::Print;
use crate::journal::{Fate, JournalError, SharedJournal};
use crate::otlp::{self, Envelope, Request};
use crate::signal::Signal;
use crate::time::Millis;

const MILLISECOND: Duration = Duration::from_millis(1);
/// Prometheus refuses a point that is further ahead of its clock.
const MOST_AHEAD: Duration = Duration::from_mins(10);
const SLOW_ROUND: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Resting {
        since: Millis,
    },
    Health,
    Count,
    Sweep {
        sweep: Sweep,
        after: Option<Print>,
    },
    /// The health once more, so that its last values are not those from before the round.
    Farewell,
    Finished,
}

pub struct CounterFeed {
    journal: SharedJournal,
    settings: Settings,
    envelope: Envelope,
    sends_health: bool,
    counting_since: Millis,
    round: Round,
    stage: Stage,
    hurried: bool,
    last_point: Millis,
    last_acknowledged: Option<Millis>,
    offered: Vec<Series>,
    /// The last series that was looked at for the request.
    reached: Option<Print>,
    bytes_per_item: usize,
}

impl CounterFeed {
    pub fn new(
        journal: &SharedJournal,
        settings: &Settings,
        envelope: &Envelope,
        sends_health: bool,
        now: Millis,
    ) -> Result<Self, JournalError> {
        let counting_since = journal.lock().begin_counting(now)?;
        Ok(Self {
            last_point: journal.lock().last_point_time()?,
            journal: journal.clone(),
            settings: settings.clone(),
            envelope: envelope.clone(),
            sends_health,
            counting_since,
            round: Round {
                temporality: settings.temporality,
                streak: fastrand::u64(..),
                opening_lasts: settings.metric_interval,
            },
            stage: Stage::Health,
            hurried: false,
            last_acknowledged: None,
            offered: Vec::new(),
            reached: None,
            bytes_per_item: 2048,
        })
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

    fn health(&mut self, now: Millis) -> Result<Request, JournalError> {
        let (time, status) = (self.stamp(now), self.journal.lock().status()?);
        Ok(otlp::health(&self.envelope, &status, time))
    }

    /// A backend takes a series that was not heard from for a while as ended, so each must open again.
    fn notice_gap(&mut self, now: Millis) {
        let longest = self
            .settings
            .metric_interval
            .saturating_mul(2)
            .saturating_add(SLOW_ROUND);
        if self
            .last_acknowledged
            .take_if(|last| now > *last + longest)
            .is_some()
        {
            self.round.streak = fastrand::u64(..);
            if let Stage::Sweep { .. } = self.stage {
                self.stage = Stage::Health;
            }
        }
    }

    /// False if no event was left to count.
    fn count_some(&self, now: Millis) -> Result<bool, JournalError> {
        let events = self.journal.lock().uncounted(&self.settings.selection)?;
        let mut sums = Sums::default();
        for stored in events.iter().filter(|stored| {
            !self
                .settings
                .reading
                .exclusions
                .covers(&stored.source.origin)
        }) {
            // Not after now, or a clock that was set back would turn new calls into history.
            let since = stored.source.home_seen.max(self.counting_since).min(now);
            sums.add(
                &stored.source.origin,
                &stored.event,
                self.settings.labelling(),
                since,
            );
        }
        self.journal.lock().count(&events, &sums, now)?;
        Ok(!events.is_empty())
    }

    /// `None` if no series of the next page has a point to send.
    fn page(
        &mut self,
        sweep: Sweep,
        after: Option<Print>,
        limit: usize,
        now: Millis,
    ) -> Result<Option<Request>, JournalError> {
        let page = self.journal.lock().active_series(after, limit)?;
        let Some(&(last, _)) = page.last() else {
            self.stage = match sweep {
                Sweep::Openings => Stage::Sweep {
                    sweep: Sweep::Values,
                    after: None,
                },
                Sweep::Values if self.hurried => Stage::Farewell,
                Sweep::Values => Stage::Resting { since: now },
            };
            return Ok(None);
        };
        let time = self.stamp(now);
        let (mut changed, mut points) = (Vec::new(), Vec::<Point>::new());
        self.offered.clear();
        for (_, before) in page {
            let mut series = before.clone();
            if !series.key.fits(self.settings.labelling()) {
                series.stop_repeating();
            }
            let point = series.offer(self.round, sweep, time);
            if series != before {
                changed.push(series.clone());
            }
            if let Some(point) = point {
                points.push(point);
                self.offered.push(series);
            }
        }
        if !changed.is_empty() {
            self.journal.lock().offer_series(&changed, time)?;
        }
        self.reached = Some(last);
        if points.is_empty() {
            self.stage = Stage::Sweep {
                sweep,
                after: self.reached,
            };
            return Ok(None);
        }
        let request = otlp::points(
            &self.envelope,
            self.round.temporality,
            self.offered.iter().map(|series| &series.key).zip(&points),
        );
        self.bytes_per_item = request.body.len().div_ceil(request.items);
        Ok(Some(request))
    }

    fn settle_offered(&mut self, fate: Fate, now: Millis) -> Result<(), JournalError> {
        let mut changed = std::mem::take(&mut self.offered);
        changed.retain_mut(|series| {
            let before = series.clone();
            if fate == Fate::Acknowledged {
                series.acknowledge(self.round, now)
            } else {
                series.withdraw()
            }
            *series != before
        });
        self.journal.lock().settle_series(&changed)
    }
}

impl Feed for CounterFeed {
    fn next(
        &mut self,
        most_items: usize,
        most_bytes: usize,
        now: Millis,
    ) -> Result<Option<Request>, JournalError> {
        self.notice_gap(now);
        loop {
            let selection = &self.settings.selection;
            self.stage = match self.stage {
                Stage::Resting { .. } if self.rest(now).is_zero() => Stage::Health,
                Stage::Resting { .. } | Stage::Finished => return Ok(None),
                Stage::Health
                    if self.hurried
                        && self.journal.lock().queued(Signal::Metrics, selection)? == 0 =>
                {
                    Stage::Farewell
                }
                Stage::Health | Stage::Farewell if self.sends_health => {
                    return self.health(now).map(Some);
                }
                Stage::Health => Stage::Count,
                Stage::Farewell => Stage::Finished,
                Stage::Count if self.count_some(now)? => Stage::Count,
                Stage::Count => Stage::Sweep {
                    sweep: Sweep::Openings,
                    after: None,
                },
                Stage::Sweep { sweep, after } => {
                    // Series differ in size, hence the margin.
                    let limit = most_items
                        .min(most_bytes / self.bytes_per_item * 3 / 4)
                        .max(1);
                    match self.page(sweep, after, limit, now)? {
                        Some(request) => return Ok(Some(request)),
                        None => continue,
                    }
                }
            };
        }
    }

    fn settle(&mut self, fate: Fate, now: Millis) -> Result<(), JournalError> {
        if fate == Fate::Acknowledged {
            self.last_acknowledged = Some(now);
        }
        self.stage = match (self.stage, fate) {
            // Nothing depends on it, so it is tried once.
            (Stage::Farewell, _) => Stage::Finished,
            (stage, Fate::MayHaveArrived | Fate::NeverArrived) => stage,
            (Stage::Sweep { sweep, .. }, _) => {
                self.settle_offered(fate, now)?;
                Stage::Sweep {
                    sweep,
                    after: self.reached,
                }
            }
            _ => Stage::Count,
        };
        Ok(())
    }

    fn rest(&self, now: Millis) -> Duration {
        match self.stage {
            Stage::Resting { since } if since <= now => self
                .settings
                .metric_interval
                .saturating_sub(Duration::from_millis(now.since(since))),
            _ => Duration::ZERO,
        }
    }

    fn hurry(&mut self) {
        (self.hurried, self.stage, self.round.opening_lasts) =
            (true, Stage::Health, Duration::ZERO);
    }

    fn is_finished(&self) -> bool {
        self.stage == Stage::Finished
    }
}
