//! A thread for each exporter, so that each drains on its own. If one cannot go on, neither can the bridge.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::{BridgeError, Exporter, Permit, Step, Totals};
use crate::model::{Millis, Signal};
use crate::store::StoreError;
use crate::transport::Cancel;

/// At an exit, a failure that needs a person gets this many more tries.
const TRIES_WHEN_BLOCKED: u32 = 3;
const AFTER_STORE_ERROR: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

#[derive(Clone, Debug)]
pub struct Delivery {
    pub destination: String,
    pub signal: Signal,
    pub endpoint: String,
    pub totals: Totals,
    /// All that was ready has been settled.
    pub drained: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Stay,
    /// Send all that is ready and end, or give up after this long with no progress.
    Drain(Duration),
    Halt,
}

struct Worker {
    delivery: Delivery,
    last_progress: Instant,
    /// A local reader may take its time.
    is_timed: bool,
    has_ended: bool,
}

struct Board {
    order: Order,
    workers: Vec<Worker>,
    failure: Option<BridgeError>,
}

#[derive(Clone)]
struct SharedBoard(Arc<Mutex<Board>>);

impl SharedBoard {
    fn with<T>(&self, change: impl FnOnce(&mut Board) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub struct Supervisor {
    board: SharedBoard,
    bells: Vec<(Signal, SyncSender<()>)>,
    /// Disconnects when the last thread has ended.
    ended: Receiver<()>,
    cancel: Cancel,
}

impl Supervisor {
    pub fn start(exporters: Vec<Exporter>, order: Order, permit: &Permit, cancel: Cancel) -> Self {
        let worker = |exporter: &Exporter| Worker {
            delivery: Delivery {
                destination: exporter.destination.clone(),
                signal: exporter.signal,
                endpoint: exporter.transport().to_string(),
                totals: Totals::default(),
                drained: false,
            },
            last_progress: Instant::now(),
            is_timed: exporter.transport().is_endpoint(),
            has_ended: false,
        };
        let workers = exporters.iter().map(worker).collect();
        let board = SharedBoard(Arc::new(Mutex::new(Board {
            order,
            workers,
            failure: None,
        })));
        let (alive, ended) = mpsc::channel::<()>();
        let spawn = |(number, exporter): (usize, Exporter)| {
            let ((bell, rung), signal) = (mpsc::sync_channel(1), exporter.signal);
            let post = Post {
                number,
                board: board.clone(),
                bell: rung,
                permit: permit.clone(),
            };
            let alive = alive.clone();
            thread::spawn(move || {
                post.serve(exporter);
                drop(alive);
            });
            (signal, bell)
        };
        Self {
            bells: exporters.into_iter().enumerate().map(spawn).collect(),
            board,
            ended,
            cancel,
        }
    }

    /// The journal has new events. Counters take them at their next round.
    pub fn wake(&self) {
        self.ring(|signal| signal != Signal::Metrics);
    }

    pub fn check(&self) -> Result<(), BridgeError> {
        self.board
            .with(|board| board.failure.take())
            .map_or(Ok(()), Err)
    }

    /// Lets the exporters drain, each until `patience` passes without progress, or `go_on` says no.
    pub fn drain(
        self,
        patience: Duration,
        mut go_on: impl FnMut(u64) -> bool,
    ) -> Result<Vec<Delivery>, BridgeError> {
        self.give(Order::Drain(patience));
        while self.is_running_after(LOOK_AGAIN) {
            self.check()?;
            let is_done = |worker: &Worker| {
                worker.has_ended || worker.is_timed && worker.last_progress.elapsed() > patience
            };
            let sent = |board: &Board| {
                board
                    .workers
                    .iter()
                    .map(|worker| worker.delivery.totals.sent)
                    .sum()
            };
            let (are_done, sent) = self
                .board
                .with(|board| (board.workers.iter().all(is_done), sent(board)));
            if are_done || !go_on(sent) {
                break;
            }
        }
        self.check()?;
        let deliveries = |board: &mut Board| {
            board
                .workers
                .iter()
                .map(|worker| worker.delivery.clone())
                .collect()
        };
        Ok(self.board.with(deliveries))
    }

    /// Ends the threads. A request in flight gets its answer, unless `go_on` says no.
    pub fn halt(self, go_on: impl Fn() -> bool) -> Result<(), BridgeError> {
        self.give(Order::Halt);
        while self.is_running_after(LOOK_AGAIN) {
            if !go_on() {
                self.cancel.cancel();
            }
        }
        self.check()
    }

    fn give(&self, order: Order) {
        self.board.with(|board| {
            board.order = order;
            board
                .workers
                .iter_mut()
                .for_each(|worker| worker.last_progress = Instant::now());
        });
        self.ring(|_| true);
    }

    fn ring(&self, is_woken: impl Fn(Signal) -> bool) {
        for (_, bell) in self.bells.iter().filter(|(signal, _)| is_woken(*signal)) {
            // A bell that has rung already needs no second ring.
            let _ = bell.try_send(());
        }
    }

    fn is_running_after(&self, wait: Duration) -> bool {
        self.ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout)
    }
}

/// A request that is cut off is as safe as a crash.
impl Drop for Supervisor {
    fn drop(&mut self) {
        self.give(Order::Halt);
        self.cancel.cancel();
    }
}

/// What one exporter's thread sees of its supervisor.
struct Post {
    number: usize,
    board: SharedBoard,
    bell: Receiver<()>,
    permit: Permit,
}

impl Post {
    fn serve(&self, exporter: Exporter) {
        let (signal, destination) = (exporter.signal, exporter.destination.clone());
        let failure = match catch_unwind(AssertUnwindSafe(|| self.work(exporter))) {
            Ok(outcome) => outcome.err().map(BridgeError::from),
            Err(_) => Some(BridgeError::Died {
                signal,
                destination,
            }),
        };
        self.board.with(|board| {
            board.workers[self.number].has_ended = true;
            board.failure = board.failure.take().or(failure);
        });
    }

    fn work(&self, mut exporter: Exporter) -> Result<(), StoreError> {
        let (mut is_hurried, mut blocked, mut said) = (false, 0, String::new());
        loop {
            // Read before the step, so that an exit is never decided on an older view of the journal.
            let order = self.board.with(|board| board.order);
            match order {
                Order::Halt => return Ok(()),
                Order::Drain(_) if !std::mem::replace(&mut is_hurried, true) => exporter.hurry(),
                Order::Drain(_) | Order::Stay => {}
            }
            let step = exporter.step(Millis::now(), &*self.permit);
            let mut totals = exporter.totals().clone();
            let step = match step {
                // A full disk is waited out.
                Err(error) if error.fault.may_pass() => {
                    if std::mem::replace(&mut said, error.to_string()) != said {
                        tracing::error!("{said}");
                    }
                    totals.problem = Some(said.clone());
                    Step::Failed {
                        pause: AFTER_STORE_ERROR,
                        needs_a_person: true,
                    }
                }
                step => step?,
            };
            let drained = is_hurried && (matches!(step, Step::Idle(_)) || exporter.is_finished());
            self.board.with(|board| {
                let worker = &mut board.workers[self.number];
                (worker.delivery.totals, worker.delivery.drained) = (totals, drained);
                if step == Step::Progressed {
                    worker.last_progress = Instant::now();
                }
            });
            match step {
                _ if drained => return Ok(()),
                Step::Progressed => blocked = 0,
                Step::Idle(rest) => _ = self.bell.recv_timeout(rest),
                Step::Failed {
                    pause,
                    needs_a_person,
                } => {
                    blocked += u32::from(needs_a_person && is_hurried);
                    if blocked > TRIES_WHEN_BLOCKED
                        || matches!(order, Order::Drain(patience) if pause > patience)
                    {
                        return Ok(());
                    }
                    self.sit_out(pause, order);
                }
            }
        }
    }

    /// New events do not end a pause, but a new order does.
    fn sit_out(&self, pause: Duration, order: Order) {
        let end = Instant::now() + pause;
        while self.board.with(|board| board.order) == order
            && self
                .bell
                .recv_timeout(end.saturating_duration_since(Instant::now()))
                .is_ok()
        {}
    }
}
