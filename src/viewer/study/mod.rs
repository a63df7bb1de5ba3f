//! Where a session's money went, and why.
//!
//! A survey says which events are counted in the session, exactly as for a report. A replay adds
//! what only the content can tell. [`tree`] nests them, [`misses`] prices what the cache lost, and
//! [`resent`] finds what was sent again and again. [`attempts`] adds what `tap` captured.

mod attempts;
mod call;
mod flat_rows;
mod join;
mod misses;
mod recent;
mod resent;
mod subagents;
mod tree;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

pub use self::attempts::{Attempts, Listed, NoCapture};
pub use self::call::OpenCall;
pub use self::join::Role;
pub use self::misses::{Cause, Miss};
pub use self::recent::RecentStudies;
pub use self::resent::{CarriedResult, UnusedServer, carried_results, unused_servers};
pub use self::tree::{Node, NodeKind, Progress, Tree};
use super::costs::Costs;
use super::transcript::{self, CallNote, Notes, Session, TranscriptError};
use crate::ingest::Health;
use crate::kimi::wire::Depth;
use crate::model::{Call, Cost, Event, Millis, Name, Origin, Served, SpanId, Uid};
use crate::policy::Prices;
use crate::report::Totals;
use crate::tap::{Attempt, Revision};

/// Kimi Code that wrote this recently is running, whatever else says that it is not.
const JUST_NOW_MS: u64 = 5_000;

pub struct Study {
    pub session: Name,
    /// Those that are counted in this session.
    events: Vec<(Origin, Event)>,
    by_uid: HashMap<Uid, usize>,
    /// The events that are counted in a related session, such as those that a fork inherited.
    pub elsewhere: HashMap<Uid, Name>,
    pub notes: Notes,
    pub attempts: Attempts,
    /// Of the captures that `attempts` and `misses` were made from.
    revision: Option<Revision>,
    pub misses: HashMap<Uid, Miss>,
    pub totals: Totals,
    /// Of this session's wires and the related ones.
    pub health: Health,
    /// When any of its wires was last written.
    pub last_written: Millis,
    dir: Option<PathBuf>,
    prices: Prices,
}

/// A call that is counted in the session.
#[derive(Clone, Copy)]
pub struct OwnCall<'s> {
    pub origin: &'s Origin,
    pub event: &'s Event,
    pub call: &'s Call,
    pub note: &'s CallNote,
}

impl Study {
    pub fn of(session: &Session<'_>) -> Result<Self, TranscriptError> {
        let (mut events, mut elsewhere) = (Vec::new(), HashMap::new());
        let (health, notes) = std::thread::scope(|scope| {
            let notes = scope.spawn(|| session.notes());
            let health = session.survey(Depth::Events, |origin, event| {
                if origin.session == session.id {
                    events.push((origin.clone(), event.clone()));
                } else {
                    elsewhere.insert(event.uid(), origin.session.clone());
                }
            });
            (health, notes.join())
        });
        let notes = notes.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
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
            session: session.id.clone(),
            events,
            elsewhere,
            notes,
            attempts: Attempts::default(),
            revision: Some(Revision::default()),
            misses: HashMap::new(),
            totals,
            health,
            last_written: written.max().map(Millis::from).unwrap_or_default(),
            dir: dirs.next().map(PathBuf::from),
            prices: session.costs.0.clone(),
        };
        study.misses = misses::find(&study);
        Ok(study)
    }

    pub fn costs(&self) -> Costs<'_> {
        Costs(&self.prices)
    }

    /// Captures change apart from the wires, which need not be read again then.
    pub fn take_up_captures(&mut self, session: &Session<'_>) {
        let is_current = self.revision.is_some() && self.revision == session.revision;
        if is_current && self.attempts.problem.is_none() {
            return;
        }
        (self.attempts, self.revision) = (Attempts::of(self, session), session.revision);
        self.misses = misses::find(self);
    }

    pub fn open<'s>(&'s self, note: &'s CallNote) -> io::Result<OpenCall<'s>> {
        OpenCall::of(self, note)
    }

    /// The step with the most input.
    pub fn largest_context(&self) -> Option<OpenCall<'_>> {
        let context = |(_, event): &(Origin, Event)| {
            let step = event.call().filter(|call| call.step.is_some())?;
            Some((step.tokens.total_input(), event.uid()))
        };
        let (_, uid) = self.events.iter().filter_map(context).max()?;
        self.open(self.notes.call(uid)?).ok()
    }

    /// The captured requests that the wires have no usage for, oldest first.
    pub fn unrecorded(&self) -> impl DoubleEndedIterator<Item = &Listed> {
        self.attempts
            .without_usage()
            .filter(|listed| match listed.role {
                Role::Repeated(uid) => self.by_uid.contains_key(&uid),
                _ => true,
            })
    }

    /// At the provider of the session's calls to its model. `None` without token counts or a price.
    pub fn cost_of(&self, attempt: &Attempt) -> Option<Cost> {
        let model = attempt.model.clone()?;
        let mut calls = self.notes.calls.iter().filter_map(|it| it.event().call());
        let alike = calls.find(|call| call.model == model);
        let served = alike.map_or_else(|| Served::by_anyone(model), Call::served);
        self.prices
            .of(&served, attempt.tokens?, attempt.started)
            .cost
    }

    /// Nothing, without token counts.
    pub fn totals_of(&self, attempt: &Attempt) -> Totals {
        let of_call = |tokens| Totals::of_call(tokens, self.cost_of(attempt));
        attempt.tokens.map(of_call).unwrap_or_default()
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
        let is_abandoned = || self.dir.as_deref().is_some_and(transcript::is_abandoned);
        is_awaited && (now.since(self.last_written) < JUST_NOW_MS || !is_abandoned())
    }
}
