//! Which folders get one of the few watches that we take.
//!
//! A session that is resumed writes to its main wire first, so one watch is enough for an old one.
//! What is left of the budget covers the latest sessions whole.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use crate::ingest::{Found, Scan};
use crate::kimi::layout::{SESSIONS, WirePath, folders_of};
use crate::model::Millis;

/// Sessions that come to life between two scans take some more.
const MOST_WATCHES: usize = 1_800;
/// Of the budget, always kept for whole sessions.
const FOR_LATEST: usize = 300;
/// A main agent writes nothing while it waits for a subagent, so one that wrote this lately is polled.
const WORKS_WITHIN: Duration = Duration::from_hours(1);
const MOST_POLLED_SUBAGENTS: usize = 64;

#[derive(Default)]
pub struct Coverage {
    pub folders: HashSet<PathBuf>,
    /// The wires that got no watch, and are to be polled.
    pub unwatched: Vec<WirePath>,
}

impl Coverage {
    pub fn of<'h>(homes: impl Iterator<Item = &'h PathBuf>, scan: &Scan, now: Millis) -> Self {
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
        let mut whole = sessions.iter();
        // However many agents it has, it takes nothing from the others.
        coverage.folders.extend(
            whole
                .next()
                .into_iter()
                .flat_map(|(dir, _)| folders_of(dir)),
        );
        let budget = MOST_WATCHES.max(coverage.folders.len() + FOR_LATEST);
        for (dir, wires) in whole {
            if coverage.folders.len() + wires.len() + 2 <= budget {
                coverage.folders.extend(folders_of(dir));
            }
        }
        let is_left_out = |found: &&Found| {
            !found.path.is_main() && !coverage.folders.contains(found.path.agent_dir())
        };
        let may_be_working =
            |found: &&Found| found.stamp.modified_nanos > (now - WORKS_WITHIN).nanos();
        let mut subagents: Vec<_> = scan
            .wires
            .iter()
            .filter(may_be_working)
            .filter(is_left_out)
            .collect();
        subagents.sort_unstable_by_key(|found| Reverse(found.stamp.modified_nanos));
        let latest = subagents.into_iter().take(MOST_POLLED_SUBAGENTS);
        coverage
            .unwatched
            .extend(latest.map(|found| found.path.clone()));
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

#[cfg(test)]
mod tests {
    use std::fs::{self, File};

    use super::*;
    use crate::ingest::scan;

    #[test]
    fn a_working_subagent_is_watched_or_polled_beside_swarms_and_many_old_sessions() {
        let (home, now) = (tempfile::tempdir().unwrap(), Millis::now());
        let add = |session: &str, agent: &str, seconds_ago: u64| {
            let dir = home
                .path()
                .join(format!("sessions/w/{session}/agents/{agent}"));
            fs::create_dir_all(&dir).unwrap();
            let time = now - Duration::from_secs(seconds_ago);
            File::create(dir.join("wire.jsonl"))
                .unwrap()
                .set_modified(time.into())
                .unwrap();
            dir
        };
        (0..1600).for_each(|session| _ = add(&format!("old{session}"), "main", 90_000));
        for agent in 0..400 {
            add("latest", &format!("agent-{agent}"), 1);
            add("second", &format!("agent-{agent}"), 9_000);
        }
        let (crowded_out, small) = (add("second", "working", 2), add("third", "working", 3));
        let homes = [home.path().to_owned()];
        let coverage = Coverage::of(homes.iter(), &scan(&homes), now);
        assert!(coverage.folders.contains(&small));
        let polled = coverage.unwatched.iter().filter(|wire| !wire.is_main());
        assert_eq!(
            Vec::from_iter(polled.map(WirePath::agent_dir)),
            [&crowded_out]
        );
    }
}
