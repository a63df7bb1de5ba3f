//! Tool calls, their results, and who allowed them.
//!
//! An approval can come before its `tool.call` or after it, and shares only the provider's id with it.

use serde::{Deserialize, Serialize};

use super::tool_names::ToolNames;
use super::{Emitter, Models};
use crate::kimi::wire::record::{Approval, Interaction, Review, ToolCall, ToolResult};
use crate::kimi::wire::{Refusal, ToolInput};
use crate::model::{
    Decision, DecisionSource, Delegation, Detail, Event, Fingerprint, Interval, Millis, Name,
    SpanId, ToolDecision, ToolOutcome, ToolRun, ToolUse, UnfinishedTool, Work,
};

/// Bounds the state of a wire whose results are all lost.
const MOST_OPEN: usize = 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tools {
    open: Vec<OpenTool>,
    names: ToolNames,
    pub permission_mode: Option<Name>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenTool {
    tool: ToolUse,
    pub span_id: SpanId,
    pub start: Millis,
    call: Option<Announced>,
    question: Option<Question>,
    /// A record of the decision, which is sent once the file's language is known.
    decision: Option<(Millis, Decision)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Announced {
    uuid: Option<Fingerprint>,
    time: Millis,
    input: ToolInput,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Question {
    id: Option<Fingerprint>,
    asked: Millis,
    answered: Option<Millis>,
}

impl Tools {
    pub fn by_id(&self, id: Option<&Name>) -> Option<&OpenTool> {
        self.open
            .iter()
            .rev()
            .find(|open| id.is_some() && open.tool.id.as_ref() == id)
    }

    pub fn is_open(&self, span: SpanId) -> bool {
        self.open.iter().any(|open| open.span_id == span)
    }

    pub fn wait_for_others(&self) -> bool {
        let is_asking = |open: &OpenTool| {
            open.question
                .as_ref()
                .is_some_and(|question| question.answered.is_none())
        };
        self.open
            .iter()
            .any(|open| open.delegates() || is_asking(open))
    }

    pub fn has_unproven_name(&self) -> bool {
        self.open
            .iter()
            .any(|open| open.call.is_some() && !self.names.is_proven(&open.tool.name))
    }

    /// A tool that has started a subagent was found, so its name is real.
    pub fn unfinished_parents(&self, delegations: &[Delegation]) -> Vec<UnfinishedTool> {
        let is_parent = |open: &&OpenTool| {
            delegations
                .iter()
                .any(|delegation| delegation.tool_span == Some(open.span_id))
        };
        let unfinished = |open: &OpenTool| UnfinishedTool {
            tool: open.tool.clone(),
            span_id: open.span_id,
            start: open.start,
        };
        self.open.iter().filter(is_parent).map(unfinished).collect()
    }

    pub fn forget_open(&mut self) {
        self.open.clear();
    }

    /// The open tool with this id that `fits`, or a new one.
    fn find_or_open(
        &mut self,
        id: Option<Name>,
        fits: impl Fn(&OpenTool) -> bool,
        models: &Models,
        out: &mut Emitter<'_>,
    ) -> &mut OpenTool {
        let found = self
            .open
            .iter()
            .rposition(|open| open.tool.id == id && fits(open));
        let at = found.unwrap_or_else(|| {
            if self.open.len() == MOST_OPEN {
                self.open.remove(0);
            }
            self.open.push(OpenTool::new(id, models, out));
            self.open.len() - 1
        });
        &mut self.open[at]
    }

    pub fn call(&mut self, call: ToolCall, models: &Models, out: &mut Emitter<'_>) {
        let open = self.find_or_open(call.id, |open| open.call.is_none(), models, out);
        open.tool.name = call.name;
        open.tool.language.clone_from(&call.input.language);
        open.call = Some(Announced {
            uuid: call.uuid,
            time: out.now(),
            input: call.input,
        });
        open.report_decision(out);
    }

    pub fn person_asked(&mut self, request: Interaction, models: &Models, out: &mut Emitter<'_>) {
        if request.tool_call_id.0.is_some() {
            let open = self.find_or_open(request.tool_call_id.0, |_| true, models, out);
            open.question = Some(Question {
                id: request.id.0,
                asked: out.now(),
                answered: None,
            });
        }
    }

    pub fn person_answered(&mut self, resolved: &Interaction, out: &Emitter<'_>) {
        let mut questions = self
            .open
            .iter_mut()
            .filter_map(|open| open.question.as_mut());
        if let Some(question) = questions.find(|question| question.id == resolved.id.0) {
            question.answered = Some(out.now());
        }
    }

    pub fn approval(&mut self, approval: Approval, models: &Models, out: &mut Emitter<'_>) {
        let result = approval.result.0.unwrap_or_default();
        let decision = match result.decision.0.as_deref() {
            Some("approved") if result.scope.is("session") => {
                self.decision(true, DecisionSource::UserPermanent)
            }
            Some("approved") => self.decision(true, DecisionSource::UserTemporary),
            Some("rejected") => self.decision(false, DecisionSource::UserReject),
            Some("cancelled") => self.decision(false, DecisionSource::UserAbort),
            _ => return,
        };
        self.decided(
            approval.tool_call_id.0,
            approval.tool_name.0,
            decision,
            models,
            out,
        );
    }

    /// A review that escalates or fails decides nothing: a person does next.
    pub fn review(&mut self, review: Review, models: &Models, out: &mut Emitter<'_>) {
        if review.decision.is("allow") || review.decision.is("deny") {
            let decision = self.decision(review.decision.is("allow"), DecisionSource::AutoReview);
            self.decided(
                review.tool_call_id.0,
                review.tool_name.0,
                decision,
                models,
                out,
            );
        }
    }

    fn decided(
        &mut self,
        id: Option<Name>,
        name: Option<Name>,
        decision: Decision,
        models: &Models,
        out: &mut Emitter<'_>,
    ) {
        let open = self.find_or_open(id, |open| open.decision.is_none(), models, out);
        let name = name.unwrap_or(open.tool.name.clone());
        open.tool.name = name.clone();
        open.decision = Some((out.now(), decision));
        open.report_decision(out);
        // Nobody is asked about a tool that does not exist.
        self.names.prove(&name);
    }

    fn decision(&self, accepted: bool, source: DecisionSource) -> Decision {
        Decision {
            accepted,
            source,
            permission_mode: self.permission_mode.clone(),
        }
    }

    /// The tool that `result` is of, which is then no longer open.
    pub fn close(
        &mut self,
        result: &ToolResult,
        models: &Models,
        out: &mut Emitter<'_>,
    ) -> OpenTool {
        let (uuid, id) = (result.parent_uuid.0, &result.tool_call_id.0);
        let has_uuid = |open: &OpenTool| {
            uuid.is_some() && open.call.as_ref().is_some_and(|call| call.uuid == uuid)
        };
        let by_uuid = self.open.iter().position(has_uuid);
        match by_uuid.or_else(|| self.open.iter().position(|open| open.tool.id == *id)) {
            Some(at) => self.open.remove(at),
            None => OpenTool::new(id.clone(), models, out),
        }
    }

    pub fn report_result(&mut self, mut open: OpenTool, result: ToolResult, out: &mut Emitter<'_>) {
        let fingerprint = out
            .fingerprint("tool result")
            .and_number(result.parent_uuid.0.unwrap_or_default().0);
        let result = result.result.0.unwrap_or_default();
        let (output, is_error) = (result.output.0, result.is_error.0 == Some(true));
        let refusal = output.refusal.filter(|_| is_error);
        let input = open.call.as_ref().map(|call| &call.input);
        let has_arguments = input.is_some_and(|input| !input.is_empty());
        let was_found = self
            .names
            .was_found(&open.tool.name, refusal, has_arguments);
        // A failed call whose name has not even a name's shape is of no real tool.
        let is_made_up =
            !was_found || is_error && open.call.is_some() && open.tool.name.is_unknown();
        if is_made_up {
            open.tool.scrub();
        }
        let outcome = open.outcome(refusal, is_error);
        let implied_decision = match refusal {
            _ if is_made_up || open.decision.is_some() || open.call.is_none() => None,
            Some(Refusal::NotApproved) => None,
            _ => Some(self.decision(refusal != Some(Refusal::Denied), DecisionSource::Config)),
        };
        let now = out.now();
        let work = input
            .filter(|_| outcome == ToolOutcome::Success)
            .map(|input| input.work);
        let times = output.replacements.filter(|_| open.tool.name == "Edit");
        let run = ToolRun {
            span_id: open.span_id,
            span: Interval::new(open.start, now),
            approval: open
                .question
                .as_ref()
                .map(|question| Interval::new(question.asked, question.answered.unwrap_or(now))),
            duration_ms: result
                .duration_ms
                .0
                .unwrap_or(now.since(open.execution_began(now))),
            outcome,
            input_bytes: input.map(|input| input.bytes),
            output_bytes: output.bytes,
            implied_decision,
            work: repeated(work.unwrap_or_default(), times.unwrap_or(1)),
            tool: open.tool,
        };
        out.emit(fingerprint, Detail::Tool(run));
    }
}

impl OpenTool {
    fn new(id: Option<Name>, models: &Models, out: &mut Emitter<'_>) -> Self {
        let fingerprint = out
            .fingerprint("tool")
            .and_number(out.stamps.wire_created.get())
            .and(id.as_deref().unwrap_or(""));
        Self {
            span_id: out.distinct(fingerprint).into(),
            tool: ToolUse {
                name: Name::unknown(),
                id,
                model: models.current(out.context),
                language: None,
            },
            start: out.now(),
            call: None,
            question: None,
            decision: None,
        }
    }

    pub fn delegates(&self) -> bool {
        self.tool.name == "Agent" || self.tool.name == "AgentSwarm"
    }

    fn report_decision(&self, out: &mut Emitter<'_>) {
        let (Some(_), Some((time, decision))) = (&self.call, &self.decision) else {
            return;
        };
        let made = ToolDecision {
            tool: self.tool.clone(),
            span_id: self.span_id,
            decision: decision.clone(),
        };
        let fingerprint = out.distinct(made.fingerprint(*time, &out.context.origin.agent));
        let event = out.event(fingerprint, Detail::Decision(made));
        out.push(Event {
            time: *time,
            ..event
        });
    }

    fn outcome(&self, refusal: Option<Refusal>, is_error: bool) -> ToolOutcome {
        let was_rejected = self
            .decision
            .as_ref()
            .is_some_and(|(_, decision)| !decision.accepted);
        match refusal {
            _ if was_rejected => ToolOutcome::Rejected,
            Some(Refusal::NotFound) => ToolOutcome::NotFound,
            Some(Refusal::Denied | Refusal::NotApproved) => ToolOutcome::Rejected,
            _ if is_error => ToolOutcome::Error,
            _ => ToolOutcome::Success,
        }
    }

    fn execution_began(&self, now: Millis) -> Millis {
        let called = self.call.as_ref().map_or(now, |call| call.time);
        called.max(self.decision.as_ref().map_or(self.start, |(time, _)| *time))
    }
}

/// An edit with `replace_all` makes its change once for each occurrence.
fn repeated(work: Work, times: u64) -> Work {
    Work {
        lines_added: work.lines_added.saturating_mul(times),
        lines_removed: work.lines_removed.saturating_mul(times),
        ..work
    }
}
