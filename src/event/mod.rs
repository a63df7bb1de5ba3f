//! What happened in a wire, as metadata. No field here can hold content: all text is a [`Name`].
//!
//! The journal stores these types by position, so any change to them is a new state format.

mod identity;
mod origin;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

pub use self::identity::{Birth, Identity, Print, Uid};
pub use self::origin::{Origin, Project, Repository};
use crate::name::Name;
use crate::price::Cost;
use crate::time::Millis;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub identity: Identity,
    pub time: Millis,
    /// The agent's profile, such as `coder`.
    pub agent_name: Option<Name>,
    pub turn: Option<TurnRef>,
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnRef {
    pub id: Uid,
    pub prompt_id: Option<Name>,
    /// Another agent started this turn, so its trace is known only from that agent's wire.
    pub delegated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Detail {
    Call(Call),
    Tool(ToolRun),
    Decision(ToolDecision),
    Prompt(Prompt),
    Error(ApiError),
    Retry(ApiRetry),
    Compaction(Compaction),
    Subagent(SubagentRun),
    Skill(Skill),
    TurnEnded(TurnEnded),
    Turn(Turn),
    Session(SessionStart),
}

/// The name of a log record, as `--events` takes it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventName {
    ApiRequest,
    ApiError,
    ApiRetry,
    UserPrompt,
    ToolDecision,
    ToolResult,
    Compaction,
    SubagentCompleted,
    SkillActivated,
    TurnEnded,
}

impl Event {
    /// The log records that this event gives.
    pub fn log_names(&self) -> &'static [EventName] {
        match &self.detail {
            Detail::Call(_) => &[EventName::ApiRequest],
            Detail::Tool(ToolRun { implied_decision: Some(_), .. }) => {
                &[EventName::ToolDecision, EventName::ToolResult]
            }
            Detail::Tool(_) => &[EventName::ToolResult],
            Detail::Decision(_) => &[EventName::ToolDecision],
            Detail::Prompt(_) => &[EventName::UserPrompt],
            Detail::Error(_) => &[EventName::ApiError],
            Detail::Retry(_) => &[EventName::ApiRetry],
            Detail::Compaction(_) => &[EventName::Compaction],
            Detail::Subagent(_) => &[EventName::SubagentCompleted],
            Detail::Skill(_) => &[EventName::SkillActivated],
            Detail::TurnEnded(_) => &[EventName::TurnEnded],
            Detail::Turn(_) | Detail::Session(_) => &[],
        }
    }

    pub fn is_span(&self) -> bool {
        matches!(self.detail, Detail::Call(_) | Detail::Tool(_) | Detail::Turn(_))
    }

    pub fn is_counted(&self) -> bool {
        matches!(
            self.detail,
            Detail::Call(_)
                | Detail::Tool(_)
                | Detail::Decision(_)
                | Detail::TurnEnded(_)
                | Detail::Session(_)
        )
    }

    /// A call that has its `step.end`. Only such a copy may complete a call that another wire holds.
    pub fn is_finished_call(&self) -> bool {
        self.call().is_some_and(|call| call.finish_reason.is_some())
    }

    pub fn call(&self) -> Option<&Call> {
        match &self.detail {
            Detail::Call(call) => Some(call),
            _ => None,
        }
    }

    pub fn uid(&self) -> Uid {
        self.identity.uid()
    }
}

/// Token counts that do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_creation: u64,
}

impl Tokens {
    /// Input with the cache, as providers and the GenAI conventions count it.
    pub fn total_input(self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_creation)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub model: Name,
    pub model_source: ModelSource,
    pub alias: Name,
    pub scope: Name,
    pub tokens: Tokens,
    /// `estimated` or `partial`, where Kimi Code guessed the counts.
    pub usage_source: Option<Name>,
    pub effort: Option<Name>,
    /// From the first attempt to the end of the reply.
    pub span: Interval,
    /// Of the last attempt.
    pub duration_ms: Option<u64>,
    pub ttft_ms: Option<u64>,
    pub request_id: Option<Name>,
    pub response_id: Option<Name>,
    pub finish_reason: Option<Name>,
    pub step: Option<Print>,
    /// Set by [`crate::price::Prices`] before the call is stored, so a resend has the same values.
    pub canonical_model: Option<Name>,
    pub cost: Option<Cost>,
}

impl Call {
    pub fn canonical_model(&self) -> &Name {
        self.canonical_model.as_ref().unwrap_or(&self.model)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ModelSource {
    Wire,
    Earlier,
    Config,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interval {
    pub start: Millis,
    /// Never before `start`.
    pub end: Millis,
}

impl Interval {
    pub fn new(start: Millis, end: Millis) -> Self {
        Self { start: start.min(end), end }
    }

    pub fn millis(self) -> u64 {
        self.end.since(self.start)
    }
}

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
    /// The server and tool of a name such as `mcp__github__search`.
    pub fn mcp(&self) -> Option<(&str, &str)> {
        self.name.strip_prefix("mcp__")?.split_once("__")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolRun {
    pub tool: ToolUse,
    pub span_id: Print,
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
    pub span_id: Print,
    pub tool: ToolUse,
    pub decision: Decision,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub accepted: bool,
    pub source: DecisionSource,
    pub permission_mode: Option<Name>,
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
    pub delegations: Vec<Delegation>,
    /// Tools that started a subagent and gave no result. The subagent's spans need them as a parent.
    pub unfinished: Vec<UnfinishedTool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delegation {
    pub child: Name,
    /// When the tool call began, which is before the child's turn did.
    pub since: Millis,
    pub tool_span: Option<Print>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnfinishedTool {
    pub tool: ToolUse,
    pub span_id: Print,
    pub start: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SessionStart {
    Fresh,
    Fork,
}
