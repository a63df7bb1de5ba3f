//! What to do after each reply, for every signal and transport. It does no I/O.

use std::time::Duration;

use crate::journal::Fate;
use crate::transport::Reply;

const FIRST_BATCH: usize = 200;
const QUICK: Duration = Duration::from_secs(1);
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const FIRST_SLOW_RETRY: Duration = Duration::from_secs(1);
const LONGEST_SLOW_RETRY: Duration = Duration::from_mins(1);
/// A `Retry-After` beyond this is taken for a mistake.
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub fate: Fate,
    pub pause: Duration,
}

/// The size of the next batch, and the wait before it.
#[derive(Debug)]
pub struct Pace {
    batch: usize,
    /// The endpoint has said that more is too large.
    ceiling: usize,
    failures: u32,
    random: fastrand::Rng,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            batch: FIRST_BATCH,
            ceiling: usize::MAX,
            failures: 0,
            random: fastrand::Rng::new(),
        }
    }
}

impl Pace {
    pub fn batch(&self) -> usize {
        self.batch
    }

    /// `items` were sent, and `reply` came after `elapsed`.
    pub fn after(&mut self, reply: &Reply, items: usize, elapsed: Duration) -> Verdict {
        let at_once = |fate| Verdict {
            fate,
            pause: Duration::ZERO,
        };
        match *reply {
            Reply::Accepted { .. } => {
                self.failures = 0;
                if elapsed < QUICK {
                    self.batch = self.batch.max(items.saturating_mul(2)).min(self.ceiling);
                }
                at_once(Fate::Acknowledged)
            }
            Reply::TooLarge(_) if items > 1 => {
                self.ceiling = items / 2;
                self.batch = self.ceiling;
                at_once(Fate::NeverArrived)
            }
            Reply::TooLarge(_) | Reply::Refused(_) => {
                // One item that is too large says nothing about the size of a batch.
                (self.failures, self.ceiling) =
                    (0, if items == 1 { usize::MAX } else { self.ceiling });
                at_once(Fate::Refused)
            }
            Reply::Unavailable {
                fate,
                overloaded,
                retry_after,
                ..
            } => {
                if overloaded && self.failures > 0 && items > 0 {
                    self.batch = items.div_ceil(2);
                }
                let backoff = self.back_off(FIRST_BACKOFF, LONGEST_BACKOFF);
                Verdict {
                    fate,
                    pause: backoff.max(retry_after.unwrap_or_default().min(LONGEST_PAUSE)),
                }
            }
            Reply::Blocked { fate, .. } => Verdict {
                fate,
                pause: self.back_off(FIRST_SLOW_RETRY, LONGEST_SLOW_RETRY),
            },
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

    fn unavailable(retry_after: Option<Duration>) -> Reply {
        Reply::Unavailable {
            reason: String::new(),
            fate: Fate::MayHaveArrived,
            overloaded: true,
            retry_after,
        }
    }

    fn batches(pace: &mut Pace, replies: &[Reply]) -> Vec<usize> {
        let next = |reply| {
            pace.after(reply, pace.batch(), Duration::ZERO);
            pace.batch()
        };
        replies.iter().map(next).collect()
    }

    #[test]
    fn a_batch_grows_with_quick_replies_and_shrinks_with_repeated_overload() {
        let replies = [
            ACCEPTED,
            ACCEPTED,
            unavailable(None),
            unavailable(None),
            ACCEPTED,
        ];
        assert_eq!(
            batches(&mut Pace::default(), &replies),
            [400, 800, 800, 400, 800]
        );
    }

    #[test]
    fn too_large_halves_for_good_and_refuses_only_a_single_item() {
        let (mut pace, too_large) = (Pace::default(), Reply::TooLarge(String::new()));
        assert_eq!(
            batches(&mut pace, &[too_large.clone(), ACCEPTED]),
            [100, 100]
        );
        assert_eq!(
            pace.after(&too_large, 1, Duration::ZERO).fate,
            Fate::Refused
        );
    }

    #[test]
    fn backoff_is_bounded_but_obeys_retry_after() {
        let mut pace = Pace::default();
        let pauses: Vec<_> = (0..100)
            .map(|_| pace.after(&unavailable(None), 1, Duration::ZERO).pause)
            .collect();
        assert!(
            pauses[0] <= FIRST_BACKOFF
                && (LONGEST_BACKOFF / 2..=LONGEST_BACKOFF).contains(&pauses[99])
        );
        let asked = Duration::from_mins(2);
        assert_eq!(
            pace.after(&unavailable(Some(asked)), 1, Duration::ZERO)
                .pause,
            asked
        );
    }
}
