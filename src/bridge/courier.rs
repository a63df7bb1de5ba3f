//! Delivers one signal: takes a request from its feed, sends it, and settles it by the reply.

use std::time::{Duration, Instant};

use super::Settings;
use super::counter_feed::CounterFeed;
use super::record_feed::RecordFeed;
use crate::journal::{Fate, JournalError, SharedJournal, SignalRecord};
use crate::otlp::{Envelope, Pace, Request};
use crate::signal::Signal;
use crate::time::Millis;
use crate::transport::{Reply, Transport};

/// What a courier carries. Each `next` that gives a request is followed by one `settle`, or by a crash.
pub(super) trait Feed: Send {
    /// `None` if nothing is to be sent now.
    fn next(
        &mut self,
        most_items: usize,
        most_bytes: usize,
        now: Millis,
    ) -> Result<Option<Request>, JournalError>;

    fn settle(&mut self, fate: Fate, now: Millis) -> Result<(), JournalError>;

    /// How long it can rest, unless the journal changes.
    fn rest(&self, now: Millis) -> Duration;

    /// From now on nothing waits for its time.
    fn hurry(&mut self) {}

    /// It will never have more, whatever became of its last request.
    fn is_finished(&self) -> bool {
        false
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// All that is ready has been settled.
    Idle(Duration),
    Progressed,
    Failed {
        pause: Duration,
        needs_a_person: bool,
    },
}

/// Since the courier was made.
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

pub struct Courier {
    signal: Signal,
    journal: SharedJournal,
    feed: Box<dyn Feed>,
    transport: Box<dyn Transport>,
    pace: Pace,
    record: SignalRecord,
    totals: Totals,
    /// The last warning, which is not given twice in a row.
    said: String,
}

impl Courier {
    pub fn new(
        signal: Signal,
        journal: &SharedJournal,
        settings: &Settings,
        envelope: &Envelope,
        transport: Box<dyn Transport>,
        now: Millis,
    ) -> Result<Self, JournalError> {
        let feed: Box<dyn Feed> = match signal {
            Signal::Metrics => Box::new(CounterFeed::new(
                journal,
                settings,
                envelope,
                transport.is_endpoint(),
                now,
            )?),
            Signal::Logs | Signal::Traces => {
                Box::new(RecordFeed::new(signal, journal, settings, envelope)?)
            }
        };
        let record = journal.lock().signal_record(signal)?;
        let (pace, totals, said) = Default::default();
        Ok(Self {
            signal,
            journal: journal.clone(),
            feed,
            transport,
            pace,
            record,
            totals,
            said,
        })
    }

    pub fn signal(&self) -> Signal {
        self.signal
    }

    pub fn endpoint(&self) -> String {
        self.transport.to_string()
    }

    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    /// Prepares for an exit: counters show their values without waiting for an interval.
    pub fn hurry(&mut self) {
        self.feed.hurry();
    }

    pub(super) fn is_finished(&self) -> bool {
        self.feed.is_finished()
    }

    /// Sends at most one request.
    pub fn step(&mut self, now: Millis) -> Result<Step, JournalError> {
        let Some(Request { body, items }) =
            self.feed
                .next(self.pace.batch(), self.transport.most_bytes(), now)?
        else {
            return Ok(Step::Idle(self.feed.rest(now)));
        };
        let (bytes, began) = (body.len(), Instant::now());
        let reply = self.transport.send(body);
        let verdict = self.pace.after(&reply, items, began.elapsed());
        tracing::debug!(
            "{}: {items} items, {bytes} bytes, {:?} in {:?}",
            self.signal,
            verdict.fate,
            began.elapsed()
        );
        self.feed.settle(verdict.fate, now)?;
        self.note(&reply, verdict.fate, items as u64, now)?;
        Ok(match reply {
            Reply::Unavailable { .. } => Step::Failed {
                pause: verdict.pause,
                needs_a_person: false,
            },
            Reply::Blocked { .. } => Step::Failed {
                pause: verdict.pause,
                needs_a_person: true,
            },
            _ => Step::Progressed,
        })
    }

    fn note(
        &mut self,
        reply: &Reply,
        fate: Fate,
        items: u64,
        now: Millis,
    ) -> Result<(), JournalError> {
        let (signal, reason) = (self.signal, reply.reason());
        let warning = match (reply, fate) {
            (&Reply::Accepted { rejected, .. }, _) => {
                if self.totals.problem.take().is_some() {
                    tracing::info!("{signal}: the endpoint accepts again");
                    self.said.clear();
                }
                self.totals.sent += items;
                self.totals.rejected += rejected;
                self.record.rejected += rejected;
                self.record.last_success = Some(now);
                (rejected > 0 || !reason.is_empty())
                    .then(|| format!("the endpoint rejected {rejected}: {reason}"))
            }
            (_, Fate::Refused) => {
                self.totals.refused += items;
                self.totals.refusal = Some(reason.to_owned());
                let cure = if signal == Signal::Metrics {
                    "tried again at the next interval"
                } else {
                    "kept for `kimi-otel resend`"
                };
                Some(format!("refused, and {cure}: {reason}"))
            }
            (Reply::TooLarge(_), _) => None,
            _ => {
                self.totals.problem = Some(reason.to_owned());
                Some(reason.to_owned())
            }
        };
        // An idle bridge writes nothing, so a heartbeat is stored only when it is news.
        let mut is_news = items > 0
            || fate == Fate::Acknowledged && self.said.is_empty() && self.is_stored_as_failing()?;
        if let Some(warning) = warning {
            if warning != self.said {
                tracing::warn!("{signal}: {warning}");
                self.said.clone_from(&warning);
                is_news = true;
            }
            self.record.last_error = Some((now, warning));
        }
        if is_news {
            self.journal.lock().note_signal(signal, &self.record)
        } else {
            Ok(())
        }
    }

    fn is_stored_as_failing(&self) -> Result<bool, JournalError> {
        let stored = self.journal.lock().signal_record(self.signal)?;
        Ok(stored.last_success.is_none()
            || stored.last_error.map(|(time, _)| time) > stored.last_success)
    }
}
