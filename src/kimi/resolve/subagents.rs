//! Which tool call started which subagent, and how its run ended.
//!
//! From 2.1.0 the wire has `subagent.*` records. Before that there are only tasks and the `Agent`
//! tool's output, which later releases still write as well.

use serde::{Deserialize, Serialize};

use super::tools::OpenTool;
use super::{Emitter, Tools, Turns};
use crate::kimi::wire::SubagentReport;
use crate::kimi::wire::record::{Subagent, TaskInfo};
use crate::model::{Delegation, Detail, Millis, Name, SpanId, SubagentRun};

const MOST_CHILDREN: usize = 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Subagents {
    children: Vec<Child>,
}

/// A subagent's latest run, until every record of it has been seen.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Child {
    agent: Name,
    kind: Option<Name>,
    since: Millis,
    tool_span: Option<SpanId>,
    is_background: bool,
    /// `subagent.spawned` started it, so a `subagent.*` record will end it.
    is_announced: bool,
    has_ended: bool,
}

impl Child {
    fn of(tool: Option<&OpenTool>, agent: Name, kind: Option<Name>, out: &Emitter<'_>) -> Self {
        Self {
            agent,
            kind,
            since: tool.map_or(out.now(), |tool| tool.start),
            tool_span: tool.map(|tool| tool.span_id),
            is_background: false,
            is_announced: false,
            has_ended: false,
        }
    }
}

impl Subagents {
    pub fn spawned(
        &mut self,
        spawned: Subagent,
        tools: &Tools,
        turns: &mut Turns,
        out: &Emitter<'_>,
    ) {
        let Some(agent) = spawned.subagent_id.0 else {
            return;
        };
        let tool = tools.by_id(spawned.parent_tool_call_id.0.as_ref());
        let child = Child {
            is_background: spawned.run_in_background.0 == Some(true),
            is_announced: true,
            ..Child::of(tool, agent, spawned.subagent_name.0, out)
        };
        self.start(child, turns, out);
    }

    pub fn ended(&mut self, ended: Subagent, outcome: Name, out: &mut Emitter<'_>) {
        if let Some(agent) = ended.subagent_id.0 {
            self.end(agent, outcome, ended.context_tokens.0, out);
        }
    }

    pub fn task_started(
        &mut self,
        task: TaskInfo,
        tools: &Tools,
        turns: &mut Turns,
        out: &Emitter<'_>,
    ) {
        let Some(agent) = task.agent_id.0 else { return };
        let tool = tools.by_id(task.parent_tool_call_id.0.as_ref());
        let child = Child {
            is_background: true,
            ..Child::of(tool, agent, task.subagent_type.0, out)
        };
        if tool.is_some() && !self.knows(&child) {
            self.start(child, turns, out);
        }
    }

    pub fn task_terminated(&mut self, task: TaskInfo, out: &mut Emitter<'_>) {
        if let Some(agent) = task.agent_id.0 {
            self.end_unannounced(agent, task.status.0, out);
        }
    }

    pub fn reported(
        &mut self,
        tool: &OpenTool,
        reports: Vec<SubagentReport>,
        turns: &mut Turns,
        out: &mut Emitter<'_>,
    ) {
        for SubagentReport {
            agent,
            kind,
            status,
        } in reports
        {
            let is_background = status.as_deref() == Some("running");
            let child = Child {
                is_background,
                ..Child::of(Some(tool), agent.clone(), kind, out)
            };
            if !self.knows(&child) {
                self.start(child, turns, out);
            }
            if !is_background {
                self.end_unannounced(agent, status, out);
            }
        }
    }

    /// A run that has ended is named once more at most, in the output of the tool that started it.
    pub fn forget_ended(&mut self, tools: &Tools) {
        let is_awaited = |child: &Child| child.tool_span.is_some_and(|span| tools.is_open(span));
        self.children
            .retain(|child| !child.has_ended || is_awaited(child));
    }

    fn knows(&self, child: &Child) -> bool {
        self.children
            .iter()
            .any(|known| known.agent == child.agent && known.tool_span == child.tool_span)
    }

    fn start(&mut self, child: Child, turns: &mut Turns, out: &Emitter<'_>) {
        let delegation = Delegation {
            child: child.agent.clone(),
            since: child.since,
            tool_span: child.tool_span,
        };
        turns.delegate(delegation, out);
        self.children.retain(|known| known.agent != child.agent);
        if self.children.len() == MOST_CHILDREN {
            self.children.remove(0);
        }
        self.children.push(child);
    }

    fn end(
        &mut self,
        agent: Name,
        outcome: Name,
        context_tokens: Option<u64>,
        out: &mut Emitter<'_>,
    ) {
        let fingerprint = out.fingerprint("subagent").and(&*agent);
        let mut run = SubagentRun {
            agent,
            kind: None,
            background: false,
            outcome,
            duration_ms: None,
            context_tokens,
        };
        if let Some(child) = self
            .children
            .iter_mut()
            .find(|child| child.agent == run.agent)
        {
            child.has_ended = true;
            run.kind.clone_from(&child.kind);
            run.background = child.is_background;
            run.duration_ms = Some(out.now().since(child.since));
        }
        out.emit(fingerprint, Detail::Subagent(run));
    }

    fn end_unannounced(&mut self, agent: Name, status: Option<Name>, out: &mut Emitter<'_>) {
        let is_it = |child: &Child| child.agent == agent && !child.is_announced;
        if let Some(at) = self.children.iter().position(is_it) {
            self.end(agent, status.unwrap_or(Name::unknown()), None, out);
            self.children.remove(at);
        }
    }
}
