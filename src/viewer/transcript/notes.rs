//! What the pages need beside a session's events: the starts of texts, the tools that gave no
//! result, and how each request relates to the one before.

use std::collections::{HashMap, HashSet};
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::exchange::Sent;
use super::history::{Announced, Entry};
use super::source::{At, Source, Wire};
use super::trail::{End, Trail};
use super::{Changes, Exchange, Message, MessageChanges, Tool};
use crate::model::{Cost, Event, Millis, Name, Origin, SpanId, Uid};

#[derive(Debug, Default)]
pub struct Notes {
    /// In the order of their wires. They include what a fork inherited.
    pub calls: Vec<CallNote>,
    pub tools: Vec<ToolNote>,
    /// For a turn, the start of its prompt; for a failure, that of its message.
    pub texts: HashMap<Uid, String>,
    /// Each turn that a wire ends in, with the time up to which the export would wait for more.
    pub open_turns: HashMap<Uid, Millis>,
    pub(super) trail: Trail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Step,
    Compaction,
    Review,
    Prediction,
    Other,
}

#[derive(Debug)]
pub struct CallNote {
    pub uid: Uid,
    pub purpose: Purpose,
    /// An earlier note is of the same call. It stays, because ranges of notes are kept.
    pub is_copy: bool,
    /// Of a step or a compaction: the agent's last step before it that has counts.
    pub previous: Option<PreviousStep>,
    /// Calls that were sent one set of definitions share it.
    pub tools: Option<Arc<[Tool]>>,
    pub(super) places: Places,
}

/// All that a call's exchange is made from, without replaying its wire.
#[derive(Debug)]
pub(super) struct Places {
    pub wire: Arc<Wire>,
    pub origin: Origin,
    pub event: Event,
    pub cost: Option<Cost>,
    /// Without its messages, which end at `last_message`.
    pub sent: Option<Sent>,
    pub last_message: End,
    pub reply: Vec<At>,
    /// Of [`Notes::calls`].
    pub previous: Option<usize>,
}

#[derive(Debug)]
pub struct PreviousStep {
    pub uid: Uid,
    /// An estimate of how much of its input this call sent again.
    pub repeated_tokens: u64,
    /// From the end of its reply, or of a later compaction, to this call's last attempt.
    pub pause_ms: u64,
    pub changes: Changes,
}

#[derive(Debug)]
pub struct ToolNote {
    /// It stays the same when the result comes, and in a fork.
    pub id: SpanId,
    pub agent: Name,
    pub name: Name,
    pub provider_id: Name,
    pub start: Millis,
    pub asked: Option<String>,
    /// The subagents that it names to go on with. `None` unless it is a tool that runs subagents.
    pub resumes: Option<Vec<Name>>,
    /// What it tells a subagent.
    pub prompt: Option<String>,
    pub turn: Option<Uid>,
    /// The model call that asked for it.
    pub caller: Option<Uid>,
    /// The event of its result.
    pub finished: Option<Uid>,
    /// The start of its result, if it failed.
    pub error: Option<String>,
    /// Of [`Notes::calls`]: the steps among them were sent its result.
    pub carried: Range<usize>,
    pub(super) wire: Arc<Wire>,
    pub(super) call: Option<At>,
    pub(super) result: Option<At>,
}

impl Notes {
    pub fn call(&self, uid: Uid) -> Option<&CallNote> {
        self.calls.iter().find(|call| call.uid == uid)
    }

    pub fn exchange(&self, call: &CallNote) -> io::Result<Exchange> {
        let source = Rc::new(Source::open(&call.places.wire)?);
        let exchange = |places: &Places| Exchange {
            origin: places.origin.clone(),
            event: places.event.clone(),
            cost: places.cost,
            previous: None,
            sent: places.sent.clone().map(|sent| Sent {
                messages: self.trail.messages(places.last_message),
                ..sent
            }),
            reply: places.reply.clone(),
            source: Rc::clone(&source),
        };
        let previous = call.places.previous.and_then(|at| self.calls.get(at));
        Ok(Exchange {
            previous: previous.map(|call| Box::new(exchange(&call.places))),
            ..exchange(&call.places)
        })
    }

    /// One session can be in two homes, and further on in one of them.
    pub(super) fn set_copies_aside(&mut self) {
        let mut calls = HashSet::new();
        for call in &mut self.calls {
            call.is_copy = !calls.insert(call.uid);
        }
        let finished = self.tools.iter().filter(|tool| tool.finished.is_some());
        let (finished, mut seen): (HashSet<_>, _) =
            (finished.map(|tool| tool.id).collect(), HashSet::new());
        self.tools.retain(|tool| {
            tool.finished.is_some() == finished.contains(&tool.id) && seen.insert(tool.id)
        });
    }
}

impl CallNote {
    pub fn origin(&self) -> &Origin {
        &self.places.origin
    }

    pub fn event(&self) -> &Event {
        &self.places.event
    }
}

impl ToolNote {
    /// Its call and its result, as far as the wire has them.
    pub fn messages(&self) -> [Option<Message>; 2] {
        let source = Source::open(&self.wire).ok();
        let call = self.call.map(|at| Announced { index: None, at });
        let entries = [
            self.call.map(|at| Entry::Reply(vec![at])),
            self.result.map(|at| Entry::Result(at, call)),
        ];
        entries.map(|entry| Some(Message::read(&entry?, source.as_ref()?)))
    }
}

impl PreviousStep {
    /// `exchange` needs its messages only if the history was rewritten.
    pub(super) fn of(exchange: &Exchange, compacted: Millis, sent: Millis) -> Option<Self> {
        let previous = exchange.previous.as_ref()?;
        let (before, call) = (previous.event.call()?, exchange.event.call()?);
        let changes = Changes::between(previous, exchange);
        let shared =
            (!changes.rewrites.is_empty()).then(|| MessageChanges::shared_by(previous, exchange));
        // An input that shrank has lost something, even if the wire does not show what.
        let has_shrunk = call.tokens.total_input() < before.tokens.total_input();
        let kept = match shared.filter(|shared| has_shrunk || *shared < previous.entries().len()) {
            Some(shared) => previous.prefix_tokens(shared),
            None => before.tokens.total_input(),
        };
        Some(Self {
            uid: previous.event.uid(),
            repeated_tokens: kept.min(call.tokens.total_input()),
            pause_ms: sent.since(before.span.end.max(compacted)),
            changes,
        })
    }
}
