//! Tool calls, their results, and who allowed them.
//!
//! An approval can come before its `tool.call` or after it, and shares only the provider's id with it.

use serde::{Deserialize, Serialize};

use super::Fold;
use crate::event::{
    Decision, DecisionSource, Delegation, Detail, Event, Interval, Print, ToolDecision,
    ToolOutcome, ToolRun, ToolUse, UnfinishedTool, Work,
};
use crate::name::Name;
use crate::time::Millis;
use crate::wire::record::{Approval, Interaction, Review, ToolCall, ToolResult};
use crate::wire::{Refusal, ToolInput};

/// Bounds the state of a wire whose results are all lost.
const MOST_OPEN: usize = 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tools {
    open: Vec<OpenTool>,
    pub permission_mode: Option<Name>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenTool {
    tool: ToolUse,
    pub span_id: Print,
    pub start: Millis,
    call: Option<Announced>,
    question: Option<Question>,
    /// A record of the decision, which is sent once the file's language is known.
    decision: Option<(Millis, Decision)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Announced {
    uuid: Option<Print>,
    time: Millis,
    input: ToolInput,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Question {
    id: Option<Print>,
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

    pub fn wait_for_others(&self) -> bool {
        self.open.iter().any(|open| {
            open.delegates() || open.question.as_ref().is_some_and(|q| q.answered.is_none())
        })
    }

    pub fn unfinished_parents(&self, delegations: &[Delegation]) -> Vec<UnfinishedTool> {
        let is_parent = |open: &&OpenTool| {
            delegations
                .iter()
                .any(|d| d.tool_span == Some(open.span_id))
        };
        let unfinished = |open: &OpenTool| UnfinishedTool {
            tool: open.tool.clone(),
            span_id: open.span_id,
            start: open.start,
        };
        self.open.iter().filter(is_parent).map(unfinished).collect()
    }

    /// The turn has given out these span ids, so a result that comes after it needs another.
    pub fn detach_open(&mut self) {
        for open in &mut self.open {
            open.span_id = open.span_id.and("late");
        }
    }

    pub fn forget_open(&mut self) {
        self.open.clear();
    }
}

impl OpenTool {
    pub fn delegates(&self) -> bool {
        self.tool.name == "Agent" || self.tool.name == "AgentSwarm"
    }
}

impl Fold<'_> {
    fn new_tool(&mut self, id: Option<Name>) -> OpenTool {
        let print = self
            .print("tool")
            .and_number(self.state.birth.get())
            .and(id.as_deref().unwrap_or(""));
        OpenTool {
            span_id: self.state.mint.distinct(self.state.now, print),
            tool: ToolUse {
                name: Name::unknown(),
                id,
                model: self.current_model(),
                language: None,
            },
            start: self.state.now,
            call: None,
            question: None,
            decision: None,
        }
    }

    /// The position of the open tool with this id that `fits`, or of a new one.
    fn open_tool(&mut self, id: Option<Name>, fits: impl Fn(&OpenTool) -> bool) -> usize {
        self.touch_turn();
        if let Some(at) = self
            .state
            .tools
            .open
            .iter()
            .rposition(|open| open.tool.id == id && fits(open))
        {
            return at;
        }
        let tool = self.new_tool(id);
        let open = &mut self.state.tools.open;
        if open.len() == MOST_OPEN {
            open.remove(0);
        }
        open.push(tool);
        open.len() - 1
    }

    pub(super) fn tool_call(&mut self, call: ToolCall) {
        let at = self.open_tool(call.id, |open| open.call.is_none());
        let open = &mut self.state.tools.open[at];
        open.tool.name = call.name;
        open.tool.language.clone_from(&call.input.language);
        open.call = Some(Announced {
            uuid: call.uuid,
            time: self.state.now,
            input: call.input,
        });
        self.report_decision(at);
    }

    pub(super) fn person_asked(&mut self, request: Interaction) {
        if request.tool_call_id.0.is_some() {
            let at = self.open_tool(request.tool_call_id.0, |_| true);
            self.state.tools.open[at].question = Some(Question {
                id: request.id.0,
                asked: self.state.now,
                answered: None,
            });
        }
    }

    pub(super) fn person_answered(&mut self, resolved: &Interaction) {
        self.touch_turn();
        let mut questions = self
            .state
            .tools
            .open
            .iter_mut()
            .filter_map(|open| open.question.as_mut());
        if let Some(question) = questions.find(|question| question.id == resolved.id.0) {
            question.answered = Some(self.state.now);
        }
    }

    pub(super) fn approval(&mut self, approval: Approval) {
        let (accepted, source) = match approval.result.decision.0.as_deref() {
            Some("approved") if approval.result.scope.is("session") => {
                (true, DecisionSource::UserPermanent)
            }
            Some("approved") => (true, DecisionSource::UserTemporary),
            Some("rejected") => (false, DecisionSource::UserReject),
            Some("cancelled") => (false, DecisionSource::UserAbort),
            _ => return,
        };
        self.decided(
            approval.tool_call_id.0,
            approval.tool_name.0,
            accepted,
            source,
        );
    }

    /// A review that escalates or fails decides nothing: a person does next.
    pub(super) fn review(&mut self, review: Review) {
        if review.decision.is("allow") || review.decision.is("deny") {
            let accepted = review.decision.is("allow");
            self.decided(
                review.tool_call_id.0,
                review.tool_name.0,
                accepted,
                DecisionSource::AutoReview,
            );
        }
    }

    fn decided(
        &mut self,
        id: Option<Name>,
        name: Option<Name>,
        accepted: bool,
        source: DecisionSource,
    ) {
        let at = self.open_tool(id, |open| open.decision.is_none());
        let decision = self.decision(accepted, source);
        let open = &mut self.state.tools.open[at];
        open.tool.name = name.unwrap_or(open.tool.name.clone());
        open.decision = Some((self.state.now, decision));
        self.report_decision(at);
    }

    fn decision(&self, accepted: bool, source: DecisionSource) -> Decision {
        Decision {
            accepted,
            source,
            permission_mode: self.state.tools.permission_mode.clone(),
        }
    }

    fn report_decision(&mut self, at: usize) {
        if let OpenTool {
            tool,
            span_id,
            call: Some(_),
            decision: Some((time, decision)),
            ..
        } = &self.state.tools.open[at]
        {
            let print = Print::of("decision")
                .and_number(time.get())
                .and(tool.id.as_deref().unwrap_or(""));
            let print = print.and(&*self.context.origin.agent).and_number(at as u64);
            let detail = Detail::Decision(ToolDecision {
                tool: tool.clone(),
                span_id: *span_id,
                decision: decision.clone(),
            });
            self.out.push(Event {
                time: *time,
                ..self.event(print, detail)
            });
        }
    }

    pub(super) fn tool_result(
        &mut self,
        ToolResult {
            parent_uuid,
            tool_call_id,
            result,
        }: ToolResult,
    ) {
        self.touch_turn();
        let tools = &mut self.state.tools.open;
        let by_uuid = |open: &OpenTool| {
            parent_uuid.0.is_some() && open.call.as_ref().is_some_and(|c| c.uuid == parent_uuid.0)
        };
        let found = tools
            .iter()
            .position(by_uuid)
            .or_else(|| tools.iter().position(|open| open.tool.id == tool_call_id.0));
        let mut open = match found {
            Some(at) => tools.remove(at),
            None => self.new_tool(tool_call_id.0),
        };
        let output = result.output.0;
        let refusal = output.refusal.filter(|_| result.is_error.0 == Some(true));
        let outcome = match refusal {
            _ if open
                .decision
                .as_ref()
                .is_some_and(|(_, decision)| !decision.accepted) =>
            {
                ToolOutcome::Rejected
            }
            Some(Refusal::NotFound) => ToolOutcome::NotFound,
            Some(Refusal::Denied | Refusal::NotApproved) => ToolOutcome::Rejected,
            None if result.is_error.0 == Some(true) => ToolOutcome::Error,
            None => ToolOutcome::Success,
        };
        // The model made this name up, so it passes only if it looks like one.
        let is_plain = |name: &str| {
            name.len() <= 64
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        if outcome == ToolOutcome::NotFound && !is_plain(&open.tool.name) {
            open.tool.name = Name::unknown();
        }
        let implied_decision = match refusal {
            _ if open.decision.is_some() || open.call.is_none() => None,
            None => Some(self.decision(true, DecisionSource::Config)),
            Some(Refusal::Denied) => Some(self.decision(false, DecisionSource::Config)),
            Some(Refusal::NotFound | Refusal::NotApproved) => None,
        };
        if open.delegates() {
            self.subagents_reported(&open, output.subagents);
        }
        let now = self.state.now;
        let approval = open
            .question
            .map(|question| Interval::new(question.asked, question.answered.unwrap_or(now)));
        let began = open
            .call
            .as_ref()
            .map_or(now, |call| call.time)
            .max(open.decision.map_or(open.start, |(time, _)| time));
        let input = open.call.map(|call| call.input);
        let work = input
            .as_ref()
            .filter(|_| outcome == ToolOutcome::Success)
            .map(|input| input.work);
        let run = ToolRun {
            span_id: open.span_id,
            span: Interval::new(open.start, now),
            approval,
            duration_ms: result.duration_ms.0.unwrap_or(now.since(began)),
            outcome,
            input_bytes: input.map(|input| input.bytes),
            output_bytes: output.bytes,
            implied_decision,
            work: repeated(
                work.unwrap_or_default(),
                output.replacements.filter(|_| open.tool.name == "Edit"),
            ),
            tool: open.tool,
        };
        let print = self
            .print("tool result")
            .and_number(parent_uuid.0.unwrap_or_default().0);
        self.emit(print, Detail::Tool(run));
    }
}

/// An edit with `replace_all` makes its change once for each occurrence.
fn repeated(work: Work, times: Option<u64>) -> Work {
    let scale = |lines: u64| lines.saturating_mul(times.unwrap_or(1));
    Work {
        lines_added: scale(work.lines_added),
        lines_removed: scale(work.lines_removed),
        ..work
    }
}
