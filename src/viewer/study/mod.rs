//! Where a session's money went, and why.
//!
//! A survey says which events are counted in the session, exactly as for a report. A replay adds
//! what only the content can tell. [`tree`] nests them, [`misses`] prices what the cache lost, and
//! [`resent`] finds what was sent again and again.

mod flat_rows;
mod misses;
mod resent;
mod subagents;
mod tree;

use std::collections::HashMap;

pub use self::misses::{Cause, Miss};
pub use self::resent::{CarriedResult, UnusedServer, carried_results, unused_servers};
pub use self::tree::{Node, NodeKind, Progress, Tree};
use super::costs::Costs;
use super::transcript::{self, CallNote, Exchange, Notes, Session, TranscriptError};
use crate::ingest::Health;
use crate::kimi::wire::Depth;
use crate::model::{Call, Event, Millis, Name, Origin, SpanId, Uid};
use crate::report::Totals;

/// Kimi Code that wrote this recently is running, whatever else says that it is not.
const JUST_NOW_MS: u64 = 5_000;

pub struct Study<'r> {
    /// Those that are counted in this session.
    events: Vec<(Origin, Event)>,
    by_uid: HashMap<Uid, usize>,
    /// The events that are counted in a related session, such as those that a fork inherited.
    pub elsewhere: HashMap<Uid, Name>,
    pub notes: Notes,
    /// Of the call that was asked for.
    pub exchange: Option<Exchange>,
    pub misses: HashMap<Uid, Miss>,
    pub totals: Totals,
    /// Of this session's wires and the related ones.
    pub health: Health,
    /// When any of its wires was last written.
    pub last_written: Millis,
    is_abandoned: bool,
    pub costs: Costs<'r>,
}

/// The call whose exchange a page needs.
#[derive(Clone, Copy)]
pub enum Wanted {
    Nothing,
    Call(Uid),
    LargestContext,
}

/// A call that is counted in the session.
#[derive(Clone, Copy)]
pub struct OwnCall<'s> {
    pub origin: &'s Origin,
    pub event: &'s Event,
    pub call: &'s Call,
    pub note: &'s CallNote,
}

impl<'r> Study<'r> {
    pub fn of(session: &Session<'r>, wanted: Wanted) -> Result<Self, TranscriptError> {
        let (mut events, mut elsewhere) = (Vec::new(), HashMap::new());
        let health = session.survey(Depth::Events, |origin, event| {
            if origin.session == session.id {
                events.push((origin.clone(), event.clone()));
            } else {
                elsewhere.insert(event.uid(), origin.session.clone());
            }
        });
        let (notes, exchange) = session.notes(wanted.uid(&events))?;
        let mut totals = Totals::default();
        for (_, event) in &events {
            totals += session.costs.totals(event);
        }
        let files = session.own_jobs().map(|job| job.path.file());
        let written = files.filter_map(|file| file.metadata().ok()?.modified().ok());
        let mut dirs = session.own_jobs().map(|job| job.path.session_dir());
        let uids = events.iter().map(|(_, event)| event.uid());
        let mut study = Self {
            by_uid: uids.zip(0..).collect(),
            events,
            elsewhere,
            notes,
            exchange,
            misses: HashMap::new(),
            totals,
            health,
            last_written: written.max().map(Millis::from).unwrap_or_default(),
            is_abandoned: dirs.next().is_some_and(transcript::is_abandoned),
            costs: session.costs,
        };
        study.misses = misses::find(&study);
        Ok(study)
    }

    fn event(&self, uid: Uid) -> Option<&(Origin, Event)> {
        self.events.get(*self.by_uid.get(&uid)?)
    }

    /// The related session that a tool of this one's wires is counted in.
    pub fn owner_of_tool(&self, id: SpanId) -> Option<&Name> {
        let tool = self.notes.tools.iter().find(|tool| tool.id == id)?;
        self.elsewhere.get(&tool.finished.or(tool.turn)?)
    }

    /// Agent by agent, the main one first.
    pub fn calls(&self) -> impl Iterator<Item = OwnCall<'_>> {
        self.notes
            .calls
            .iter()
            .filter_map(|note| self.own_call(note))
    }

    fn own_call<'s>(&'s self, note: &'s CallNote) -> Option<OwnCall<'s>> {
        let (origin, event) = self.event(note.uid).filter(|_| !note.is_copy)?;
        Some(OwnCall {
            origin,
            event,
            call: event.call()?,
            note,
        })
    }

    /// Whether a turn that has no end may still get one.
    fn is_running(&self, turn: Uid, now: Millis) -> bool {
        let is_awaited = (self.notes.open_turns.get(&turn)).is_some_and(|until| now < *until);
        is_awaited && (!self.is_abandoned || now.since(self.last_written) < JUST_NOW_MS)
    }
}

impl Wanted {
    fn uid(self, events: &[(Origin, Event)]) -> Option<Uid> {
        let context = |(_, event): &(Origin, Event)| {
            let step = event.call().filter(|call| call.step.is_some())?;
            Some((step.tokens.total_input(), event.uid()))
        };
        match self {
            Self::Nothing => None,
            Self::Call(uid) => Some(uid),
            Self::LargestContext => Some(events.iter().filter_map(context).max()?.1),
        }
    }
}
