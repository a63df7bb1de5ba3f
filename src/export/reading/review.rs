//! Applies the exclusions and the wish for project labels to the sessions that are stored.

use foldhash::HashSet;

use crate::ingest::{Plan, Planner, Reading, Start, scan, worktrees_of};
use crate::kimi::layout::WirePath;
use crate::model::{Millis, SessionKey};
use crate::policy::Exclusions;
use crate::store::{Fault, Meta, Store, StoreError, Survives, Tx};

/// An exclusion goes on covering all that it has ever led to, such as a drive that is now unplugged.
pub fn recall_targets(tx: &Tx<'_>, exclusions: &mut Exclusions) -> Result<(), Fault> {
    for (id, targets) in tx.get(Meta::EXCLUSIONS)?.unwrap_or_default() {
        let same = exclusions.0.iter_mut().filter(|rule| rule.id == id);
        same.for_each(|rule| rule.targets.merge(&targets));
    }
    Ok(())
}

/// Does nothing unless the settings have changed. Project names are erased unless `keeps_projects`.
pub fn review(
    store: &Store,
    planner: &mut Planner,
    reading: &Reading,
    keeps_projects: bool,
) -> Result<(), StoreError> {
    let fingerprint = |planner: &Planner| {
        let switches = [reading.project_labels, keeps_projects].map(u8::from);
        planner.exclusions.fingerprint().and(switches)
    };
    if store.read(|tx| tx.get(Meta::REVIEWED))? != Some(fingerprint(planner)) {
        store.write(Survives::PowerLoss, |tx| {
            let has_doubts = tx.get(Meta::REVIEWED)?.is_none() && doubt_worktrees(tx)?;
            if has_doubts || reading.project_labels || !planner.exclusions.is_empty() {
                look_again(tx, planner, reading)?;
            }
            for session in tx.session_keys()? {
                let mut location = tx.location(session)?;
                planner.exclusions.mark(&mut location);
                tx.put_location(session, &location)?;
                if !keeps_projects || !planner.exclusions.allow(&location) {
                    tx.erase_project(session)?;
                }
            }
            let targets = planner
                .exclusions
                .0
                .iter()
                .map(|rule| (rule.id, rule.targets.clone()));
            tx.set(Meta::EXCLUSIONS, &targets.collect())?;
            tx.set(Meta::REVIEWED, &fingerprint(planner))
        })?;
    }
    store.scrub()
}

/// Format 1 did not note a worktree's repository, so that must be found again. True if any is in doubt.
fn doubt_worktrees(tx: &Tx<'_>) -> Result<bool, Fault> {
    let folders = Vec::from_iter(tx.homes()?.iter().map(|(_, home)| worktrees_of(home)));
    let mut has_doubts = false;
    for session in tx.session_keys()? {
        let mut location = tx.location(session)?;
        if folders.iter().any(|folder| location.is_under(*folder)) {
            (location.is_known, has_doubts) = (false, true);
            tx.put_location(session, &location)?;
        }
    }
    Ok(has_doubts)
}

/// Learns the directories and projects of the sessions that have events and still exist.
fn look_again(tx: &Tx<'_>, planner: &mut Planner, reading: &Reading) -> Result<(), Fault> {
    if tx.named_sessions()?.is_empty() {
        return Ok(());
    }
    let found = scan(&reading.distinct_homes()).wires.into_iter();
    relocate(tx, planner, found.map(|found| found.path), |_| {
        Ok(Start::Again)
    })
}

/// Learns where the sessions of `wires` work now, as far as they have events.
pub fn relocate(
    tx: &Tx<'_>,
    planner: &mut Planner,
    wires: impl Iterator<Item = WirePath>,
    start: impl Fn(&WirePath) -> Result<Start, Fault>,
) -> Result<(), Fault> {
    let sessions: HashSet<_> = tx.named_sessions()?.into_iter().collect();
    let stored = wires.filter(|path| sessions.contains(&SessionKey::of(&path.session())));
    let starts = stored.map(|path| start(&path).map(|start| (path, start)));
    let plan = planner.plan(starts.collect::<Result<_, _>>()?, |session| {
        tx.location(session)
    })?;
    note_sessions(tx, &plan, &planner.exclusions, Millis::now())
}

/// Stores what `plan` has found out about its homes and sessions.
pub fn note_sessions(
    tx: &Tx<'_>,
    plan: &Plan,
    exclusions: &Exclusions,
    now: Millis,
) -> Result<(), Fault> {
    let wires = plan
        .jobs
        .iter()
        .map(|job| &job.path)
        .chain(&plan.excluded)
        .chain(&plan.undecided);
    for home in wires
        .map(|wire| wire.home().as_os_str())
        .collect::<HashSet<_>>()
    {
        tx.put_home(home.as_ref(), now)?;
    }
    let mut is_any_cleared = false;
    for session in &plan.sessions {
        let is_allowed = exclusions.allow(&session.location);
        is_any_cleared |= is_allowed && !exclusions.is_empty() && tx.is_unlocated(session.key)?;
        tx.put_session(
            session.key,
            session.home,
            &session.location,
            session.project.as_ref(),
        )?;
        if !is_allowed {
            tx.erase_project(session.key)?;
        }
    }
    // Its events may have been withheld while nothing said where it works.
    if is_any_cleared {
        tx.reconsider_left_out()
    } else {
        Ok(())
    }
}
