//! What an exporter tells the user of its replies: in the log, in `status`, and at an exit.

use crate::export::Destination;
use crate::model::{Millis, Signal};
use crate::store::QueueState;
use crate::transport::Reply;

/// Since the exporter was made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub sent: u64,
    pub refused: u64,
    pub rejected: u64,
    /// Why the last request failed; absent once one is accepted.
    pub problem: Option<String>,
    /// Why something was last refused.
    pub refusal: Option<String>,
}

/// What is worth storing of a reply. An idle bridge writes nothing, so a heartbeat seldom has any.
#[derive(Default)]
pub struct News {
    success: Option<Millis>,
    error: Option<(Millis, String)>,
    rejected: u64,
}

impl News {
    pub fn apply_to(self, state: &mut QueueState) {
        state.last_success = self.success.or(state.last_success);
        state.last_error = self.error.or(state.last_error.take());
        state.rejected += self.rejected;
    }
}

pub struct Notes {
    /// Of the queue, as the log calls it.
    pub name: String,
    signal: Signal,
    pub totals: Totals,
    /// The last warning, which is not given twice in a row.
    said: String,
    is_stored_as_failing: bool,
}

impl Notes {
    pub fn new(destination: &str, signal: Signal, state: &QueueState) -> Self {
        let failed = state.last_error.as_ref().map(|(time, _)| *time);
        Self {
            name: match destination {
                Destination::DEFAULT => signal.to_string(),
                _ => format!("{signal} for {destination}"),
            },
            signal,
            totals: Totals::default(),
            said: String::new(),
            is_stored_as_failing: state.last_success.is_none() || failed > state.last_success,
        }
    }

    /// `reply` has settled this many items.
    pub fn note(&mut self, reply: &Reply, items: u64, now: Millis) -> News {
        let (reason, mut news) = (reply.reason(), News::default());
        let warning = match *reply {
            Reply::Accepted { rejected, .. } => {
                if self.totals.problem.take().is_some() {
                    tracing::info!("{}: the endpoint accepts again", self.name);
                    self.said.clear();
                }
                self.totals.sent += items;
                self.totals.rejected += rejected;
                if items > 0 || self.is_stored_as_failing && self.said.is_empty() {
                    (news.success, news.rejected) = (Some(now), rejected);
                    self.is_stored_as_failing = false;
                }
                (rejected > 0 || !reason.is_empty())
                    .then(|| format!("the endpoint rejected {rejected}: {reason}"))
            }
            Reply::TooLarge(_) | Reply::Refused(_) => {
                self.totals.refused += items;
                self.totals.refusal = Some(reason.to_owned());
                Some(match self.signal {
                    Signal::Metrics => {
                        format!("refused, and tried again at the next interval: {reason}")
                    }
                    Signal::Logs | Signal::Traces => {
                        format!("refused, and kept for `kimi-otel resend`: {reason}")
                    }
                })
            }
            Reply::Unavailable { .. } | Reply::Blocked { .. } => {
                self.totals.problem = Some(reason.to_owned());
                Some(reason.to_owned())
            }
        };
        if let Some(warning) = warning.filter(|warning| items > 0 || *warning != self.said) {
            if warning != self.said {
                tracing::warn!("{}: {warning}", self.name);
                self.said.clone_from(&warning);
            }
            self.is_stored_as_failing = true;
            news.error = Some((now, warning));
        }
        news
    }
}
