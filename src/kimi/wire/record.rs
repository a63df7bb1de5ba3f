//! The records that we read, with only the fields that are metadata.
//!
//! A text field's type says who writes it, and so which shape it must have: a `Keyword` is Kimi
//! Code's, a `Title` the user's, an `Id` or a `ToolName` a provider's or a model's. Only a
//! `Configured` model or alias is taken as it is.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::field::{Configured, Id, Keyword, Maybe, Nested, Title, ToolName, parse_json};
use super::measure::{Measured, Utf16Length};
use super::{Counts, Kind, ToolInput, ToolOutput};
use crate::kimi::error_kind::Hint;
use crate::model::{Fingerprint, Millis, Name};

#[derive(Debug, PartialEq)]
pub struct Record {
    pub kind: Kind,
    pub time: Option<Millis>,
    pub body: Body,
}

#[derive(Debug, PartialEq)]
pub enum Body {
    Metadata(Metadata),
    Forked,
    Profile(Profile),
    Request(Request),
    Usage(Usage),
    StepBegin(Option<Fingerprint>),
    StepEnd(StepEnd),
    Retrying(Retrying),
    TurnPrompt(TurnPrompt),
    TurnEnded(TurnEnded),
    TurnCancel(TurnCancel),
    Message(Message),
    ToolCall(ToolCall),
    ToolResult(ToolResult),
    PermissionMode(PermissionMode),
    InteractionRequest(Interaction),
    InteractionResolved(Interaction),
    Approval(Approval),
    Review(Review),
    CompactionBegin(Compaction),
    CompactionApplied(Compaction),
    CompactionEnd { success: bool },
    SubagentSpawned(Subagent),
    SubagentEnded(Subagent, Name),
    TaskStarted(TaskInfo),
    TaskTerminated(TaskInfo),
}

impl Record {
    /// `None` for bytes that are no such record. The error is dropped, as it may quote content.
    pub fn parse(kind: Kind, json: &[u8]) -> Option<Self> {
        parse_json(json, |json| Self::parse_text(kind, json))
    }

    fn parse_text(kind: Kind, json: &str) -> Option<Self> {
        // Reads the line as `$type`, and makes the body from it.
        macro_rules! read {
            ($type:ty, $body:expr) => {{
                let record: $type = serde_json::from_str(json).ok()?;
                Self {
                    kind,
                    time: record.time.0,
                    body: $body(record),
                }
            }};
        }
        let ended = |outcome| move |record| Body::SubagentEnded(record, Name::fixed(outcome));
        Some(match kind {
            Kind::Metadata => read!(Metadata, Body::Metadata),
            Kind::Forked => read!(Marker, |_| Body::Forked),
            Kind::Profile => read!(Profile, Body::Profile),
            Kind::Request => read!(Request, Body::Request),
            Kind::Usage => read!(Usage, Body::Usage),
            Kind::StepBegin => read!(Loop<StepBegin>, |r: Loop<StepBegin>| Body::StepBegin(
                r.event.uuid.0
            )),
            Kind::StepEnd => read!(Loop<_>, |r: Loop<_>| Body::StepEnd(r.event)),
            Kind::Retrying => read!(Retrying, Body::Retrying),
            Kind::TurnPrompt => read!(TurnPrompt, Body::TurnPrompt),
            Kind::TurnEnded => read!(TurnEnded, Body::TurnEnded),
            Kind::TurnCancel => read!(TurnCancel, Body::TurnCancel),
            Kind::Message => read!(Appended, |r: Appended| Body::Message(
                r.message.0.unwrap_or_default()
            )),
            Kind::ToolCall => return Self::parse_tool_call(json),
            Kind::ToolResult => read!(Loop<_>, |r: Loop<_>| Body::ToolResult(r.event)),
            Kind::PermissionMode => read!(PermissionMode, Body::PermissionMode),
            Kind::InteractionRequest => read!(Interaction, Body::InteractionRequest),
            Kind::InteractionResolved => read!(Interaction, Body::InteractionResolved),
            Kind::Approval => read!(Approval, Body::Approval),
            Kind::Review => read!(Review, Body::Review),
            Kind::CompactionBegin => read!(Compaction, Body::CompactionBegin),
            Kind::CompactionApplied => read!(Compaction, Body::CompactionApplied),
            Kind::CompactionComplete => read!(Marker, |_| Body::CompactionEnd { success: true }),
            Kind::CompactionCancel => read!(Marker, |_| Body::CompactionEnd { success: false }),
            Kind::SubagentSpawned => read!(Subagent, Body::SubagentSpawned),
            Kind::SubagentCompleted => read!(Subagent, ended("completed")),
            Kind::SubagentFailed => read!(Subagent, ended("failed")),
            Kind::SubagentCancelled => read!(Subagent, ended("cancelled")),
            Kind::TaskStarted => read!(Task, |r: Task| Body::TaskStarted(
                r.info.0.unwrap_or_default()
            )),
            Kind::TaskTerminated => read!(Task, |r: Task| Body::TaskTerminated(
                r.info.0.unwrap_or_default()
            )),
            Kind::ContentPart
            | Kind::ToolsSnapshot
            | Kind::ToolsSettled
            | Kind::Undo
            | Kind::Clear
            | Kind::MicroCompaction
            | Kind::Other => {
                return None;
            }
        })
    }

    fn parse_tool_call(json: &str) -> Option<Self> {
        let Loop { time, event } = serde_json::from_str::<Loop<RawToolCall<'_>>>(json).ok()?;
        let name = event.name.0.unwrap_or(Name::unknown());
        let input = ToolInput::measure(&name, event.args.map_or("", RawValue::get));
        let call = ToolCall {
            uuid: event.uuid.0,
            id: event.tool_call_id.0,
            name,
            input,
        };
        Some(Self {
            kind: Kind::ToolCall,
            time: time.0,
            body: Body::ToolCall(call),
        })
    }
}

/// Declares structs whose fields are all optional and in camel case on the wire.
macro_rules! records {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$meta])*
        #[derive(Debug, Default, PartialEq, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $($(#[$field_meta])* pub $field: $type),* }
    )*};
}

#[derive(Deserialize)]
struct Loop<E> {
    event: E,
    #[serde(default)]
    time: Maybe<Millis>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawToolCall<'a> {
    uuid: Maybe<Fingerprint>,
    tool_call_id: Id,
    name: ToolName,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

#[derive(Debug, PartialEq)]
pub struct ToolCall {
    pub uuid: Option<Fingerprint>,
    pub id: Option<Name>,
    pub name: Name,
    pub input: ToolInput,
}

records! {
    struct Marker {
        time: Maybe<Millis>,
    }

    struct Metadata {
        #[serde(rename = "protocol_version")]
        version: Keyword,
        #[serde(rename = "created_at")]
        time: Maybe<Millis>,
    }

    struct Profile {
        profile_name: Title,
        model_alias: Configured,
        thinking_effort: Keyword,
        /// The first engine's name for the effort.
        thinking_level: Keyword,
        time: Maybe<Millis>,
    }

    struct Request {
        kind: Keyword,
        model: Configured,
        model_alias: Configured,
        thinking_effort: Keyword,
        time: Maybe<Millis>,
    }

    struct Usage {
        #[serde(rename = "model")]
        alias: Configured,
        usage: Nested<Counts>,
        usage_scope: Keyword,
        time: Maybe<Millis>,
    }

    struct StepBegin {
        uuid: Maybe<Fingerprint>,
    }

    struct StepEnd {
        uuid: Maybe<Fingerprint>,
        finish_reason: Keyword,
        usage: Nested<Counts>,
        model: Configured,
        request_id: Id,
        message_id: Id,
        llm_first_token_latency_ms: Maybe<u64>,
        llm_stream_duration_ms: Maybe<u64>,
    }

    struct Retrying {
        failed_attempt: Maybe<u64>,
        delay_ms: Maybe<u64>,
        error_name: Keyword,
        error_message: Maybe<Hint>,
        status_code: Maybe<u64>,
        time: Maybe<Millis>,
    }

    struct TurnPrompt {
        input: Measured<Utf16Length>,
        origin: Nested<MessageOrigin>,
        prompt_id: Id,
        trigger: Keyword,
        time: Maybe<Millis>,
    }

    struct MessageOrigin {
        kind: Keyword,
        trigger: Keyword,
        activation_id: Maybe<Fingerprint>,
        skill_name: Title,
        skill_source: Keyword,
        owner_prompt_id: Option<IgnoredAny>,
    }

    struct TurnEnded {
        reason: Keyword,
        duration_ms: Maybe<u64>,
        error: Nested<TurnError>,
        time: Maybe<Millis>,
    }

    struct TurnError {
        code: Keyword,
        name: Keyword,
        message: Maybe<Hint>,
        details: Nested<ErrorDetails>,
    }

    struct ErrorDetails {
        status_code: Maybe<u64>,
        request_id: Id,
    }

    struct TurnCancel {
        /// Only the first engine, which writes no `turn.ended`, leaves this out.
        target: Option<IgnoredAny>,
        time: Maybe<Millis>,
    }

    struct Appended {
        message: Nested<Message>,
        time: Maybe<Millis>,
    }

    struct Message {
        role: Keyword,
        content: Measured<Utf16Length>,
        origin: Nested<MessageOrigin>,
    }

    struct ToolResult {
        parent_uuid: Maybe<Fingerprint>,
        tool_call_id: Id,
        result: Nested<ResultBody>,
    }

    struct ResultBody {
        output: Measured<ToolOutput>,
        is_error: Maybe<bool>,
        duration_ms: Maybe<u64>,
    }

    struct PermissionMode {
        mode: Keyword,
        time: Maybe<Millis>,
    }

    struct Interaction {
        id: Maybe<Fingerprint>,
        tool_call_id: Id,
        time: Maybe<Millis>,
    }

    struct Approval {
        tool_call_id: Id,
        tool_name: ToolName,
        result: Nested<ApprovalResult>,
        time: Maybe<Millis>,
    }

    struct ApprovalResult {
        decision: Keyword,
        scope: Keyword,
    }

    struct Review {
        tool_call_id: Id,
        tool_name: ToolName,
        decision: Keyword,
        time: Maybe<Millis>,
    }

    struct Compaction {
        source: Keyword,
        tokens_before: Maybe<u64>,
        tokens_after: Maybe<u64>,
        time: Maybe<Millis>,
    }

    struct Subagent {
        subagent_id: Id,
        subagent_name: Title,
        parent_tool_call_id: Id,
        run_in_background: Maybe<bool>,
        context_tokens: Maybe<u64>,
        time: Maybe<Millis>,
    }

    struct Task {
        info: Nested<TaskInfo>,
        time: Maybe<Millis>,
    }

    struct TaskInfo {
        agent_id: Id,
        subagent_type: Title,
        parent_tool_call_id: Id,
        status: Keyword,
    }
}

impl Metadata {
    pub fn has_known_version(&self) -> bool {
        self.version
            .0
            .as_ref()
            .is_none_or(|version| version.split('.').next() == Some("1"))
    }
}

impl MessageOrigin {
    /// Typed by a person, as plain text or as a slash command.
    pub fn is_person(&self) -> bool {
        self.kind.is("user") || self.trigger.is("user-slash")
    }
}
