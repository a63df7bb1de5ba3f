//! A session can be moved under an exclusion with no change to its wires. Only its `state.json` tells.

use std::path::PathBuf;
use std::time::Duration;

use foldhash::HashMap;

use crate::ingest::Found;
use crate::ingest::tail::Stamp;
use crate::kimi::SessionInfo;
use crate::kimi::layout::WirePath;
use crate::model::Millis;

/// A look at all sessions waits this long for each, which costs about 0.05% of a core.
const PAUSE_PER_SESSION: Duration = Duration::from_millis(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Moves {
    /// By each session's folder: one of its wires, and the file's stamp at the last look.
    sessions: HashMap<PathBuf, (WirePath, Option<Stamp>)>,
    last_look: Millis,
}

impl Moves {
    pub fn note(&mut self, wires: &[Found]) {
        for Found { path, .. } in wires {
            if !self.sessions.contains_key(path.session_dir()) {
                self.sessions
                    .insert(path.session_dir().to_owned(), (path.clone(), None));
            }
        }
    }

    pub fn is_due(&self, now: Millis) -> bool {
        let count = u32::try_from(self.sessions.len()).unwrap_or(u32::MAX);
        let pause = (PAUSE_PER_SESSION * count).max(SHORTEST_PAUSE);
        !(self.last_look..self.last_look + pause).contains(&now)
    }

    /// A wire of each session whose file is not as it was at the last look.
    pub fn changed(&mut self, now: Millis) -> Vec<WirePath> {
        let mut changed = Vec::new();
        self.sessions.retain(|dir, (wire, known)| {
            let stamp = Stamp::of_file(&SessionInfo::file(dir)).ok();
            if std::mem::replace(known, stamp) != stamp && stamp.is_some() {
                changed.push(wire.clone());
            }
            stamp.is_some() || dir.exists()
        });
        self.last_look = now;
        changed
    }

    /// What the last look found could not be stored.
    pub fn look_again(&mut self) {
        self.sessions
            .values_mut()
            .for_each(|(_, stamp)| *stamp = None);
    }
}
