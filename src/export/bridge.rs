//! The bridge as a whole: catch up, follow, deliver, stop.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::supervisor::{Delivery, Order, Supervisor};
use super::{
    BridgeError, Ending, Exporter, Machine, Observer, Outcome, Permit, Progress, Purpose, Reader,
    Reload, Reloaded, Route, Scope, Status, Stopper, open_exporters,
};
use crate::ingest::{Follower, Look, Reading, Scan};
use crate::kimi::layout::WirePath;
use crate::model::Millis;
use crate::store::{Meta, SharedStore, StoreError, Survives};
use crate::transport::Cancel;

/// Keeps a failed export within 30 s of its last progress.
const PATIENCE: Duration = Duration::from_secs(25);
/// The whole time that a stop may take to flush.
const FLUSH_TIME: Duration = Duration::from_secs(4);
/// We look every few seconds, so a longer gap means that the machine was asleep.
const SLEEP: Duration = Duration::from_secs(15);

/// All that the settings decide.
pub struct Setup {
    pub reading: Reading,
    pub routes: Vec<Route>,
    /// Ends the requests of all `routes`.
    pub cancel: Cancel,
}

pub struct Bridge {
    store: SharedStore,
    reading: Reading,
    purpose: Purpose,
    reader: Reader,
    exporters: Vec<Exporter>,
    cancel: Cancel,
    stopper: Stopper,
}

impl Bridge {
    pub fn new(
        store: SharedStore,
        setup: Setup,
        purpose: Purpose,
        stopper: Stopper,
    ) -> Result<Self, StoreError> {
        let Setup {
            reading,
            routes,
            cancel,
        } = setup;
        let keeps_projects = reading.project_labels || purpose == Purpose::Resend;
        let reader = Reader::new(store.clone(), reading.clone(), keeps_projects)?;
        let exporters = open_exporters(
            &store,
            routes,
            reader.exclusions(),
            &reading.prices,
            &Machine::this(),
            purpose,
            Millis::now(),
        )?;
        let bridge = Self {
            store,
            reading,
            purpose,
            reader,
            exporters,
            cancel,
            stopper,
        };
        bridge.note_config_problem(None).map(|()| bridge)
    }

    /// Catches up and delivers. For [`Purpose::Final`], calls and turns no longer wait for their ends.
    pub fn export(mut self, progress: &dyn Fn(Progress)) -> Result<Outcome, BridgeError> {
        if self.pass(Scope::Everything, None, progress)?.is_break() {
            return self.outcome(None);
        }
        if self.purpose == Purpose::Final {
            self.reader.release_all(Millis::now())?;
        }
        self.deliver(progress)
    }

    /// Delivers what the journal has, and reads nothing.
    pub fn deliver(mut self, progress: &dyn Fn(Progress)) -> Result<Outcome, BridgeError> {
        let (permit, mut stopped): (Permit, _) = (Arc::new(|| true), None);
        let deliveries =
            self.supervise(Order::Drain(PATIENCE), &permit)
                .drain(PATIENCE, |items| {
                    progress(Progress::Sent { items });
                    !self.stopper.is_asked()
                        || stopped.get_or_insert_with(Instant::now).elapsed() < FLUSH_TIME
                })?;
        self.outcome(Some(deliveries))
    }

    /// Catches up, then follows the wires until it is stopped or its settings change.
    pub fn run(
        mut self,
        settings: &mut dyn Reload,
        progress: &dyn Fn(Progress),
    ) -> Result<Ending, BridgeError> {
        let (mut follower, permit) = (Follower::new(self.reading.clone()), settings.permit());
        self.stopper.wake_by(follower.waker());
        // Nothing is sent before all is journalled: Loki refuses entries far behind its newest.
        if self
            .pass(Scope::Everything, Some(&mut follower), progress)?
            .is_break()
        {
            return Ok(Ending::Stopped(self.outcome(None)?.into()));
        }
        progress(Progress::Following);
        let supervisor = self.supervise(Order::Stay, &permit);
        let (mut problem, mut last_look) = (None, Millis::now());
        while !self.stopper.is_asked() {
            let look = follower.wait(self.reader.polled());
            supervisor.check()?;
            self.store.lock().check_in_place()?;
            if !permit() {
                let problem = match settings.reload() {
                    Reloaded::New => {
                        return supervisor
                            .halt(|| !self.stopper.is_asked())
                            .map(|()| Ending::Outdated);
                    }
                    Reloaded::Same => None,
                    Reloaded::Rejected(problem) => Some(problem),
                };
                problem.iter().for_each(|problem| {
                    tracing::error!("the old settings stay in force: {problem}")
                });
                if let Err(error) = self.note_config_problem(problem) {
                    tracing::error!("{error}");
                }
            }
            let scope = match &look {
                Look::At(wires) if problem.is_none() => Scope::Only(wires),
                _ => Scope::Everything,
            };
            match self.follow(scope, &mut follower, &mut last_look) {
                Ok(has_news) => {
                    problem = None;
                    if has_news {
                        supervisor.wake();
                    }
                }
                // The wires keep what could not be stored, so a full disk is waited out.
                Err(error) if error.fault.may_pass() => {
                    if problem.replace(error.to_string()) != problem {
                        tracing::error!("{error}");
                    }
                }
                Err(error) => return Err(error.into()),
            }
        }
        self.flush(supervisor)
            .map(|outcome| Ending::Stopped(outcome.into()))
    }

    fn follow(
        &mut self,
        scope: Scope<'_>,
        follower: &mut Follower,
        last_look: &mut Millis,
    ) -> Result<bool, StoreError> {
        let now = Millis::now();
        let gap = Duration::from_millis(now.since(std::mem::replace(last_look, now)));
        if gap > SLEEP {
            self.reader.slept(gap)?;
        }
        Ok(self.pass(scope, Some(follower), &|_| {})? == ControlFlow::Continue(true))
    }

    fn flush(mut self, supervisor: Supervisor) -> Result<Outcome, BridgeError> {
        let began = Instant::now();
        let mut in_time = |_, _| match began.elapsed() < FLUSH_TIME / 2 {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let _ = self
            .reader
            .pass(Scope::Everything, Millis::now(), &mut in_time)?;
        let deliveries = supervisor.drain(FLUSH_TIME / 2, |_| began.elapsed() < FLUSH_TIME)?;
        self.note_config_problem(None)?;
        self.outcome(Some(deliveries))
    }

    fn supervise(&mut self, order: Order, permit: &Permit) -> Supervisor {
        Supervisor::start(
            std::mem::take(&mut self.exporters),
            order,
            permit,
            self.cancel.clone(),
        )
    }

    fn pass(
        &mut self,
        scope: Scope<'_>,
        follower: Option<&mut Follower>,
        progress: &dyn Fn(Progress),
    ) -> Result<ControlFlow<(), bool>, StoreError> {
        let mut observer = Onlooker {
            stopper: &self.stopper,
            follower,
            progress,
        };
        self.reader.pass(scope, Millis::now(), &mut observer)
    }

    fn note_config_problem(&self, problem: Option<String>) -> Result<(), StoreError> {
        self.store
            .lock()
            .write(Survives::Kill, |tx| tx.set(Meta::CONFIG_PROBLEM, &problem))
    }

    fn outcome(self, deliveries: Option<Vec<Delivery>>) -> Result<Outcome, BridgeError> {
        let contents = self.store.lock().read(|tx| tx.contents())?;
        Ok(Outcome {
            unread: self.reader.unread(),
            interrupted: deliveries.is_none(),
            deliveries: deliveries.unwrap_or_default(),
            status: Status::new(contents, &self.reading.prices),
        })
    }
}

struct Onlooker<'a> {
    stopper: &'a Stopper,
    follower: Option<&'a mut Follower>,
    progress: &'a dyn Fn(Progress),
}

impl Observer for Onlooker<'_> {
    fn read(&mut self, bytes: u64, of: u64) -> ControlFlow<()> {
        (self.progress)(Progress::Read { bytes, of });
        match self.stopper.is_asked() {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    fn scanned(&mut self, scan: &Scan) {
        self.follower
            .iter_mut()
            .for_each(|follower| follower.cover(scan));
    }

    fn changed(&mut self, wire: &WirePath) {
        self.follower
            .iter_mut()
            .for_each(|follower| follower.resume(wire));
    }
}
