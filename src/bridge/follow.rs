//! Decides when to look at which wires: at once on a hint, and by polling whatever the hints miss.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use crate::read::Reading;
use crate::tail::{Hint, Watch};
use crate::wire::layout::{SESSIONS, WIRE, WirePath};

/// How often the recent wires are polled, and missing homes looked for.
const TICK: Duration = Duration::from_secs(1);
/// What is made in a new folder before its watch is set gives no event.
const SECOND_LOOK: Duration = Duration::from_millis(100);
/// A scan of all wires waits this long for each, which keeps it under a thousandth of a core.
const SCAN_PAUSE_PER_WIRE: Duration = Duration::from_millis(20);
const SHORTEST_SCAN_PAUSE: Duration = Duration::from_secs(8);

pub enum Look {
    Everything,
    At(Vec<WirePath>),
}

/// Ends a follower's wait, from any thread.
pub struct Alarm(SyncSender<Hint>);

impl Alarm {
    pub fn ring(&self) {
        // A full channel has woken it already.
        let _ = self.0.try_send(Hint::Lost);
    }
}

pub struct Follower {
    reading: Reading,
    homes: Vec<PathBuf>,
    watch: Watch,
    hints: Receiver<Hint>,
    bell: SyncSender<Hint>,
    /// Hints were dropped because we were busy.
    overflowed: Arc<AtomicBool>,
    last_tick: Instant,
    last_scan: Instant,
    second_look: Option<Instant>,
}

impl Follower {
    /// Starts watching. Do it before the first scan, so that nothing falls between the two.
    pub fn new(reading: Reading) -> Self {
        let (bell, hints) = mpsc::sync_channel(1024);
        let overflowed = Arc::new(AtomicBool::new(false));
        let (sender, overflow) = (bell.clone(), Arc::clone(&overflowed));
        let watch = Watch::new(move |hint| {
            let is_noise = matches!(&hint, Hint::File(path) if !path.ends_with(WIRE));
            if !is_noise && sender.try_send(hint).is_err() {
                overflow.store(true, Ordering::Relaxed);
            }
        });
        let now = Instant::now();
        let mut follower = Self {
            reading,
            homes: Vec::new(),
            watch,
            hints,
            bell,
            overflowed,
            last_tick: now,
            last_scan: now,
            second_look: None,
        };
        follower.keep_watches();
        follower
    }

    pub fn alarm(&self) -> Alarm {
        Alarm(self.bell.clone())
    }

    /// Waits until there is something to look at, for a tick at most.
    pub fn wait(&mut self, recent: &[WirePath], wire_count: usize) -> Look {
        let next_tick = self.last_tick + TICK;
        let timeout = self
            .second_look
            .unwrap_or(next_tick)
            .min(next_tick)
            .saturating_duration_since(Instant::now());
        let first = self.hints.recv_timeout(timeout).ok();
        let mut wires = BTreeSet::new();
        let mut reshaped = self.overflowed.swap(false, Ordering::Relaxed);
        for hint in first.into_iter().chain(self.hints.try_iter()) {
            match hint {
                Hint::File(path) | Hint::Tree(path) if path.ends_with(WIRE) => {
                    wires.extend(
                        self.homes
                            .iter()
                            .find_map(|home| WirePath::within(home, &path)),
                    );
                }
                Hint::Tree(path) => {
                    reshaped |= self.homes.iter().any(|home| can_hold_wires(home, &path))
                }
                Hint::File(_) => {}
                Hint::Lost => reshaped = true,
            }
        }
        let now = Instant::now();
        if now >= next_tick {
            self.last_tick = now;
            reshaped |= self.keep_watches();
            wires.extend(recent.iter().cloned());
        }
        let haste = if self.watch.is_working() { 1 } else { 8 };
        let scan_pause = (SCAN_PAUSE_PER_WIRE * u32::try_from(wire_count).unwrap_or(u32::MAX))
            .max(SHORTEST_SCAN_PAUSE)
            / haste;
        let look_again = self.second_look.take_if(|time| *time <= now).is_some();
        if reshaped {
            self.second_look = Some(now + SECOND_LOOK);
        }
        if reshaped || look_again || now >= self.last_scan + scan_pause {
            self.last_scan = now;
            return Look::Everything;
        }
        Look::At(wires.into_iter().collect())
    }

    /// True if a home appeared or was replaced.
    fn keep_watches(&mut self) -> bool {
        self.homes = self.reading.distinct_homes();
        self.homes
            .iter()
            .filter(|home| self.watch.keep(&home.join(SESSIONS)))
            .count()
            > 0
    }
}

/// Whether `path` is a folder on the way to a wire, rather than a log, a blob or `state.json`.
fn can_hold_wires(home: &Path, path: &Path) -> bool {
    let Ok(below) = path.strip_prefix(home.join(SESSIONS)) else {
        return false;
    };
    match below.iter().collect::<Vec<_>>()[..] {
        [workspace, ..] if workspace.as_encoded_bytes().starts_with(b".") => false,
        [] | [_] | [_, _] => true,
        [_, _, agents] | [_, _, agents, _] => agents == "agents",
        _ => false,
    }
}
