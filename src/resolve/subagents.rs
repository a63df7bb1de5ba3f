//! Which tool call started which subagent, and how its run ended.
//!
//! From 2.1.0 the wire has `subagent.*` records. Before that there are only tasks and the `Agent`
//! tool's output, which later releases still write as well.

use serde::{Deserialize, Serialize};

use super::Fold;
use super::tools::OpenTool;
use crate::event::{Delegation, Detail, Print, SubagentRun};
use crate::name::Name;
use crate::time::Millis;
use crate::wire::SubagentReport;
use crate::wire::record::{Subagent, TaskInfo};

const MOST_CHILDREN: usize = 1024;

/// A subagent's latest run, until every record of it has been seen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Child {
    agent: Name,
    kind: Option<Name>,
    since: Millis,
    tool_span: Option<Print>,
    background: bool,
    /// `subagent.spawned` started it, so a `subagent.*` record will end it.
    announced: bool,
}

impl Fold<'_> {
    pub(super) fn subagent_spawned(&mut self, spawned: Subagent) {
        let Some(agent) = spawned.subagent_id.0 else {
            return;
        };
        let child = self.child_of(
            spawned.parent_tool_call_id.0.as_ref(),
            agent,
            spawned.subagent_name.0,
        );
        self.start_child(Child {
            background: spawned.run_in_background.0 == Some(true),
            announced: true,
            ..child
        });
    }

    pub(super) fn subagent_ended(&mut self, ended: Subagent, outcome: Name) {
        let Some(agent) = ended.subagent_id.0 else {
            return;
        };
        let child = self
            .state
            .children
            .iter()
            .find(|child| child.agent == agent)
            .cloned();
        let run = SubagentRun {
            agent,
            background: child.as_ref().is_some_and(|child| child.background),
            duration_ms: child
                .as_ref()
                .map(|child| self.state.now.since(child.since)),
            kind: child.and_then(|child| child.kind),
            outcome,
            context_tokens: ended.context_tokens.0,
        };
        self.emit(
            self.print("subagent").and(&*run.agent),
            Detail::Subagent(run),
        );
    }

    pub(super) fn task_started(&mut self, task: TaskInfo) {
        let Some(agent) = task.agent_id.0 else { return };
        let child = self.child_of(
            task.parent_tool_call_id.0.as_ref(),
            agent,
            task.subagent_type.0,
        );
        if child.tool_span.is_some() && !self.is_running(&child) {
            self.start_child(Child {
                background: true,
                ..child
            });
        }
    }

    pub(super) fn task_terminated(&mut self, task: TaskInfo) {
        if let Some(agent) = task.agent_id.0 {
            self.end_unannounced(&agent, task.status.0);
        }
    }

    pub(super) fn subagents_reported(&mut self, tool: &OpenTool, reports: Vec<SubagentReport>) {
        for SubagentReport {
            agent,
            kind,
            status,
        } in reports
        {
            let background = status.as_deref() == Some("running");
            let (since, tool_span) = (tool.start, Some(tool.span_id));
            let child = Child {
                agent: agent.clone(),
                kind,
                since,
                tool_span,
                background,
                announced: false,
            };
            if !self.is_running(&child) {
                self.start_child(child);
            }
            if !background {
                self.end_unannounced(&agent, status);
            }
        }
    }

    fn child_of(&self, tool_call_id: Option<&Name>, agent: Name, kind: Option<Name>) -> Child {
        let tool = self.state.tools.by_id(tool_call_id);
        let since = tool.map_or(self.state.now, |tool| tool.start);
        Child {
            agent,
            kind,
            since,
            tool_span: tool.map(|tool| tool.span_id),
            background: false,
            announced: false,
        }
    }

    fn is_running(&self, child: &Child) -> bool {
        self.state
            .children
            .iter()
            .any(|known| known.agent == child.agent && known.tool_span == child.tool_span)
    }

    fn start_child(&mut self, child: Child) {
        self.touch_turn();
        if let Some(turn) = &mut self.state.turn {
            turn.delegate(Delegation {
                child: child.agent.clone(),
                since: child.since,
                tool_span: child.tool_span,
            });
        }
        let children = &mut self.state.children;
        children.retain(|known| known.agent != child.agent);
        if children.len() == MOST_CHILDREN {
            children.remove(0);
        }
        children.push(child);
    }

    fn end_unannounced(&mut self, agent: &Name, status: Option<Name>) {
        let Some(child) = self
            .state
            .children
            .iter()
            .find(|child| child.agent == *agent)
        else {
            return;
        };
        if !child.announced {
            let mut ended = Subagent::default();
            ended.subagent_id.0 = Some(agent.clone());
            self.subagent_ended(ended, status.unwrap_or(Name::unknown()));
            self.state.children.retain(|child| child.agent != *agent);
        }
    }
}
