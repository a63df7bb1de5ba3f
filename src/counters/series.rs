//! One series and the points that it sends, so that `increase()` over them gives the truth.
//!
//! Prometheus sees only differences between samples. So a series opens with its previous value,
//! shows the new one an interval later, and repeats it for an hour.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::sums::raise;
use super::{Amounts, SeriesKey};
use crate::time::Millis;

const REPEAT_FOR: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Temporality {
    #[default]
    Cumulative,
    #[strum(to_string = "delta", serialize = "lowmemory")]
    Delta,
}

/// A round goes over the series twice, so that an opening is acknowledged before its value leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sweep {
    Openings,
    Values,
}

#[derive(Clone, Copy, Debug)]
pub struct Round {
    pub temporality: Temporality,
    /// Names an unbroken run of rounds. After a restart or a gap, every series opens again.
    pub streak: u64,
    /// How long after its opening a series shows its value. Zero at an exit.
    pub opening_lasts: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Point {
    pub amounts: Amounts,
    pub start: Millis,
    pub time: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Silent = 0,
    Repeating = 1,
    Owing = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Phase {
    Silent,
    /// It has something to send, and no opening has been acknowledged.
    Woken,
    Open {
        streak: u64,
        since: Millis,
    },
    /// A delta that may have arrived. It is repeated unchanged until it is acknowledged.
    Offered {
        until: Millis,
    },
}

/// `acknowledged <= shown <= total`, in each amount.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Series {
    pub key: SeriesKey,
    total: Amounts,
    /// The highest value that may have arrived.
    shown: Amounts,
    acknowledged: Amounts,
    /// For deltas, the end of the last one.
    start: Millis,
    changed: Millis,
    was_sent: bool,
    phase: Phase,
}

impl Series {
    pub fn new(key: SeriesKey, start: Millis) -> Self {
        let (total, shown, acknowledged) = Default::default();
        Self {
            key,
            total,
            shown,
            acknowledged,
            start,
            changed: Millis::EPOCH,
            was_sent: false,
            phase: Phase::Woken,
        }
    }

    pub(super) fn add(&mut self, amounts: &[u64], now: Millis) {
        raise(&mut self.total, amounts);
        self.shown.resize(amounts.len(), 0);
        self.acknowledged.resize(amounts.len(), 0);
        self.changed = now;
        if self.phase == Phase::Silent {
            self.phase = Phase::Woken;
        }
    }

    /// History goes into the opening value, where it draws no spike. Later there is no such place.
    pub(super) fn add_history(&mut self, amounts: &[u64]) {
        if !self.was_sent {
            for values in [&mut self.total, &mut self.shown, &mut self.acknowledged] {
                raise(values, amounts);
            }
        }
    }

    pub fn was_sent(&self) -> bool {
        self.was_sent
    }

    pub fn activity(&self) -> Activity {
        match self.phase {
            Phase::Silent => Activity::Silent,
            Phase::Open { .. } if self.acknowledged == self.total => Activity::Repeating,
            _ => Activity::Owing,
        }
    }

    /// Ends the repeats of a value that has been acknowledged.
    pub fn stop_repeating(&mut self) {
        if self.activity() == Activity::Repeating {
            self.phase = Phase::Silent;
        }
    }

    /// The point to send now, if any. The series must be stored before the point leaves.
    pub fn offer(&mut self, round: Round, sweep: Sweep, now: Millis) -> Option<Point> {
        self.expire(now);
        let point = match round.temporality {
            Temporality::Cumulative => self.offer_total(round, sweep, now),
            Temporality::Delta => self.offer_delta(sweep, now),
        }?;
        self.was_sent = true;
        Some(point)
    }

    fn offer_total(&mut self, round: Round, sweep: Sweep, now: Millis) -> Option<Point> {
        match (self.phase, sweep) {
            (Phase::Silent, _) => return None,
            (Phase::Open { streak, since }, _) if streak == round.streak => {
                if sweep == Sweep::Openings || distance(now, since) < round.opening_lasts {
                    return None;
                }
                self.shown.clone_from(&self.total);
            }
            (_, Sweep::Openings) => {}
            (_, Sweep::Values) => return None,
        }
        Some(Point {
            amounts: self.shown.clone(),
            start: self.start.min(now),
            time: now,
        })
    }

    fn offer_delta(&mut self, sweep: Sweep, now: Millis) -> Option<Point> {
        let until = match (self.phase, sweep) {
            (Phase::Offered { until }, _) => until,
            (_, Sweep::Openings) => return None,
            _ if self.total == self.acknowledged => {
                self.phase = Phase::Silent;
                return None;
            }
            _ => {
                self.shown.clone_from(&self.total);
                self.phase = Phase::Offered { until: now };
                now
            }
        };
        let amounts = self
            .shown
            .iter()
            .zip(&self.acknowledged)
            .map(|(shown, before)| shown.saturating_sub(*before));
        Some(Point {
            amounts: amounts.collect(),
            start: self.start.min(until),
            time: until,
        })
    }

    /// The point last offered has arrived.
    pub fn acknowledge(&mut self, round: Round, now: Millis) {
        self.acknowledged.clone_from(&self.shown);
        match (round.temporality, self.phase) {
            (Temporality::Delta, Phase::Offered { until }) => {
                self.start = until;
                self.phase = if self.acknowledged == self.total {
                    Phase::Silent
                } else {
                    Phase::Woken
                };
            }
            (_, Phase::Open { streak, .. }) if streak == round.streak => {}
            _ => {
                self.phase = Phase::Open {
                    streak: round.streak,
                    since: now,
                }
            }
        }
        self.expire(now);
    }

    /// The point last offered was refused. Its amounts are still owed, under a fresh time.
    pub fn withdraw(&mut self) {
        if matches!(self.phase, Phase::Offered { .. }) {
            self.phase = Phase::Woken;
        }
    }

    fn expire(&mut self, now: Millis) {
        if distance(now, self.changed) >= REPEAT_FOR {
            self.stop_repeating();
        }
    }
}

/// In either direction, so that a clock that was set back delays nothing.
fn distance(a: Millis, b: Millis) -> Duration {
    Duration::from_millis(a.get().abs_diff(b.get()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counters::Measure;

    const CEILING: u64 = i64::MAX.cast_unsigned();
    const MINUTE: Duration = Duration::from_mins(1);
    const ROUND: Round = Round {
        temporality: Temporality::Cumulative,
        streak: 1,
        opening_lasts: MINUTE,
    };

    fn at(minute: u32) -> Millis {
        Millis::new(1_800_000_000_000) + MINUTE * minute
    }

    fn series() -> Series {
        Series::new(
            SeriesKey {
                measure: Measure::Commits,
                session: None,
                project: None,
            },
            at(0),
        )
    }

    fn values(series: &mut Series, round: Round, minutes: std::ops::Range<u32>) -> Vec<u64> {
        let sweeps =
            minutes.flat_map(|minute| [(Sweep::Openings, at(minute)), (Sweep::Values, at(minute))]);
        let send = |(sweep, now)| {
            series
                .offer(round, sweep, now)
                .inspect(|_| series.acknowledge(round, now))
        };
        sweeps
            .filter_map(send)
            .map(|point| point.amounts[0])
            .collect()
    }

    #[test]
    fn a_series_opens_with_its_previous_value_and_repeats_for_an_hour() {
        let mut series = series();
        series.add(&[5], at(0));
        assert_eq!(
            values(&mut series, ROUND, 0..100),
            [&[0][..], &[5; 59]].concat()
        );
        series.add(&[2], at(100));
        assert_eq!(values(&mut series, ROUND, 100..103), [5, 7, 7]);
        series.add(&[1], at(103));
        assert_eq!(
            values(&mut series, Round { streak: 2, ..ROUND }, 103..105),
            [7, 8]
        );
    }

    #[test]
    fn history_is_sent_once_and_never_raises_a_sent_series() {
        let mut series = series();
        series.add_history(&[9]);
        assert_eq!(values(&mut series, ROUND, 0..5), [9]);
        series.add_history(&[9]);
        series.add(&[1], at(5));
        assert_eq!(values(&mut series, ROUND, 5..7), [9, 10]);
    }

    #[test]
    fn an_unacknowledged_delta_is_repeated_unchanged_and_history_is_in_none() {
        let round = Round {
            temporality: Temporality::Delta,
            ..ROUND
        };
        let mut series = series();
        series.add_history(&[9]);
        series.add(&[5], at(0));
        let first = series.offer(round, Sweep::Values, at(1));
        series.add(&[2], at(2));
        assert_eq!(series.clone().offer(round, Sweep::Openings, at(3)), first);
        assert_eq!(values(&mut series, round, 3..9), [5, 2]);
    }

    #[test]
    fn totals_stop_at_the_largest_integer_that_otlp_has() {
        let mut series = series();
        (0..3).for_each(|_| series.add(&[CEILING], at(0)));
        assert_eq!(values(&mut series, ROUND, 0..2), [0, CEILING]);
    }
}
