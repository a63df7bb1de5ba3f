//! Whose event a copy is. A fork copies its source's wires, so one event can be in many files.
//!
//! The first claim of an identity wins, and the order of a plan makes it the right one.

use std::time::Duration;

use super::{Chunk, Job};
use crate::kimi::resolve::Pending;
use crate::model::{AgentKey, Detail, Event, Identity, Origin, SessionStart};

/// A fork's marker is written within a few milliseconds of its `createdAt`.
const MARKER_DELAY: Duration = Duration::from_millis(50);

/// Where claims are kept: in the journal, or in memory for a report.
pub trait Ledger {
    type Error;

    /// The agent that holds an unfinished version of this event.
    fn holder(&self, identity: Identity) -> Option<AgentKey>;

    /// Takes a finished event, unless it has it already. Then it returns whose that is.
    fn record(&mut self, origin: &Origin, event: &Event) -> Result<Option<AgentKey>, Self::Error>;

    /// Takes the finished version of an event that is held, for its holder.
    fn complete(&mut self, event: &Event) -> Result<(), Self::Error>;

    /// Holds an unfinished event, or a newer version of one, unless it has the finished one.
    fn hold(&mut self, origin: &Origin, pending: &Pending) -> Result<(), Self::Error>;
}

pub fn claim<L: Ledger>(ledger: &mut L, job: &Job, chunk: &Chunk) -> Result<(), L::Error> {
    let (origin, agent) = (&job.origin, job.origin.agent_key());
    for event in &chunk.events {
        match ledger.holder(event.identity) {
            Some(holder) if holder == agent || event.is_finished_call() => {
                ledger.complete(event)?
            }
            // A fork's copy of what its source still holds.
            Some(_) => {}
            None => {
                let owner = ledger.record(origin, event)?;
                if owner.is_some_and(|owner| owner != agent && is_own_start(job, event, owner)) {
                    ledger.record(origin, &told_apart(event, origin))?;
                }
            }
        }
    }
    for pending in &chunk.pending {
        if ledger
            .holder(pending.event.identity)
            .is_none_or(|holder| holder == agent)
        {
            ledger.hold(origin, pending)?;
        }
    }
    Ok(())
}

/// Sessions that begin in one millisecond have equal first lines. Only `state.json` shows that
/// neither is a copy of `owner`'s.
fn is_own_start(job: &Job, event: &Event, owner: AgentKey) -> bool {
    let session = &job.session;
    match (&event.detail, &session.forked_from, session.created) {
        (Detail::Session(SessionStart::Fresh), ..) => session.is_original(event.time),
        (Detail::Session(SessionStart::Fork), Some(source), Some(created)) => {
            let is_now = (created - MARKER_DELAY..created + MARKER_DELAY).contains(&event.time);
            is_now && owner != AgentKey::of(source, &job.origin.agent)
        }
        _ => false,
    }
}

fn told_apart(event: &Event, origin: &Origin) -> Event {
    let mut event = event.clone();
    event.identity.fingerprint = event.identity.fingerprint.and(&*origin.session);
    event
}
