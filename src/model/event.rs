//! What happened in a wire, as metadata.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use super::{
    ApiError, ApiRetry, Call, Compaction, Identity, Millis, Name, Prompt, SessionStart, Skill,
    Stream, SubagentRun, ToolDecision, ToolRun, Turn, TurnEnded, Uid,
};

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
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString, IntoStaticStr,
)]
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
    /// Each use that this event has.
    pub fn streams(&self) -> impl Iterator<Item = Stream> + use<> {
        let logs = self.log_names().iter().copied().map(Stream::Log);
        let spans = self.is_span().then_some(Stream::Spans);
        logs.chain(spans)
            .chain(self.is_counted().then_some(Stream::Counters))
    }

    fn log_names(&self) -> &'static [EventName] {
        match &self.detail {
            Detail::Call(_) => &[EventName::ApiRequest],
            Detail::Tool(ToolRun {
                implied_decision: Some(_),
                ..
            }) => &[EventName::ToolDecision, EventName::ToolResult],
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
        matches!(
            self.detail,
            Detail::Call(_) | Detail::Tool(_) | Detail::Turn(_)
        )
    }

    fn is_counted(&self) -> bool {
        matches!(
            self.detail,
            Detail::Call(_)
                | Detail::Tool(_)
                | Detail::Decision(_)
                | Detail::TurnEnded(_)
                | Detail::Session(_)
                | Detail::Error(ApiError { kind: Some(_), .. })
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interval {
    pub start: Millis,
    /// Never before `start`.
    pub end: Millis,
}

impl Interval {
    pub fn new(start: Millis, end: Millis) -> Self {
        Self {
            start: start.min(end),
            end,
        }
    }

    pub fn millis(self) -> u64 {
        self.end.since(self.start)
    }
}
