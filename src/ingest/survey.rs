//! Every event of the homes, once, with no state: what the journal would hold after `export --final`.

use std::collections::hash_map::Entry;
use std::convert::Infallible;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{Found, Job, Ledger, Plan, Reading, Scan, Unreadable, claim, read_all, scan};
use crate::kimi::SessionInfo;
use crate::kimi::layout::WirePath;
use crate::kimi::resolve::Pending;
use crate::kimi::wire::Depth;
use crate::model::{AgentKey, Event, Fingerprint, Identity, Losses, Millis, Origin, WireCreated};

#[derive(Debug, Default)]
pub struct Health {
    pub wires: u64,
    pub losses: Losses,
    /// Wires that have finished steps or turns, and not one call that we can read.
    pub foreign_wires: u64,
    pub undecided_wires: u64,
    pub unreadable: Vec<Unreadable>,
    pub notices: Vec<String>,
}

impl Health {
    /// Why totals may not be complete.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> = self.unreadable.iter().map(Unreadable::to_string).collect();
        warnings.extend(self.notices.iter().cloned());
        if self.losses.skipped_lines > 0 {
            warnings.push(format!(
                "skipped {} damaged line(s)",
                self.losses.skipped_lines
            ));
        }
        warnings.extend(self.losses.format_changes().map(|(_, warning)| warning));
        if self.undecided_wires > 0 {
            warnings.push(format!(
                "left out {} wire(s), as nothing says whether their directory is excluded",
                self.undecided_wires
            ));
        }
        warnings
    }
}

/// `each` gets only the calls at [`Depth::Calls`], where other events are incomplete.
pub fn survey(reading: &Reading, depth: Depth, each: impl FnMut(&Origin, &Event)) -> Health {
    survey_since(reading, Millis::EPOCH, depth, each)
}

/// As [`survey`], without the wires that ended well before `since`.
pub fn survey_since(
    reading: &Reading,
    since: Millis,
    depth: Depth,
    each: impl FnMut(&Origin, &Event),
) -> Health {
    Survey::plan(reading, since).run(depth, each)
}

/// The wires to read, for a caller that wants to see them first.
pub struct Survey {
    pub plan: Plan,
    /// Without its wires.
    scan: Scan,
}

impl Survey {
    pub fn plan(reading: &Reading, since: Millis) -> Self {
        let mut scan = scan(&reading.distinct_homes());
        let wires = std::mem::take(&mut scan.wires);
        let (wanted, old): (Vec<_>, Vec<_>) = match since {
            Millis::EPOCH => (wires, Vec::new()),
            _ => wires
                .into_par_iter()
                .partition(|found| found.reaches(since)),
        };
        let mut plan = match reading.exclude.is_empty() {
            true => Plan::of(wanted.into_iter().map(|found| found.path), reading),
            false => Plan::of(with_relatives(wanted, &old), reading),
        };
        let old: HashSet<_> = old.iter().map(|found| found.path.id()).collect();
        plan.jobs.retain(|job| !old.contains(&job.path.id()));
        Self { plan, scan }
    }

    pub fn run(self, depth: Depth, each: impl FnMut(&Origin, &Event)) -> Health {
        let Self { plan, scan } = self;
        let mut health = survey_jobs(&plan.jobs, depth, each);
        health.undecided_wires = plan.undecided.len() as u64;
        health.losses += scan.losses;
        health.unreadable.extend(scan.unreadable);
        health.notices.extend(scan.notices);
        health.notices.extend(plan.notices);
        health
    }
}

/// An old wire can be what excludes a newer one, so it is planned if it is in the same session or
/// in one that that was forked from.
fn with_relatives(wanted: Vec<Found>, old: &[Found]) -> impl Iterator<Item = WirePath> {
    let mut by_session = HashMap::<_, Vec<_>>::default();
    for Found { path, .. } in old {
        by_session
            .entry(path.session())
            .or_default()
            .push(path.clone());
    }
    let mut wires = Vec::from_iter(wanted.into_iter().map(|found| found.path));
    let (mut seen, mut next) = (HashSet::default(), 0);
    while let Some(wire) = wires.get(next).filter(|_| !by_session.is_empty()) {
        next += 1;
        if seen.insert(wire.session_dir().to_owned()) {
            let sessions = [
                Some(wire.session()),
                SessionInfo::read(wire.session_dir()).forked_from,
            ];
            wires.extend(
                sessions
                    .iter()
                    .flatten()
                    .filter_map(|name| by_session.remove(name))
                    .flatten(),
            );
        }
    }
    wires.into_iter()
}

pub fn survey_jobs(jobs: &[Job], depth: Depth, each: impl FnMut(&Origin, &Event)) -> Health {
    let mut health = Health::default();
    let mut ledger = Memory {
        each,
        claims: HashMap::default(),
        held: HashMap::default(),
    };
    let is_wanted = |event: &Event| depth > Depth::Calls || event.call().is_some();
    let mut has_usage = false;
    let Ok(unreadable) = read_all::<Infallible>(jobs, depth, |job, mut chunk| {
        chunk.events.retain(is_wanted);
        chunk.pending.retain(|pending| is_wanted(&pending.event));
        let mut calls = chunk.events.iter().filter_map(Event::call);
        has_usage |= calls.any(|call| call.tokens != Default::default());
        if chunk.at_end {
            let losses = chunk.cursor.losses();
            let is_foreign =
                !has_usage && (losses.unread_steps > 1 || losses.turns_without_calls > 0);
            health.wires += 1;
            health.losses += losses;
            health.foreign_wires += u64::from(is_foreign);
            has_usage = false;
        }
        claim(&mut ledger, job, &chunk)
    });
    for (origin, event) in ledger.held.values().flatten() {
        (ledger.each)(origin, event);
    }
    health.unreadable.extend(unreadable);
    health
}

struct Memory<F> {
    each: F,
    claims: HashMap<Fingerprint, (WireCreated, AgentKey)>,
    held: HashMap<Fingerprint, Vec<(Origin, Event)>>,
}

impl<F> Memory<F> {
    /// Claims `identity` for `origin`, or returns who has.
    fn owner(&mut self, identity: Identity, origin: &Origin) -> Option<AgentKey> {
        let mut slot = identity.fingerprint;
        loop {
            match self.claims.entry(slot) {
                Entry::Vacant(free) => {
                    free.insert((identity.wire_created, origin.agent_key()));
                    return None;
                }
                Entry::Occupied(taken) => {
                    let (wire_created, owner) = *taken.get();
                    if identity.is_same(Identity {
                        wire_created,
                        ..identity
                    }) {
                        return Some(owner);
                    }
                }
            }
            slot = slot.and("next");
        }
    }

    fn take_held(&mut self, identity: Identity) -> Option<Origin> {
        let rivals = self.held.get_mut(&identity.fingerprint)?;
        let at = rivals
            .iter()
            .position(|(_, rival)| rival.identity.is_same(identity))?;
        Some(rivals.swap_remove(at).0)
    }
}

impl<F: FnMut(&Origin, &Event)> Ledger for Memory<F> {
    type Error = Infallible;

    fn holder(&self, identity: Identity) -> Option<AgentKey> {
        let mut rivals = self.held.get(&identity.fingerprint)?.iter();
        let (origin, _) = rivals.find(|(_, rival)| rival.identity.is_same(identity))?;
        Some(origin.agent_key())
    }

    fn record(&mut self, origin: &Origin, event: &Event) -> Result<Option<AgentKey>, Infallible> {
        let owner = self.owner(event.identity, origin);
        if owner.is_none() {
            (self.each)(origin, event);
        }
        Ok(owner)
    }

    fn complete(&mut self, event: &Event) -> Result<(), Infallible> {
        if let Some(origin) = self.take_held(event.identity) {
            (self.each)(&origin, event);
        }
        Ok(())
    }

    fn hold(&mut self, origin: &Origin, Pending { event, .. }: &Pending) -> Result<(), Infallible> {
        let identity = event.identity;
        if self.take_held(identity).is_some() || self.owner(identity, origin).is_none() {
            self.held
                .entry(identity.fingerprint)
                .or_default()
                .push((origin.clone(), event.clone()));
        }
        Ok(())
    }
}
