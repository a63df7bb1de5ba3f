//! A pure fold over one wire, from records to events. It knows no files, clocks or other wires.
//!
//! [`Resolver`] hands each record to the parts that it concerns. Each part keeps the state of one
//! subject, and gives its events to an [`Emitter`], which stamps them with their identity and turn.

mod calls;
mod compaction;
mod emitter;
mod failures;
mod models;
mod ordinals;
mod session;
mod subagents;
mod tool_names;
mod tools;
mod turns;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::calls::{Calls, Ending};
use self::compaction::Compactions;
use self::emitter::{Emitter, Stamps};
use self::failures::Attempts;
use self::models::Models;
use self::session::SessionStarts;
use self::subagents::Subagents;
use self::tools::Tools;
use self::turns::{Opening, Turns};
use super::wire::record::{self, Body, Record};
use super::{Aliases, SessionInfo};
use crate::model::{Event, Losses, Millis, Name, Origin};

/// What is known about a wire from outside it.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub origin: &'a Origin,
    pub aliases: &'a Aliases,
    pub session: &'a SessionInfo,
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
    stamps: Stamps,
    parts: Parts,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Parts {
    starts: SessionStarts,
    turns: Turns,
    models: Models,
    calls: Calls,
    attempts: Attempts,
    compactions: Compactions,
    tools: Tools,
    subagents: Subagents,
}

impl Resolver {
    pub fn push(&mut self, record: Record, context: Context<'_>, events: &mut Vec<Event>) {
        let is_first = self.stamps.advance(&record);
        let mut out = Emitter::new(&mut self.stamps, context, events);
        self.parts.push(record.body, is_first, &mut out);
    }

    /// The calls that wait for their `step.end`, and the turn that is still open.
    pub fn pending(&self) -> Vec<Pending> {
        let Parts {
            calls,
            turns,
            tools,
            ..
        } = &self.parts;
        calls
            .pending(self.stamps.now)
            .chain(turns.pending(tools))
            .collect()
    }

    pub fn losses(&self) -> Losses {
        self.stamps.losses
    }

    /// True while the state has a tool's name that a model may have made up. It must not be stored then.
    pub fn has_unproven_text(&self) -> bool {
        self.parts.tools.has_unproven_name()
    }
}

impl Parts {
    fn push(&mut self, body: Body, is_first: bool, out: &mut Emitter<'_>) {
        match body {
            Body::Metadata(metadata) => self.starts.metadata(&metadata, is_first, out),
            Body::Forked => self.fork(out),
            Body::Profile(profile) => self.models.profile(profile, out),
            Body::Request(request) => self.request(request, out),
            Body::Usage(usage) => self.usage(usage, out),
            Body::StepBegin(uuid) => {
                self.calls.abandon_step(out);
                if !self.turns.is_open() {
                    self.open_turn(Opening::promptless(out), out);
                }
                self.turns.step_began(out);
                self.calls.begin_step(uuid, out);
            }
            Body::StepEnd(end) => self.step_end(Ending::of(end), out),
            Body::Retrying(retrying) => self.attempts.retrying(retrying, &self.models, out),
            Body::TurnPrompt(prompt) => self.turn_prompt(prompt, out),
            Body::TurnEnded(ended) => self.turn_ended(ended, out),
            Body::TurnCancel(cancel) => self.turns.cancel(&cancel, out),
            Body::Message(message) => self.turns.message(message, out),
            Body::PermissionMode(mode) => self.tools.permission_mode = mode.mode.0,
            Body::ToolCall(call) => {
                self.turns.touch(out);
                self.tools.call(call, &self.models, out);
            }
            Body::ToolResult(result) => {
                self.turns.touch(out);
                self.tool_result(result, out);
            }
            Body::InteractionRequest(request) => {
                self.turns.touch(out);
                self.tools.person_asked(request, &self.models, out);
            }
            Body::InteractionResolved(resolved) => {
                self.turns.touch(out);
                self.tools.person_answered(&resolved, out);
            }
            Body::Approval(approval) => {
                self.turns.touch(out);
                self.tools.approval(approval, &self.models, out);
            }
            Body::Review(review) => {
                self.turns.touch(out);
                self.tools.review(review, &self.models, out);
            }
            Body::CompactionBegin(begin) => {
                self.calls.forget_compaction_request();
                self.compactions.begin(begin, out);
            }
            Body::CompactionApplied(applied) => self.compactions.applied(&applied),
            Body::CompactionEnd { success } => {
                self.calls.forget_compaction_request();
                self.compactions.end(success, out);
            }
            Body::SubagentSpawned(spawned) => {
                self.subagents
                    .spawned(spawned, &self.tools, &mut self.turns, out)
            }
            Body::SubagentEnded(ended, outcome) => self.subagents.ended(ended, outcome, out),
            Body::TaskStarted(task) => {
                self.subagents
                    .task_started(task, &self.tools, &mut self.turns, out)
            }
            Body::TaskTerminated(task) => self.subagents.task_terminated(task, out),
        }
    }

    fn request(&mut self, request: record::Request, out: &mut Emitter<'_>) {
        let Some(model) = request.model.0.clone() else {
            return;
        };
        if let Some(alias) = &request.model_alias.0 {
            self.models.learn(alias, &model);
        }
        if !request.kind.is("compaction") {
            self.attempts.began(&model, out);
        }
        self.calls.request(request, model, out);
    }

    fn usage(&mut self, usage: record::Usage, out: &mut Emitter<'_>) {
        let call = self.calls.unpaired(usage, &self.models, out);
        self.turns.call_made();
        if !call.is_of_step() {
            return self.calls.side_call(call, self.compactions.began(), out);
        }
        self.attempts.reset();
        self.turns.touch(out);
        let was_last_step = self.calls.step_call(call, &mut self.models, out);
        // The first engine writes no `turn.ended`: a turn ends with a step that calls no tool.
        if was_last_step {
            self.turns
                .note_outcome(Name::fixed("completed"), None, None, out);
            self.leave_turn(out);
        }
    }

    fn step_end(&mut self, ending: Ending, out: &mut Emitter<'_>) {
        self.turns.touch(out);
        if ending.has_failed() {
            self.attempts
                .failed(ending.model.as_ref(), self.calls.last_attempt(), out);
        } else {
            self.attempts.reset();
        }
        self.calls.end_step(ending, &mut self.models, out);
    }

    fn tool_result(&mut self, mut result: record::ToolResult, out: &mut Emitter<'_>) {
        let tool = self.tools.close(&result, &self.models, out);
        if let Some(body) = result.result.0.as_mut().filter(|_| tool.delegates()) {
            let reports = std::mem::take(&mut body.output.0.subagents);
            self.subagents
                .reported(&tool, reports, &mut self.turns, out);
            self.subagents.forget_ended(&self.tools);
        }
        self.tools.report_result(tool, result, out);
    }

    fn turn_prompt(&mut self, prompt: record::TurnPrompt, out: &mut Emitter<'_>) {
        self.leave_turn(out);
        if self.starts.is_unmarked_fork(out) {
            self.fork(out);
        }
        // An import writes the other agent's conversation as a prompt, before any profile.
        let is_import = out.context.origin.session.starts_with("ses_")
            && !self.models.has_alias()
            && prompt.prompt_id.0.is_none();
        if !is_import {
            self.open_turn(Opening::of(&prompt, out), out);
            self.turns.prompt(prompt, out);
        }
    }

    fn turn_ended(&mut self, ended: record::TurnEnded, out: &mut Emitter<'_>) {
        let code = ended
            .error
            .0
            .as_ref()
            .and_then(|error| error.code.0.clone());
        if let Some(error) = ended.error.0 {
            self.attempts.turn_failed(error, &self.models, out);
        }
        let outcome = ended.reason.0.unwrap_or(Name::unknown());
        self.turns
            .note_outcome(outcome, ended.duration_ms.0, code, out);
        self.leave_turn(out);
    }

    fn fork(&mut self, out: &mut Emitter<'_>) {
        self.leave_turn(out);
        self.starts.forked(out);
    }

    fn open_turn(&mut self, opening: Opening, out: &mut Emitter<'_>) {
        self.turns.open(opening, out);
        self.tools.forget_open();
        self.subagents.forget_ended(&self.tools);
        self.attempts.reset();
    }

    /// Nothing more will come for the open turn, whether it ended or not.
    fn leave_turn(&mut self, out: &mut Emitter<'_>) {
        self.calls.abandon_step(out);
        self.turns.close(&self.tools, out);
    }
}
