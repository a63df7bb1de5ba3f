//! How much to put into a request, and how long to wait after a failure. It does no I/O.

use std::time::Duration;

use super::{Arrival, Reply};

const FIRST_ITEMS: usize = 200;
const QUICK_GROWTH: usize = 4;
/// Proxies drop requests above this without a word, so one failure is enough to shrink it.
const LARGE_BYTES: usize = 1 << 20;
/// A limit may have been a passing fault, so it is doubled after this many full requests.
const LIMIT_LASTS: u32 = 100;
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const FIRST_SLOW_RETRY: Duration = Duration::from_secs(1);
const LONGEST_SLOW_RETRY: Duration = Duration::from_mins(1);
/// A `Retry-After` beyond this is taken for a mistake.
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

/// Of a request, before compression.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// Log records, events of a trace, or data points.
    pub items: usize,
    pub bytes: usize,
}

/// What an endpoint has been found to take in one request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub items: Option<usize>,
    pub bytes: Option<usize>,
}

#[derive(Debug)]
pub struct Pace {
    items: usize,
    limits: Limits,
    /// Since the limits last changed.
    full_requests: u32,
    /// The last full request was answered quickly.
    is_growing: bool,
    failures: u32,
    time_limit: Duration,
    random: fastrand::Rng,
}

impl Pace {
    pub fn new(limits: Limits, time_limit: Duration) -> Self {
        Self {
            items: FIRST_ITEMS,
            limits,
            full_requests: 0,
            is_growing: true,
            failures: 0,
            time_limit,
            random: fastrand::Rng::new(),
        }
    }

    /// The most that the next request may have.
    pub fn room(&self, most_bytes: usize) -> Size {
        Size {
            items: self.items.min(self.limits.items.unwrap_or(usize::MAX)),
            bytes: most_bytes.min(self.limits.bytes.unwrap_or(usize::MAX)),
        }
    }

    /// The room that there will be if `sent` is accepted quickly.
    pub fn room_after(&self, sent: Size, most_bytes: usize) -> Size {
        let items = self.items.max(sent.items.saturating_mul(QUICK_GROWTH));
        let room = self.room(most_bytes);
        Size {
            items: if self.is_growing {
                items.min(self.limits.items.unwrap_or(items))
            } else {
                room.items
            },
            ..room
        }
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    pub fn learn(&mut self, found: Limits) {
        self.limits = Limits {
            items: found.items.or(self.limits.items),
            bytes: found.bytes.or(self.limits.bytes),
        };
        self.full_requests = 0;
    }

    /// Returns how long to wait. `is_full` says that more was waiting than the request had.
    pub fn after(
        &mut self,
        reply: &Reply,
        sent: Size,
        is_full: bool,
        elapsed: Duration,
    ) -> Duration {
        match *reply {
            Reply::Accepted { .. } | Reply::TooLarge(_) | Reply::Refused(_) => {
                self.failures = 0;
                if is_full && matches!(reply, Reply::Accepted { .. }) {
                    self.grow(sent, elapsed);
                }
                Duration::ZERO
            }
            Reply::Unavailable {
                arrival,
                overloaded,
                retry_after,
                ..
            } => {
                let may_be_too_large = arrival == Arrival::Possible && sent.bytes > LARGE_BYTES;
                if sent.items > 1 && (may_be_too_large || overloaded && self.failures > 0) {
                    self.items = sent.items / 2;
                }
                let asked = retry_after.unwrap_or_default().min(LONGEST_PAUSE);
                self.back_off(FIRST_BACKOFF, LONGEST_BACKOFF).max(asked)
            }
            Reply::Blocked { .. } => self.back_off(FIRST_SLOW_RETRY, LONGEST_SLOW_RETRY),
        }
    }

    /// As far as the reply would still come in time if all of `elapsed` were due to the size.
    fn grow(&mut self, sent: Size, elapsed: Duration) {
        let factor = if elapsed < self.time_limit / 8 {
            QUICK_GROWTH
        } else if elapsed < self.time_limit / 3 || sent.items < FIRST_ITEMS / 2 {
            2
        } else {
            1
        };
        self.items = self.items.max(sent.items.saturating_mul(factor));
        self.is_growing = factor == QUICK_GROWTH;
        self.full_requests += 1;
        if self.full_requests == LIMIT_LASTS {
            let doubled = |limit: Option<usize>| limit.map(|limit| limit.saturating_mul(2));
            self.learn(Limits {
                items: doubled(self.limits.items),
                bytes: doubled(self.limits.bytes),
            });
        }
    }

    fn back_off(&mut self, first: Duration, longest: Duration) -> Duration {
        let full = first
            .saturating_mul(2_u32.saturating_pow(self.failures))
            .min(longest);
        self.failures = self.failures.saturating_add(1);
        full.mul_f64(0.5 + self.random.f64() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ACCEPTED: Reply = Reply::Accepted {
        rejected: 0,
        message: String::new(),
    };
    const TIME_LIMIT: Duration = Duration::from_secs(10);

    fn unavailable(retry_after: Option<Duration>) -> Reply {
        Reply::Unavailable {
            reason: String::new(),
            arrival: Arrival::Possible,
            overloaded: true,
            retry_after,
        }
    }

    fn rooms(pace: &mut Pace, replies: &[Reply], elapsed: Duration) -> Vec<usize> {
        let next = |reply| {
            pace.after(reply, pace.room(100), true, elapsed);
            pace.room(100).items
        };
        replies.iter().map(next).collect()
    }

    #[test]
    fn a_request_grows_with_quick_replies_and_shrinks_with_repeated_overload() {
        let replies = [ACCEPTED, unavailable(None), unavailable(None), ACCEPTED];
        let mut pace = Pace::new(Limits::default(), TIME_LIMIT);
        assert_eq!(
            rooms(&mut pace, &replies, Duration::ZERO),
            [800, 800, 400, 1600]
        );
    }

    #[test]
    fn a_request_grows_again_however_slow_the_replies_are() {
        let mut pace = Pace::new(Limits::default(), TIME_LIMIT);
        assert_eq!(
            rooms(&mut pace, &vec![unavailable(None); 20], TIME_LIMIT)[19],
            1
        );
        assert_eq!(
            rooms(&mut pace, &vec![ACCEPTED; 9], TIME_LIMIT / 2)[6..],
            [128; 3]
        );
    }

    #[test]
    fn a_limit_holds_for_a_hundred_requests_and_is_then_doubled() {
        let mut pace = Pace::new(
            Limits {
                items: Some(150),
                bytes: None,
            },
            TIME_LIMIT,
        );
        assert_eq!(
            rooms(&mut pace, &vec![ACCEPTED; 100], Duration::ZERO)[98..],
            [150, 300]
        );
    }

    #[test]
    fn backoff_is_bounded_but_obeys_retry_after() {
        let mut pace = Pace::new(Limits::default(), TIME_LIMIT);
        let mut pause =
            |asked| pace.after(&unavailable(asked), Size::default(), false, Duration::ZERO);
        let pauses: Vec<_> = (0..100).map(|_| pause(None)).collect();
        assert!(pauses[0] <= FIRST_BACKOFF);
        assert!((LONGEST_BACKOFF / 2..=LONGEST_BACKOFF).contains(&pauses[99]));
        assert_eq!(pause(Some(Duration::from_mins(2))), Duration::from_mins(2));
    }
}
