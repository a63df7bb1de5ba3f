//! A tool call, and the decision to allow it.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::{Fingerprint, Interval, Millis, Name, SpanId, shape};

/// These words are ours, so they can carry nothing private.
const BUILT_IN: [&str; 19] = [
    "Read",
    "Bash",
    "Edit",
    "Grep",
    "Glob",
    "Write",
    "Agent",
    "AgentSwarm",
    "Skill",
    "TodoList",
    "WebSearch",
    "FetchURL",
    "AskUserQuestion",
    "ReadMediaFile",
    "EnterPlanMode",
    "ExitPlanMode",
    "TaskList",
    "TaskOutput",
    "TaskStop",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolUse {
    pub name: Name,
    /// The provider's id, which need not be unique.
    pub id: Option<Name>,
    pub model: Option<Name>,
    /// Of the file, for a tool that edits one.
    pub language: Option<Name>,
}

impl ToolUse {
    pub fn is_built_in(name: &str) -> bool {
        BUILT_IN.contains(&name)
    }

    /// For a tool that a model made up. A provider's id can hold the name, in any spelling.
    pub fn scrub(&mut self) {
        self.name = Name::unknown();
        self.id = self.id.as_ref().map(shape::hashed);
    }

    /// The server and tool of a name such as `mcp__github__search`.
    pub fn mcp(&self) -> Option<(&str, &str)> {
        self.name.strip_prefix("mcp__")?.split_once("__")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolRun {
    pub tool: ToolUse,
    pub span_id: SpanId,
    /// Includes `approval`.
    pub span: Interval,
    pub approval: Option<Interval>,
    pub duration_ms: u64,
    pub outcome: ToolOutcome,
    pub input_bytes: Option<u64>,
    pub output_bytes: u64,
    /// A rule or mode decided. That leaves no record of its own, and shows only in the result.
    pub implied_decision: Option<Decision>,
    /// Nothing, unless the tool succeeded.
    pub work: Work,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ToolOutcome {
    Success,
    Error,
    Rejected,
    NotFound,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub lines_added: u64,
    pub lines_removed: u64,
    pub commits: u64,
    pub pull_requests: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolDecision {
    pub span_id: SpanId,
    pub tool: ToolUse,
    pub decision: Decision,
}

impl ToolDecision {
    /// It is part of a uid, so it must stay as it is, with its last number.
    pub fn fingerprint(&self, time: Millis, agent: &str) -> Fingerprint {
        let id = self.tool.id.as_deref().unwrap_or("");
        Fingerprint::of("decision")
            .and_number(time.get())
            .and(id)
            .and(agent)
            .and_number(0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub accepted: bool,
    pub source: DecisionSource,
    pub permission_mode: Option<Name>,
}

impl Decision {
    pub fn word(accepted: bool) -> &'static str {
        if accepted { "accept" } else { "reject" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum DecisionSource {
    Config,
    UserTemporary,
    UserPermanent,
    UserReject,
    UserAbort,
    AutoReview,
}
