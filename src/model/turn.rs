//! A turn, and what else happens in a session.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::{ErrorKind, Millis, Name, SpanId, ToolUse};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// In UTF-16 code units, as Claude Code counts.
    pub length: u64,
    pub command: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ApiError {
    pub model: Option<Name>,
    pub name: Option<Name>,
    pub code: Option<Name>,
    pub status: Option<u64>,
    /// Absent from what release 0.1.0 stored, so its records are repeated as they were.
    pub kind: Option<ErrorKind>,
    pub request_id: Option<Name>,
    pub attempt: Option<u64>,
    pub duration_ms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiRetry {
    pub failure: ApiError,
    pub delay_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Compaction {
    pub trigger: Option<Name>,
    pub success: bool,
    pub duration_ms: Option<u64>,
    pub pre_tokens: Option<u64>,
    pub post_tokens: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubagentRun {
    pub agent: Name,
    pub kind: Option<Name>,
    pub background: bool,
    pub outcome: Name,
    pub duration_ms: Option<u64>,
    pub context_tokens: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skill {
    pub name: Name,
    pub source: Option<Name>,
    pub trigger: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnEnded {
    pub outcome: Name,
    pub duration_ms: u64,
    pub error_code: Option<Name>,
}

/// A whole turn, as the root of its spans. The event's time is its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub end: Millis,
    /// Absent for a turn that never ended.
    pub outcome: Option<Name>,
    pub error_code: Option<Name>,
    pub prompt_length: Option<u64>,
    /// It began with a step, so its prompt's line is lost.
    pub is_promptless: bool,
    pub delegations: Vec<Delegation>,
    /// Tools that started a subagent and gave no result. The subagent's spans need them as a parent.
    pub unfinished: Vec<UnfinishedTool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delegation {
    pub child: Name,
    /// When the tool call began, which is before the child's turn did.
    pub since: Millis,
    pub tool_span: Option<SpanId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnfinishedTool {
    pub tool: ToolUse,
    pub span_id: SpanId,
    pub start: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SessionStart {
    Fresh,
    Fork,
}
