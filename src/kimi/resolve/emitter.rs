//! Gives each event its identity, time, agent and turn.

use serde::{Deserialize, Serialize};

use super::Context;
use super::ordinals::Ordinals;
use crate::kimi::wire::record::Record;
use crate::kimi::wire::{Depth, Kind};
use crate::model::{
    Detail, Event, Fingerprint, Identity, Losses, Millis, Name, TurnRef, WireCreated,
};

/// What all events take from their place in the wire.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stamps {
    /// The current record's time.
    pub now: Millis,
    /// Stands in for a missing time. Only records that every depth reads move it.
    last_time: Millis,
    pub wire_created: WireCreated,
    pub agent_name: Option<Name>,
    pub turn: Option<TurnRef>,
    pub losses: Losses,
    ordinals: Ordinals,
}

impl Stamps {
    /// Moves on to `record`. True if no record before it had a time.
    pub fn advance(&mut self, record: &Record) -> bool {
        let is_first = self.last_time == Millis::EPOCH;
        if record.kind == Kind::Usage && !record.time.is_some_and(Millis::is_plausible) {
            self.losses.odd_times += 1;
        }
        self.now = record
            .time
            .filter(|time| *time < Millis::MAX)
            .unwrap_or(self.last_time);
        if record.kind.is_needed_at(Depth::Calls) {
            self.last_time = self.now;
        }
        is_first
    }
}

pub struct Emitter<'a> {
    pub stamps: &'a mut Stamps,
    pub context: Context<'a>,
    events: &'a mut Vec<Event>,
}

impl<'a> Emitter<'a> {
    pub fn new(stamps: &'a mut Stamps, context: Context<'a>, events: &'a mut Vec<Event>) -> Self {
        Self {
            stamps,
            context,
            events,
        }
    }

    pub fn now(&self) -> Millis {
        self.stamps.now
    }

    /// The start of an identity. A copy of the wire has the same agent and times, and no path,
    /// offset or turn number may enter, because forks and rewrites change those.
    pub fn fingerprint(&self, what: &str) -> Fingerprint {
        Fingerprint::of(what)
            .and(&*self.context.origin.agent)
            .and_number(self.now().get())
    }

    /// `fingerprint`, told apart from equal ones of this millisecond.
    pub fn distinct(&mut self, fingerprint: Fingerprint) -> Fingerprint {
        self.stamps.ordinals.distinct(self.stamps.now, fingerprint)
    }

    pub fn event(&self, fingerprint: Fingerprint, mut detail: Detail) -> Event {
        self.name_provider(&mut detail);
        Event {
            identity: Identity {
                fingerprint,
                wire_created: self.stamps.wire_created,
            },
            time: self.now(),
            agent_name: self.stamps.agent_name.clone(),
            turn: self.stamps.turn.clone(),
            detail,
        }
    }

    pub fn emit(&mut self, fingerprint: Fingerprint, detail: Detail) {
        let fingerprint = self.distinct(fingerprint);
        self.push(self.event(fingerprint, detail));
    }

    pub fn push(&mut self, mut event: Event) {
        // A call that was held may have got another model since it was made.
        self.name_provider(&mut event.detail);
        self.events.push(event);
    }

    fn name_provider(&self, detail: &mut Detail) {
        if let Detail::Call(call) = detail {
            call.provider = self.context.aliases.provider(&call.alias, &call.model);
        }
    }
}
