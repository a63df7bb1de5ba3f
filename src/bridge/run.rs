//! The bridge as a whole: catch up, follow, deliver, stop.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::crew::{Crew, Delivery};
use super::follow::{Alarm, Follower, Look};
use super::{Courier, Ingest, Scope, Settings};
use crate::journal::{Installation, Journal, JournalError, SharedJournal, Status};
use crate::otlp::Envelope;
use crate::signal::Signal;
use crate::time::Millis;
use crate::transport::Transport;

/// Keeps a failed export within 30 s of its last progress.
const PATIENCE: Duration = Duration::from_secs(25);
/// The whole time that a stop may take to flush.
const FLUSH_TIME: Duration = Duration::from_secs(4);

pub type Transports = BTreeMap<Signal, Box<dyn Transport>>;

/// Asks a bridge to flush and return, from any thread.
#[derive(Clone, Default)]
pub struct Stopper {
    asked: Arc<AtomicBool>,
    alarm: Arc<Mutex<Option<Alarm>>>,
}

impl Stopper {
    pub fn stop(&self) {
        self.asked.store(true, Ordering::Relaxed);
        self.alarm
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .for_each(Alarm::ring);
    }

    fn is_asked(&self) -> bool {
        self.asked.load(Ordering::Relaxed)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Progress {
    Read {
        bytes: u64,
        of: u64,
    },
    Sent {
        items: u64,
    },
    /// The catch-up is journalled, and `run` goes on to follow.
    Following,
}

#[derive(Debug)]
pub struct Outcome {
    pub deliveries: BTreeMap<Signal, Delivery>,
    pub status: Status,
    /// Stopped before the wires were read to their ends.
    pub interrupted: bool,
}

impl Outcome {
    /// Everything was read, and all that was ready was acknowledged.
    pub fn is_complete(&self) -> bool {
        let delivered = |delivery: &Delivery| delivery.drained && delivery.totals.refused == 0;
        !self.interrupted
            && self.status.unreadable.is_empty()
            && self.deliveries.values().all(delivered)
    }
}

pub struct Bridge {
    journal: SharedJournal,
    settings: Settings,
    ingest: Ingest,
    couriers: Vec<Courier>,
    stopper: Stopper,
    patience: Duration,
}

impl Bridge {
    /// `transports` has one for each selected signal.
    pub fn new(
        mut journal: Journal,
        installation: &Installation,
        settings: Settings,
        transports: Transports,
    ) -> Result<Self, JournalError> {
        note_run(&mut journal, &settings, &transports)?;
        Self::for_resend(journal, installation, settings, transports)
    }

    /// A bridge whose settings are not remembered as those of the last run.
    pub fn for_resend(
        journal: Journal,
        installation: &Installation,
        settings: Settings,
        transports: Transports,
    ) -> Result<Self, JournalError> {
        let journal = SharedJournal::new(journal);
        let patience = if transports.values().any(|transport| transport.is_endpoint()) {
            PATIENCE
        } else {
            Duration::MAX
        };
        let envelope = Envelope::new(
            &settings.labels,
            settings.reading.project_labels,
            installation,
        );
        let courier = |(signal, transport)| {
            Courier::new(
                signal,
                &journal,
                &settings,
                &envelope,
                transport,
                Millis::now(),
            )
        };
        let couriers = transports
            .into_iter()
            .map(courier)
            .collect::<Result<_, _>>()?;
        let ingest = Ingest::new(journal.clone(), settings.reading.clone())?;
        Ok(Self {
            journal,
            settings,
            ingest,
            couriers,
            stopper: Stopper::default(),
            patience,
        })
    }

    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Catches up and delivers. With `release_held`, calls and turns no longer wait for their ends.
    pub fn export(
        mut self,
        release_held: bool,
        progress: &dyn Fn(Progress),
    ) -> Result<Outcome, JournalError> {
        if self.pass(Scope::Everything, progress)?.is_break() {
            return self.outcome(None);
        }
        if release_held {
            self.ingest.release_all(Millis::now())?;
        }
        self.drain(progress)
    }

    /// Delivers what the journal has, and reads nothing.
    pub fn deliver(self, progress: &dyn Fn(Progress)) -> Result<Outcome, JournalError> {
        let mut outcome = self.drain(progress)?;
        // What the last run could not read is no fault of this one.
        outcome.status.unreadable.clear();
        Ok(outcome)
    }

    fn drain(mut self, progress: &dyn Fn(Progress)) -> Result<Outcome, JournalError> {
        let mut stopped = None;
        let deliveries = Crew::start(std::mem::take(&mut self.couriers), Some(self.patience))
            .finish(self.patience, |items| {
                progress(Progress::Sent { items });
                !self.stopper.is_asked()
                    || stopped.get_or_insert_with(Instant::now).elapsed() < FLUSH_TIME
            });
        self.outcome(Some(deliveries))
    }

    /// Catches up, then follows the wires until stopped.
    pub fn run(mut self, progress: &dyn Fn(Progress)) -> Result<Outcome, JournalError> {
        let mut follower = Follower::new(self.settings.reading.clone());
        *self
            .stopper
            .alarm
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(follower.alarm());
        // Nothing is sent before all is journalled: Loki refuses entries far behind its newest.
        if self.pass(Scope::Everything, progress)?.is_break() {
            return self.outcome(None);
        }
        progress(Progress::Following);
        let crew = Crew::start(std::mem::take(&mut self.couriers), None);
        let mut problem = None;
        while !self.stopper.is_asked() {
            let look = follower.wait(self.ingest.recent(), self.ingest.wire_count());
            let scope = match &look {
                Look::At(wires) if problem.is_none() => Scope::Only(wires),
                _ => Scope::Everything,
            };
            match self.pass(scope, &|_| {}) {
                Ok(flow) => {
                    problem = None;
                    if flow == ControlFlow::Continue(true) {
                        crew.wake();
                    }
                }
                // The wires keep what could not be stored, so a full disk is waited out.
                Err(error) if error.fault.may_pass() => {
                    if problem.replace(error.to_string()) != problem {
                        tracing::error!("{error}");
                    }
                }
                Err(error) => return Err(error),
            }
        }
        let began = Instant::now();
        let mut in_time = |_, _| {
            if began.elapsed() < FLUSH_TIME / 2 {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let _ = self
            .ingest
            .pass(Scope::Everything, Millis::now(), &mut in_time)?;
        let deliveries = crew.finish(FLUSH_TIME / 2, |_| began.elapsed() < FLUSH_TIME);
        self.outcome(Some(deliveries))
    }

    fn pass(
        &mut self,
        scope: Scope<'_>,
        progress: &dyn Fn(Progress),
    ) -> Result<ControlFlow<(), bool>, JournalError> {
        self.ingest.pass(scope, Millis::now(), &mut |bytes, of| {
            progress(Progress::Read { bytes, of });
            if self.stopper.is_asked() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })
    }

    fn outcome(
        self,
        deliveries: Option<BTreeMap<Signal, Delivery>>,
    ) -> Result<Outcome, JournalError> {
        let status = self.journal.lock().status()?;
        Ok(Outcome {
            interrupted: deliveries.is_none(),
            deliveries: deliveries.unwrap_or_default(),
            status,
        })
    }
}

fn note_run(
    journal: &mut Journal,
    settings: &Settings,
    transports: &Transports,
) -> Result<(), JournalError> {
    let mut run = journal.last_run()?;
    run.selection = settings.selection.clone();
    let mut moved = false;
    for (&signal, transport) in transports {
        let endpoint = transport.to_string();
        let before = run.endpoints.insert(signal, endpoint.clone());
        moved |= before.is_some_and(|before| before != endpoint)
            && journal.signal_record(signal)?.last_success.is_some();
    }
    if moved {
        tracing::warn!(
            "the endpoint has changed; `kimi-otel resend --since DATE` gives it what the old one got"
        );
    }
    journal.note_run(&run)
}
