//! One series and the points that it sends, so that `increase()` over them gives the truth.
//!
//! Prometheus sees only differences between samples. So a series opens with its previous value,
//! shows the new one an interval later, and repeats it for an hour.

use std::time::Duration;

use super::sums::{difference, lower, raise};
use super::{Amounts, Measure, Ruling, SeriesKey, Shares, Sum, Temporality};
use crate::model::{EnvelopeId, Millis, SessionKey};

const REPEAT_FOR: Duration = Duration::from_hours(1);
/// A repeat that is refused this often is taken for one that the endpoint has already.
const MOST_REFUSALS: u64 = 10;

/// A round goes over the series twice, so that an opening is acknowledged before its value leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sweep {
    Openings,
    Values,
}

#[derive(Clone, Copy, Debug)]
pub struct Round {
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
    Silent,
    Repeating,
    Owing,
    /// It owes something that must not leave now.
    Withheld,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Silent,
    /// It has something to send, and no opening has been acknowledged.
    Woken,
    /// In this streak, since this time.
    Open((u64, Millis)),
    /// A delta up to this time may have arrived. It is repeated unchanged until it is acknowledged.
    Offered(Millis),
}

/// `acknowledged <= shown <= total`, in each amount.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Series {
    pub key: SeriesKey,
    pub total: Amounts,
    /// The highest value that may have arrived.
    pub shown: Amounts,
    pub acknowledged: Amounts,
    /// For deltas, the end of the last one.
    pub start: Millis,
    pub changed: Millis,
    pub phase: Phase,
    pub was_sent: bool,
    /// What its last point was sent with.
    pub envelope: Option<EnvelopeId>,
    pub is_withheld: bool,
    pub refusals: u64,
    pub shares: Shares,
    /// Its points went to another endpoint, and none to this one yet.
    pub is_from_elsewhere: bool,
}

impl Series {
    pub fn new(key: SeriesKey, start: Millis) -> Self {
        Self {
            key,
            total: Amounts::new(),
            shown: Amounts::new(),
            acknowledged: Amounts::new(),
            start,
            changed: Millis::EPOCH,
            phase: Phase::Woken,
            was_sent: false,
            envelope: None,
            is_withheld: false,
            refusals: 0,
            shares: Shares::default(),
            is_from_elsewhere: false,
        }
    }

    /// History goes into the opening value, where it draws no spike. Once a point has been sent
    /// there is no such place: then it is dropped, and this returns false.
    pub fn add(&mut self, sum: &Sum, now: Millis) -> bool {
        let has_history = !sum.history.is_empty();
        if has_history && !self.was_sent {
            for values in [&mut self.total, &mut self.shown, &mut self.acknowledged] {
                raise(values, &sum.history);
            }
            self.wake();
        }
        if !sum.recent.is_empty() {
            raise(&mut self.total, &sum.recent);
            self.note_rise(now);
        }
        if self.key.session.is_none() {
            self.shares.merge(&sum.shares);
            if sum.is_only_withheld() {
                self.rest_if_empty();
            }
        }
        !(has_history && self.was_sent)
    }

    /// Keeps back what `session` has added and the series has not shown, or lets it go again.
    ///
    /// A delta that may have arrived cannot change. If it has a part of that session, it goes on as
    /// the series that this returns, which waits as a whole.
    #[must_use]
    pub fn rule(&mut self, session: SessionKey, ruling: Ruling, now: Millis) -> Option<Self> {
        let mut repeat = None;
        if ruling != Ruling::Count && self.shares.offered.contains(&session) {
            match (self.phase, self.key.repeat_of) {
                (Phase::Offered(until), None) => repeat = Some(self.split_off(until)),
                _ if ruling == Ruling::Forget => self.phase = Phase::Silent,
                _ => {}
            }
        }
        if self.shares.apply(session, ruling, &mut self.total) {
            self.note_rise(now);
        } else if ruling != Ruling::Count {
            self.rest_if_empty();
        }
        repeat.filter(|_| ruling == Ruling::Withhold)
    }

    /// Whether it would open with a value that is new to its endpoint, and of no known session.
    pub fn has_anonymous_opening(&self) -> bool {
        let shows_total = self.key.temporality == Temporality::Cumulative;
        let is_new = !self.was_sent || self.is_from_elsewhere && shows_total;
        self.key.session.is_none() && is_new && self.shown.iter().any(|amount| *amount > 0)
    }

    /// Of what it has not shown, keeps only the shares. Format 1 noted none.
    pub fn drop_anonymous(&mut self) {
        let named = self.shares.sum_of_counted(self.total.len());
        self.total.clone_from(&self.shown);
        raise(&mut self.total, &named);
        self.rest_if_empty();
    }

    /// Whether it has nothing but its labels.
    pub fn is_empty(&self) -> bool {
        self.total.iter().all(|amount| *amount == 0) && self.shares.counted.is_empty()
    }

    /// From zero, as any counter may, with what it has not shown.
    pub fn start_anew(&mut self, now: Millis) {
        lower(&mut self.total, &self.shown);
        self.shown.fill(0);
        self.acknowledged.fill(0);
        self.start = now;
        self.phase = match self.total == self.shown {
            true => Phase::Silent,
            false => Phase::Woken,
        };
    }

    fn note_rise(&mut self, now: Millis) {
        self.shown.resize(self.total.len(), 0);
        self.acknowledged.resize(self.total.len(), 0);
        self.changed = now;
        self.wake();
    }

    /// Even a point of zero would give away its labels.
    fn rest_if_empty(&mut self) {
        if self.is_empty() && self.shares.offered.is_empty() {
            self.phase = Phase::Silent;
        }
    }

    fn show_total(&mut self) {
        self.shown.clone_from(&self.total);
        self.shares.counted.clear();
    }

    fn wake(&mut self) {
        self.is_withheld = false;
        if self.phase == Phase::Silent {
            self.phase = Phase::Woken;
        }
    }

    pub fn activity(&self) -> Activity {
        match self.phase {
            Phase::Silent if self.shares.withheld.is_empty() => Activity::Silent,
            Phase::Silent => Activity::Withheld,
            Phase::Open(_) if self.acknowledged == self.total => Activity::Repeating,
            _ if self.is_withheld => Activity::Withheld,
            _ => Activity::Owing,
        }
    }

    /// Ends the repeats of a value that has been acknowledged.
    pub fn stop_repeating(&mut self) {
        if self.activity() == Activity::Repeating {
            self.phase = Phase::Silent;
        }
    }

    pub fn withhold(&mut self) {
        self.stop_repeating();
        self.is_withheld = self.phase != Phase::Silent;
    }

    /// Another series takes its place, and gets what this one has not shown. With `may_finish`, a
    /// point that is not yet acknowledged is still repeated; without, it counts as arrived.
    pub fn retire(&mut self, may_finish: bool) -> Sum {
        let some = |amounts: Amounts| {
            if amounts.iter().any(|amount| *amount > 0) {
                amounts
            } else {
                Amounts::new()
            }
        };
        let mut rest = Sum {
            earliest: self.start,
            history: Amounts::new(),
            recent: some(difference(&self.total, &self.shown)),
            shares: std::mem::take(&mut self.shares),
        };
        if rest.recent.is_empty() {
            rest.shares.counted.clear();
        } else if let Some(session) = &self.key.session {
            rest.shares.count(SessionKey::of(session), &rest.recent);
        }
        if !self.was_sent {
            rest.history = some(self.shown.clone());
            self.shown.fill(0);
        }
        self.total.clone_from(&self.shown);
        if !may_finish || !self.was_sent || self.acknowledged == self.shown {
            self.acknowledged.clone_from(&self.shown);
            self.phase = Phase::Silent;
        } else {
            self.shares.offered = std::mem::take(&mut rest.shares.offered);
        }
        rest
    }

    /// Only what a backend may have, to go on from. `None` if there is nothing to go on from.
    pub fn without_labels(mut self) -> Option<Self> {
        if let Phase::Offered(until) = self.phase {
            self.start = until;
        }
        self.retire(false);
        (self.key.measure, self.key.session, self.key.project) = (Measure::Commits, None, None);
        (self.was_sent && self.key.repeat_of.is_none()).then_some(self)
    }

    /// The point to send now, if any. The series must be stored before the point leaves.
    pub fn offer(&mut self, round: Round, sweep: Sweep, now: Millis) -> Option<Point> {
        self.expire(now);
        let point = match self.key.temporality {
            Temporality::Cumulative => self.offer_total(round, sweep, now),
            Temporality::Delta => self.offer_delta(sweep, now),
        }?;
        (self.was_sent, self.is_from_elsewhere) = (true, false);
        Some(point)
    }

    fn offer_total(&mut self, round: Round, sweep: Sweep, now: Millis) -> Option<Point> {
        match (self.phase, sweep) {
            (Phase::Silent, _) => return None,
            (Phase::Open((streak, since)), _) if streak == round.streak => {
                if sweep == Sweep::Openings || distance(now, since) < round.opening_lasts {
                    return None;
                }
                self.show_total();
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
            (Phase::Offered(_), Sweep::Values) if self.key.repeat_of.is_some() => return None,
            (Phase::Offered(until), _) => until,
            (_, Sweep::Openings) => return None,
            _ if self.total == self.acknowledged => {
                self.phase = Phase::Silent;
                return None;
            }
            _ => {
                self.shares.offered = self.shares.counted.keys().copied().collect();
                self.show_total();
                self.phase = Phase::Offered(now);
                now
            }
        };
        Some(Point {
            amounts: difference(&self.shown, &self.acknowledged),
            start: self.start.min(until),
            time: until,
        })
    }

    /// The point last offered has arrived.
    pub fn acknowledge(&mut self, round: Round, now: Millis) {
        self.acknowledged.clone_from(&self.shown);
        match (self.key.temporality, self.phase) {
            (Temporality::Delta, Phase::Offered(until)) => self.end_delta(until),
            (_, Phase::Open((streak, _))) if streak == round.streak => {}
            _ => self.phase = Phase::Open((round.streak, now)),
        }
        self.expire(now);
    }

    /// The point that was offered in the state `before` was refused.
    ///
    /// A new delta goes into the next one. A repeated one may have arrived the first time, so it
    /// must never be sent as another: it goes on as the series that this returns.
    pub fn refuse(&mut self, before: &Self) -> Option<Self> {
        let (Temporality::Delta, Phase::Offered(until)) = (self.key.temporality, self.phase) else {
            return None;
        };
        if before.phase != self.phase {
            self.clone_from(before);
            return None;
        }
        if self.key.repeat_of.is_some() {
            self.refusals += 1;
            if self.refusals >= MOST_REFUSALS {
                self.phase = Phase::Silent;
            }
            return None;
        }
        Some(self.split_off(until))
    }

    /// Returns a series that only repeats the delta on offer.
    fn split_off(&mut self, until: Millis) -> Self {
        let mut repeat = self.clone();
        repeat.key.repeat_of = Some(until);
        repeat.shares.counted.clear();
        repeat.shares.withheld.clear();
        repeat.total.clone_from(&self.shown);
        self.acknowledged.clone_from(&self.shown);
        self.end_delta(until);
        repeat
    }

    fn end_delta(&mut self, until: Millis) {
        self.start = until;
        self.shares.offered.clear();
        self.phase = if self.acknowledged == self.total {
            Phase::Silent
        } else {
            Phase::Woken
        };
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
mod tests;
