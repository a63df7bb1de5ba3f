//! Which folders get one of the few watches that we take.
//!
//! A session that is resumed writes to its main wire first, so one watch is enough for an old one.
//! What is left of the budget covers the latest sessions whole.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use crate::ingest::{Found, Scan};
use crate::kimi::layout::{SESSIONS, WirePath};

/// Sessions that come to life between two scans take some more.
const MOST_WATCHES: usize = 1_800;
/// Of the budget, always kept for whole sessions.
const FOR_LATEST: usize = 300;

#[derive(Default)]
pub struct Coverage {
    pub folders: HashSet<PathBuf>,
    /// The main wires that got no watch.
    pub unwatched: Vec<WirePath>,
}

impl Coverage {
    pub fn of<'h>(homes: impl Iterator<Item = &'h PathBuf>, scan: &Scan) -> Self {
        let mut coverage = Self::default();
        coverage
            .folders
            .extend(homes.map(|home| home.join(SESSIONS)));
        coverage.folders.extend(scan.workspaces.iter().cloned());
        let sessions = latest_first(scan);
        for wires in sessions.iter().map(|(_, wires)| wires) {
            for Found { path, .. } in wires.iter().filter(|found| found.path.is_main()) {
                if coverage.folders.len() < MOST_WATCHES - FOR_LATEST {
                    coverage.folders.insert(path.agent_dir().to_owned());
                } else {
                    coverage.unwatched.push(path.clone());
                }
            }
        }
        let budget = MOST_WATCHES.max(coverage.folders.len() + FOR_LATEST);
        for (at, (dir, wires)) in sessions.iter().enumerate() {
            if at > 0 && coverage.folders.len() + wires.len() + 2 > budget {
                break;
            }
            coverage
                .folders
                .extend(crate::kimi::layout::folders_of(dir));
        }
        coverage
    }
}

/// A session with no wire yet may be the latest of all.
fn latest_first(scan: &Scan) -> Vec<(&Path, Vec<&Found>)> {
    let mut by_dir: HashMap<_, Vec<&Found>> = scan
        .sessions
        .iter()
        .map(|dir| (dir.as_os_str(), Vec::new()))
        .collect();
    for found in &scan.wires {
        by_dir
            .entry(found.path.session_dir().as_os_str())
            .or_default()
            .push(found);
    }
    let mut sessions: Vec<_> = by_dir
        .into_iter()
        .map(|(dir, wires)| (Path::new(dir), wires))
        .collect();
    sessions.sort_by_cached_key(|(dir, wires)| {
        let modified = wires.iter().map(|found| found.stamp.modified_nanos).max();
        let made = || crate::ingest::tail::modified_nanos(dir);
        (Reverse(modified.unwrap_or_else(made)), dir.as_os_str())
    });
    sessions
}
