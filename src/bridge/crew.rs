//! A thread for each courier, so that each signal drains on its own.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::{Courier, Step, Totals};
use crate::signal::Signal;
use crate::time::Millis;

/// At an exit, a failure that needs a person gets this many more tries.
const TRIES_WHEN_BLOCKED: u32 = 3;
const AFTER_JOURNAL_ERROR: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default)]
pub struct Delivery {
    pub endpoint: String,
    pub totals: Totals,
    /// All that was ready has been settled.
    pub drained: bool,
}

struct Board {
    deliveries: BTreeMap<Signal, Delivery>,
    last_progress: Instant,
    /// Set at an exit: how long to go on without progress.
    patience: Option<Duration>,
}

#[derive(Clone)]
struct SharedBoard(Arc<Mutex<Board>>);

impl SharedBoard {
    fn with<T>(&self, change: impl FnOnce(&mut Board) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub struct Crew {
    board: SharedBoard,
    bells: Vec<SyncSender<()>>,
    /// Disconnects when the last thread has ended.
    ended: Receiver<()>,
}

impl Crew {
    /// With `patience`, the couriers drain and end; without, they stay until [`Crew::finish`].
    pub fn start(couriers: Vec<Courier>, patience: Option<Duration>) -> Self {
        let deliveries = couriers
            .iter()
            .map(|courier| {
                (
                    courier.signal(),
                    Delivery {
                        endpoint: courier.endpoint(),
                        ..Delivery::default()
                    },
                )
            })
            .collect();
        let board = SharedBoard(Arc::new(Mutex::new(Board {
            deliveries,
            last_progress: Instant::now(),
            patience,
        })));
        let (alive, ended) = mpsc::channel();
        let spawn = |courier| {
            let (bell, rung) = mpsc::sync_channel(1);
            let (board, alive): (_, Sender<()>) = (board.clone(), alive.clone());
            thread::spawn(move || {
                work(courier, &board, &rung);
                drop(alive);
            });
            bell
        };
        Self {
            bells: couriers.into_iter().map(spawn).collect(),
            board,
            ended,
        }
    }

    /// The journal has changed.
    pub fn wake(&self) {
        // A bell that has rung already needs no second ring.
        self.bells.iter().for_each(|bell| _ = bell.try_send(()));
    }

    /// Lets the couriers drain, until `patience` passes without progress or `go_on` says no.
    /// A thread that is still waiting for a reply is left behind, which is as safe as a crash.
    pub fn finish(
        self,
        patience: Duration,
        mut go_on: impl FnMut(u64) -> bool,
    ) -> BTreeMap<Signal, Delivery> {
        self.board
            .with(|board| (board.patience, board.last_progress) = (Some(patience), Instant::now()));
        self.wake();
        while self.ended.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
            let sent = |board: &Board| {
                board
                    .deliveries
                    .values()
                    .map(|delivery| delivery.totals.sent)
                    .sum()
            };
            let (stalled, sent) = self
                .board
                .with(|board| (board.last_progress.elapsed() > patience, sent(board)));
            if stalled || !go_on(sent) {
                break;
            }
        }
        self.board.with(|board| board.deliveries.clone())
    }
}

fn work(mut courier: Courier, board: &SharedBoard, bell: &Receiver<()>) {
    let signal = courier.signal();
    let (mut hurried, mut blocked, mut said) = (false, 0, String::new());
    loop {
        // Read before the step, so that an exit is never decided on an older view of the journal.
        let patience = board.with(|board| board.patience);
        if patience.is_some() && !std::mem::replace(&mut hurried, true) {
            courier.hurry();
        }
        let step = courier.step(Millis::now());
        let mut totals = courier.totals().clone();
        let step = step.unwrap_or_else(|error| {
            if said != error.to_string() {
                said = error.to_string();
                tracing::error!("{said}");
            }
            totals.problem = Some(said.clone());
            Step::Failed {
                pause: AFTER_JOURNAL_ERROR,
                needs_a_person: true,
            }
        });
        let drained = hurried && (matches!(step, Step::Idle(_)) || courier.is_finished());
        board.with(|board| {
            board.deliveries.insert(
                signal,
                Delivery {
                    endpoint: courier.endpoint(),
                    totals,
                    drained,
                },
            );
            if step == Step::Progressed {
                board.last_progress = Instant::now();
            }
        });
        match step {
            _ if drained => return,
            Step::Progressed => blocked = 0,
            Step::Idle(rest) if bell.recv_timeout(rest) == Err(RecvTimeoutError::Disconnected) => {
                return;
            }
            Step::Idle(_) => {}
            Step::Failed {
                pause,
                needs_a_person,
            } => {
                blocked += u32::from(needs_a_person && hurried);
                if blocked > TRIES_WHEN_BLOCKED
                    || patience.is_some_and(|patience| pause > patience)
                    || !sit_out(pause, hurried, board, bell)
                {
                    return;
                }
            }
        }
    }
}

/// New events do not end a pause, but the start of an exit does. False if the crew is gone.
fn sit_out(pause: Duration, hurried: bool, board: &SharedBoard, bell: &Receiver<()>) -> bool {
    let end = Instant::now() + pause;
    loop {
        match bell.recv_timeout(end.saturating_duration_since(Instant::now())) {
            Ok(()) if hurried || board.with(|board| board.patience.is_none()) => {}
            outcome => return outcome != Err(RecvTimeoutError::Disconnected),
        }
    }
}
