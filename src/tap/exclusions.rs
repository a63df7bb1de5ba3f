//! Which sessions may be captured. They are judged as the export judges them, and also by each
//! directory that a tapped process was in while it made a request of theirs.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::frames::Place;
use super::{CaptureError, Captures, Settings};
use crate::ingest::{Locator, Planner, Reading, Start};
use crate::kimi::SessionInfo;
use crate::kimi::layout::{WirePath, wires_of};
use crate::model::{Location, Millis, Name, SessionKey};
use crate::policy::Verdict;

/// Judges `session`, and remembers where it has been.
pub fn judge(
    captures: &Captures,
    reading: &Reading,
    session: &Name,
    place: &Place,
) -> Result<Verdict, CaptureError> {
    let cwd = place.cwd.as_deref();
    let homes = place.homes(reading);
    let mut planner = Planner::new(reading);
    let mut location = locate(captures, &mut planner, &homes, session)?;
    // Where a process is says nothing of where a server's sessions work, so it only ever excludes.
    let of_process = Locator::default().locate(session, cwd.as_slice(), None);
    location.add(of_process.directories);
    planner.exclusions.mark(&mut location);
    captures.remember(session, &location)?;
    Ok(planner.exclusions.judge(&location))
}

impl Place {
    /// The homes in which the process may keep its sessions.
    pub(super) fn homes(&self, reading: &Reading) -> Vec<PathBuf> {
        let cwd = PathBuf::from(self.cwd.as_deref().unwrap_or_default());
        let mut homes = reading.matching_homes();
        homes.extend(self.home.iter().map(|home| cwd.join(home)));
        homes
    }
}

fn locate(
    captures: &Captures,
    planner: &mut Planner,
    homes: &[PathBuf],
    session: &Name,
) -> Result<Location, CaptureError> {
    let key = SessionKey::of(session);
    let wires = with_sources(homes, session).into_values().flatten();
    let wires = wires.map(|wire| (wire, Start::New));
    let plan = planner.plan(wires.collect(), |key| captures.location(key))?;
    let mut location = captures.location(key)?;
    for facts in plan.sessions.iter().filter(|facts| facts.key == key) {
        location.merge(&facts.location);
    }
    Ok(location)
}

/// The wires of `session` and of all that it was forked from, whose history it sends.
fn with_sources(homes: &[PathBuf], session: &Name) -> HashMap<Name, HashSet<WirePath>> {
    let (mut found, mut next) = (HashMap::new(), vec![session.clone()]);
    while let Some(session) = next.pop() {
        found.entry(session).or_insert_with_key(|session| {
            let wires = homes.iter().flat_map(|home| wires_of(home, session));
            let wires: HashSet<_> = wires.collect();
            let dirs: HashSet<_> = wires.iter().map(WirePath::session_dir).collect();
            next.extend(
                dirs.iter()
                    .filter_map(|dir| SessionInfo::read(dir).forked_from),
            );
            wires
        });
    }
    found
}

impl Captures {
    /// Removes what `settings` do not allow: what is too old or too much, and what is excluded by now.
    pub fn tidy(&self, settings: &Settings) -> Result<(), CaptureError> {
        self.trim(settings.limits, Millis::now())?;
        self.remove_excluded(&settings.reading, &self.sessions()?)
    }

    /// The captured sessions that send the history of `source` as their own.
    pub fn forks_of(&self, source: &str, reading: &Reading) -> Result<Vec<Name>, CaptureError> {
        let (mut forks, homes) = (self.sessions()?, reading.matching_homes());
        forks.retain(|fork| *fork != source && with_sources(&homes, fork).contains_key(source));
        Ok(forks)
    }

    pub(super) fn remove_excluded(
        &self,
        reading: &Reading,
        among: &[Name],
    ) -> Result<(), CaptureError> {
        if reading.exclude.is_empty() {
            return Ok(());
        }
        let (mut planner, homes) = (Planner::new(reading), reading.matching_homes());
        let mut excluded = Vec::new();
        for session in among {
            let location = locate(self, &mut planner, &homes, session)?;
            if !planner.exclusions.allow(&location) {
                excluded.push(session.clone());
            }
        }
        self.remove_with_unnamed(&excluded)
    }
}
