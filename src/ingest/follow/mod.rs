//! Decides when to look at which wires: at once on a hint, and by polling whatever the hints miss.

mod coverage;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use self::coverage::Coverage;
use super::tail::{Hint, Watch};
use super::{Found, Reading, Scan};
use crate::kimi::layout::{self, Entry, SESSIONS, WIRE, WirePath};
use crate::model::Millis;
use crate::platform;

/// How often the latest wires are polled, and the homes looked for.
const TICK: Duration = Duration::from_secs(1);
/// The tick once nothing has happened for [`IDLE_AFTER`], and that of the sessions with no watch.
const SLOW_TICK: Duration = Duration::from_secs(5);
const IDLE_AFTER: Duration = Duration::from_secs(30);
/// A scan of all wires waits this long for each, which costs about 0.01% of a core.
const SCAN_PAUSE_PER_WIRE: Duration = Duration::from_millis(80);
/// How much more often to scan when there are no hints.
const HASTE: u32 = 16;
const SHORTEST_SCAN_PAUSE: Duration = Duration::from_secs(8);

pub enum Look {
    Everything,
    At(Vec<WirePath>),
}

/// Ends a follower's wait, from any thread.
#[derive(Clone)]
pub struct Waker(SyncSender<Option<Hint>>);

impl Waker {
    pub fn wake(&self) {
        // A full channel has woken it already.
        let _ = self.0.try_send(None);
    }
}

pub struct Follower {
    reading: Reading,
    /// Each home that has sessions, with the id of their folder.
    homes: HashMap<PathBuf, u64>,
    watch: Watch,
    hints: Receiver<Option<Hint>>,
    waker: Waker,
    /// Set when hints were dropped, or may have been missed.
    must_scan: Arc<AtomicBool>,
    /// Those that no watch is left for.
    unwatched: Vec<WirePath>,
    resumed: BTreeSet<WirePath>,
    /// The homes that have given a hint.
    heard: HashSet<PathBuf>,
    began: Millis,
    scan_pause: Duration,
    last_change: Instant,
    last_tick: Instant,
    last_poll: Instant,
    last_scan: Instant,
}

impl Follower {
    pub fn new(reading: Reading) -> Self {
        let (sender, hints) = mpsc::sync_channel(1024);
        let must_scan = Arc::new(AtomicBool::new(false));
        let (waker, overflowed) = (Waker(sender.clone()), Arc::clone(&must_scan));
        let watch = Watch::new(move |hint| {
            let is_noise = matches!(&hint, Hint::File(path) if !path.ends_with(WIRE));
            if !is_noise && sender.try_send(Some(hint)).is_err() {
                overflowed.store(true, Ordering::Relaxed);
            }
        });
        let now = Instant::now();
        let mut follower = Self {
            reading,
            homes: HashMap::new(),
            watch,
            hints,
            waker,
            must_scan,
            unwatched: Vec::new(),
            resumed: BTreeSet::new(),
            heard: HashSet::new(),
            began: Millis::now(),
            scan_pause: SHORTEST_SCAN_PAUSE,
            last_change: now,
            last_tick: now,
            last_poll: now,
            last_scan: now,
        };
        follower.find_homes();
        follower
    }

    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Moves the watches to where `scan` says that they are needed most.
    pub fn cover(&mut self, scan: &Scan) {
        let coverage = Coverage::of(self.homes.keys(), scan, Millis::now());
        self.watch
            .retain(|folder| coverage.folders.contains(folder));
        for folder in &coverage.folders {
            if self.watch.is_working() && !self.watch.covers(folder) {
                self.watch.folder(folder);
                // What was written since the scan gave no event.
                self.must_scan
                    .fetch_or(self.watch.covers(folder), Ordering::Relaxed);
            }
        }
        self.unwatched = coverage.unwatched;
        self.unwatched
            .retain(|wire| !self.watch.covers(wire.agent_dir()));
        let wires = u32::try_from(scan.wires.len()).unwrap_or(u32::MAX);
        // A network drive takes a watch, and then says nothing.
        let is_unheard = |found: &Found| {
            found.stamp.modified_nanos > self.began.nanos()
                && !self.heard.contains(found.path.home())
        };
        let pause = SCAN_PAUSE_PER_WIRE * wires;
        self.scan_pause = match self.watch.is_working() && !scan.wires.iter().any(is_unheard) {
            true => pause.max(SHORTEST_SCAN_PAUSE),
            false => (pause / HASTE).max(TICK),
        };
        self.last_scan = Instant::now();
    }

    /// Waits until there is something to look at, for a tick at most. `polled` are in each tick.
    pub fn wait(&mut self, polled: &[WirePath]) -> Look {
        let is_idle = self.last_change.elapsed() > IDLE_AFTER && self.scan_pause >= SLOW_TICK;
        let next_tick = self.last_tick + if is_idle { SLOW_TICK } else { TICK };
        let timeout = if self.must_scan.load(Ordering::Relaxed) || !self.resumed.is_empty() {
            Duration::ZERO
        } else {
            next_tick.saturating_duration_since(Instant::now())
        };
        let first = self.hints.recv_timeout(timeout).ok();
        let hints: Vec<_> = first
            .into_iter()
            .chain(self.hints.try_iter())
            .flatten()
            .collect();
        let mut wires = std::mem::take(&mut self.resumed);
        let mut must_scan = self.must_scan.swap(false, Ordering::Relaxed);
        for hint in hints {
            must_scan |= self.follow(hint, &mut wires).is_none();
        }
        let now = Instant::now();
        if now >= next_tick {
            wires.extend(polled.iter().cloned());
            self.last_tick = now;
            must_scan |= self.find_homes();
        }
        if now >= self.last_poll + SLOW_TICK {
            self.last_poll = now;
            wires.extend(self.unwatched.iter().cloned());
        }
        if must_scan || now >= self.last_scan + self.scan_pause {
            self.last_scan = now;
            return Look::Everything;
        }
        Look::At(wires.into_iter().collect())
    }

    /// Watches all of the session of a wire that has changed. Its other wires are in the next look.
    pub fn resume(&mut self, wire: &WirePath) {
        self.last_change = Instant::now();
        if !self.heard.contains(wire.home()) {
            self.scan_pause = self.scan_pause.min(SHORTEST_SCAN_PAUSE);
        }
        if self.watch.is_working() && !self.watch.covers(wire.session_dir()) {
            let mut wires = std::mem::take(&mut self.resumed);
            self.descend(wire.home(), wire.session_dir(), &mut wires);
            self.resumed = wires;
        }
    }

    /// Adds the wires that `hint` is about. `None` if only a scan can tell.
    fn follow(&mut self, hint: Hint, wires: &mut BTreeSet<WirePath>) -> Option<()> {
        let (Hint::File(path) | Hint::Tree(path)) = hint else {
            return None;
        };
        let found = self
            .homes
            .keys()
            .find_map(|home| Some((home.clone(), Entry::at(home, &path)?)));
        match found {
            Some((_, Entry::Folder)) if !path.exists() => {
                self.watch.retain(|folder| !folder.starts_with(&path));
                return None;
            }
            Some((home, _)) => {
                self.descend(&home, &path, wires);
                self.heard.insert(home);
            }
            None => {}
        }
        Some(())
    }

    /// Each folder is watched before it is listed, so that nothing falls between the two.
    fn descend(&mut self, home: &Path, path: &Path, wires: &mut BTreeSet<WirePath>) {
        match Entry::at(home, path) {
            Some(Entry::Wire(wire)) => {
                wires.insert(wire);
            }
            Some(Entry::Folder) => {
                self.watch.folder(path);
                for child in layout::entries(path) {
                    self.descend(home, &child, wires);
                }
            }
            None => {}
        }
    }

    /// True if a home appeared, vanished or was replaced.
    fn find_homes(&mut self) -> bool {
        let with_id = |home: &PathBuf| {
            let sessions = home.join(SESSIONS);
            let id = platform::file_id(&sessions, &sessions.metadata().ok()?).ok()?;
            Some((super::real_path(home), id))
        };
        let homes: HashMap<_, _> = self
            .reading
            .matching_homes()
            .iter()
            .filter_map(with_id)
            .collect();
        for (home, id) in &homes {
            let root = home.join(SESSIONS);
            if self.homes.get(home) != Some(id)
                || self.watch.is_working() && !self.watch.covers(&root)
            {
                self.watch.root(&root);
            }
        }
        std::mem::replace(&mut self.homes, homes) != self.homes
    }
}
