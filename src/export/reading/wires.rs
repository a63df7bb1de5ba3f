//! What a reader remembers of the wires: which have changed, and the cursors of the active ones.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use crate::ingest::tail::Stamp;
use crate::ingest::{Chunk, Cursor, Found, Plan, Scan, Start, Unreadable, is_original};
use crate::kimi::layout::WirePath;
use crate::model::{Fingerprint, HomeId, Identity, WireId};
use crate::store::{Fault, KnownWire, Tx};

/// How many wires are polled, and taken for active after a scan.
const MOST_POLLED: usize = 32;
const MOST_CURSORS: usize = 256;

#[derive(Default)]
pub struct Changes {
    pub changed: Vec<Found>,
    pub gone: Vec<WireId>,
}

/// A cursor that is kept in memory, and may be ahead of the journal's.
pub struct Live {
    cursor: Box<Cursor>,
    /// Of the events that the journal holds for it.
    held: Vec<Identity>,
    is_saved: bool,
}

impl Live {
    pub fn after(chunk: Chunk, is_saved: bool) -> Self {
        let held = chunk
            .pending
            .iter()
            .map(|pending| pending.event.identity)
            .collect();
        Self {
            cursor: Box::new(chunk.cursor),
            held,
            is_saved,
        }
    }
}

pub struct Wires {
    /// As in the journal, and also the wires that are excluded.
    known: HashMap<WireId, KnownWire>,
    /// With their stamps when nothing said yet whether they are excluded.
    undecided: HashMap<WireId, Fingerprint>,
    live: HashMap<WireId, Live>,
    /// Of the live wires that are being read.
    held: HashMap<WireId, Vec<Identity>>,
    /// Latest first.
    pub polled: Vec<WirePath>,
    /// Those that the last scan listed whole.
    pub present_homes: HashSet<HomeId>,
}

impl Wires {
    pub fn new(known: HashMap<WireId, KnownWire>) -> Self {
        Self {
            known,
            undecided: HashMap::default(),
            live: HashMap::default(),
            held: HashMap::default(),
            polled: Vec::new(),
            present_homes: HashSet::default(),
        }
    }

    /// `None` if all wires must be looked at: one is gone, or may be a fork whose source has to go first.
    pub fn changes_among(&mut self, paths: &[WirePath]) -> Option<Changes> {
        let mut changed = Vec::new();
        for path in paths {
            let known = self.known.get(&path.id());
            let stamp = match Stamp::of_file(path.file()) {
                Ok(stamp) => stamp,
                Err(_) if known.is_none() => continue,
                Err(_) => return None,
            };
            let is_ready = match known {
                Some(known) if known.stamp == Some(stamp.fingerprint()) => continue,
                Some(_) => true,
                None if stamp.size == 0 => false,
                None if is_original(path) == Some(true) => true,
                None if self.undecided.get(&path.id()) == Some(&stamp.fingerprint()) => false,
                None => return None,
            };
            self.polled.retain(|polled| polled != path);
            self.polled.insert(0, path.clone());
            self.polled.truncate(MOST_POLLED);
            changed.extend(is_ready.then(|| Found {
                path: path.clone(),
                stamp,
            }));
        }
        // A scan saves the cursors, so that most can be let go.
        (self.live.len() <= MOST_CURSORS).then_some(Changes {
            changed,
            gone: Vec::new(),
        })
    }

    /// A wire whose cursor is not saved counts as changed.
    pub fn changes_in(&mut self, scan: Scan) -> Changes {
        let mut found = scan.wires;
        found.sort_unstable_by_key(|found| Reverse(found.stamp.modified_nanos));
        self.polled = found
            .iter()
            .take(MOST_POLLED)
            .map(|found| found.path.clone())
            .collect();
        let unreadable = scan.unreadable.iter().filter_map(|problem| match problem {
            Unreadable::Wire(path, _) => Some(path),
            Unreadable::Folder(_) => None,
        });
        let present: HashSet<_> = found
            .iter()
            .map(|found| &found.path)
            .chain(unreadable)
            .map(WirePath::id)
            .collect();
        let is_gone = |(id, known): &(&WireId, &KnownWire)| {
            scan.whole_homes.contains(&known.home) && !present.contains(id)
        };
        let gone = self
            .known
            .iter()
            .filter(is_gone)
            .map(|(id, _)| *id)
            .collect();
        self.present_homes = scan.whole_homes;
        self.undecided.clear();
        found.retain(|Found { path, stamp }| {
            let is_unsaved = self.live.get(&path.id()).is_some_and(|live| !live.is_saved);
            is_unsaved
                || self
                    .known
                    .get(&path.id())
                    .is_none_or(|known| known.stamp != Some(stamp.fingerprint()))
        });
        found.shrink_to_fit();
        Changes {
            changed: found,
            gone,
        }
    }

    /// Until [`Wires::finished`], each of `changed` counts as changed, and only the journal has its cursor.
    pub fn starts(
        &mut self,
        tx: &Tx<'_>,
        changed: &[Found],
    ) -> Result<Vec<(WirePath, Start)>, Fault> {
        self.held.clear();
        let start = |Found { path, .. }: &Found| {
            let id = path.id();
            self.known.entry(id).and_modify(|known| known.stamp = None);
            let start = match self.live.remove(&id) {
                Some(live) => {
                    self.held.insert(id, live.held);
                    Start::At(live.cursor)
                }
                None => stored_start(tx, id)?,
            };
            Ok((path.clone(), start))
        };
        changed.iter().map(start).collect()
    }

    pub fn note_plan(&mut self, plan: &Plan, changed: &[Found]) {
        let ids = |paths: &[WirePath]| paths.iter().map(WirePath::id).collect::<HashSet<_>>();
        let (excluded, undecided) = (ids(&plan.excluded), ids(&plan.undecided));
        for Found { path, stamp } in changed {
            let (id, home) = (path.id(), HomeId::of(path.home()));
            if undecided.contains(&id) {
                self.undecided.insert(id, stamp.fingerprint());
            } else {
                let stamp = excluded.contains(&id).then(|| stamp.fingerprint());
                self.known.insert(id, KnownWire { home, stamp });
            }
        }
    }

    /// Whether `chunk` has nothing that the journal must keep, as when a reply is being streamed.
    pub fn is_quiet(&self, wire: WireId, start: &Start, chunk: &Chunk) -> bool {
        let (Some(held), Some(before)) = (self.held.get(&wire), start.cursor()) else {
            return false;
        };
        chunk.events.is_empty()
            && !chunk.restarted
            && chunk.cursor.losses() == before.losses()
            && chunk
                .pending
                .iter()
                .all(|pending| held.contains(&pending.event.identity))
    }

    pub fn is_polled(&self, path: &WirePath) -> bool {
        self.polled
            .iter()
            .any(|polled| polled.file().as_os_str() == path.file().as_os_str())
    }

    pub fn finished(&mut self, wire: WireId, stamp: Fingerprint, live: Option<Live>) {
        self.known
            .entry(wire)
            .and_modify(|known| known.stamp = Some(stamp));
        self.live.extend(live.map(|live| (wire, live)));
    }

    /// After a pass over everything.
    pub fn tidy(&mut self, gone: &[WireId]) {
        for wire in gone {
            self.known.remove(wire);
        }
        let polled: HashSet<_> = self.polled.iter().map(WirePath::id).collect();
        for (wire, live) in self.live.extract_if(|wire, _| !polled.contains(wire)) {
            if !live.is_saved {
                self.known
                    .entry(wire)
                    .and_modify(|known| known.stamp = None);
            }
        }
    }
}

pub fn stored_start(tx: &Tx<'_>, wire: WireId) -> Result<Start, Fault> {
    Ok(
        match tx.cursor(wire)?.map(|bytes| Cursor::from_bytes(&bytes?)) {
            None => Start::New,
            Some(None) => Start::Again,
            Some(Some(cursor)) => Start::At(Box::new(cursor)),
        },
    )
}
