//! A pure fold over one wire, from records to events. It knows no files, clocks or other wires.
//!
//! The fold's state is stored with the wire's cursor, so any change to it is a new state format.

mod calls;
mod failures;
mod mint;
mod models;
mod session;
mod subagents;
mod tools;
mod turns;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::mint::Mint;
use crate::event::{Birth, Compaction, Detail, Event, Identity, Origin, Print};
use crate::name::Name;
use crate::time::Millis;
use crate::wire::record::{Body, Record};
use crate::wire::{Aliases, Depth};

/// What is known about a wire from outside it.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub origin: &'a Origin,
    pub aliases: &'a Aliases,
    /// When the session was made, if it is a fork.
    pub forked_at: Option<Millis>,
}

/// An event as it stands if the wire says no more. A later version has the same identity.
#[derive(Clone, Debug)]
pub struct Pending {
    pub event: Event,
    /// It is worth waiting for that version until `wait` after `since`.
    pub since: Millis,
    pub wait: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Resolver {
    birth: Birth,
    /// The current record's time.
    now: Millis,
    /// Stands in for a missing time. Only records that every depth reads move it.
    last_time: Millis,
    agent_name: Option<Name>,
    last_fork: Option<Millis>,
    compaction: Option<(Millis, Compaction)>,
    mint: Mint,
    models: models::Models,
    calls: calls::Calls,
    attempts: failures::Attempts,
    turn: Option<turns::OpenTurn>,
    tools: tools::Tools,
    children: Vec<subagents::Child>,
}

impl Resolver {
    pub fn push(&mut self, record: Record, context: Context<'_>, out: &mut Vec<Event>) {
        Fold {
            state: self,
            context,
            out,
        }
        .push(record);
    }

    /// The calls that wait for their `step.end`, and the turn that is still open.
    pub fn pending(&self) -> Vec<Pending> {
        self.calls
            .pending()
            .chain(self.turn.as_ref().map(|turn| turn.pending(&self.tools)))
            .collect()
    }

    /// Finished steps for which no usage could be read. More than a few mean that the format moved.
    pub fn unread_steps(&self) -> u64 {
        self.calls.unread_steps
    }
}

/// One record's turn at the state. Each file of this module adds the methods for its records.
struct Fold<'a> {
    state: &'a mut Resolver,
    context: Context<'a>,
    out: &'a mut Vec<Event>,
}

impl Fold<'_> {
    fn push(&mut self, Record { kind, time, body }: Record) {
        let is_first = self.state.last_time == Millis::EPOCH;
        self.state.now = time.unwrap_or(self.state.last_time);
        if kind.is_needed_at(Depth::Calls) {
            self.state.last_time = self.state.now;
        }
        match body {
            Body::Metadata if is_first => self.wire_created(),
            // Old releases repeat it on each resume.
            Body::Metadata => {}
            Body::Forked => self.forked(),
            Body::Profile(profile) => self.profile(profile),
            Body::Request(request) => self.request(request),
            Body::Usage(usage) => self.usage(usage),
            Body::StepBegin(uuid) => self.step_begin(uuid),
            Body::StepEnd(end) => self.step_end(end),
            Body::Retrying(retrying) => self.retrying(retrying),
            Body::TurnPrompt(prompt) => self.turn_prompt(prompt),
            Body::TurnEnded(ended) => self.turn_ended(ended),
            Body::TurnCancel(cancel) => self.turn_cancel(&cancel),
            Body::Message(message) => self.message(message),
            Body::ToolCall(call) => self.tool_call(call),
            Body::ToolResult(result) => self.tool_result(result),
            Body::PermissionMode(mode) => self.state.tools.permission_mode = mode.mode.0,
            Body::InteractionRequest(request) => self.person_asked(request),
            Body::InteractionResolved(resolved) => self.person_answered(&resolved),
            Body::Approval(approval) => self.approval(approval),
            Body::Review(review) => self.review(review),
            Body::CompactionBegin(begin) => self.compaction_begin(begin),
            Body::CompactionApplied(applied) => self.compaction_applied(&applied),
            Body::CompactionEnd { success } => self.compaction_end(success),
            Body::SubagentSpawned(spawned) => self.subagent_spawned(spawned),
            Body::SubagentEnded(ended, outcome) => self.subagent_ended(ended, outcome),
            Body::TaskStarted(task) => self.task_started(task),
            Body::TaskTerminated(task) => self.task_terminated(task),
        }
    }

    /// The start of an identity. A copy of the wire has the same agent and times, and no path,
    /// offset or turn number may enter, because forks and rewrites change those.
    fn print(&self, what: &str) -> Print {
        Print::of(what)
            .and(&*self.context.origin.agent)
            .and_number(self.state.now.get())
    }

    fn event(&self, print: Print, detail: Detail) -> Event {
        Event {
            identity: Identity {
                print,
                birth: self.state.birth,
            },
            time: self.state.now,
            agent_name: self.state.agent_name.clone(),
            turn: self
                .state
                .turn
                .as_ref()
                .and_then(|turn| turn.root.turn.clone()),
            detail,
        }
    }

    fn emit(&mut self, print: Print, detail: Detail) {
        let print = self.state.mint.distinct(self.state.now, print);
        self.out.push(self.event(print, detail));
    }
}
