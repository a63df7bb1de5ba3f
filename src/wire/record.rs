//! The records that we read, with only the fields that are metadata.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::field::{Maybe, Measured, Utf16Length};
use super::{Kind, ToolInput, ToolOutput};
use crate::event::{Print, Tokens};
use crate::name::Name;
use crate::time::Millis;

#[derive(Debug, PartialEq)]
pub struct Record {
    pub kind: Kind,
    pub time: Option<Millis>,
    pub body: Body,
}

#[derive(Debug, PartialEq)]
pub enum Body {
    Metadata,
    Forked,
    Profile(Profile),
    Request(Request),
    Usage(Usage),
    StepBegin(Option<Print>),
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
        // Checking the whole line at once is much quicker than converting it, or than checking each key.
        let text = simdutf8::basic::from_utf8(json)
            .map_or_else(|_| String::from_utf8_lossy(json), Into::into);
        let json = &*text;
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
            Kind::Metadata => read!(Metadata, |_| Body::Metadata),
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
            Kind::Message => read!(Appended, |r: Appended| Body::Message(r.message)),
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
            Kind::TaskStarted => read!(Task, |r: Task| Body::TaskStarted(r.info)),
            Kind::TaskTerminated => read!(Task, |r: Task| Body::TaskTerminated(r.info)),
            Kind::ContentPart
            | Kind::ToolsSnapshot
            | Kind::ToolsSettled
            | Kind::Undo
            | Kind::Clear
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
    uuid: Maybe<Print>,
    tool_call_id: Maybe<Name>,
    name: Maybe<Name>,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

#[derive(Debug, PartialEq)]
pub struct ToolCall {
    pub uuid: Option<Print>,
    pub id: Option<Name>,
    pub name: Name,
    pub input: ToolInput,
}

records! {
    struct Marker {
        time: Maybe<Millis>,
    }

    struct Metadata {
        #[serde(rename = "created_at")]
        time: Maybe<Millis>,
    }

    struct Profile {
        profile_name: Maybe<Name>,
        model_alias: Maybe<Name>,
        thinking_effort: Maybe<Name>,
        /// The first engine's name for the effort.
        thinking_level: Maybe<Name>,
        time: Maybe<Millis>,
    }

    struct Request {
        kind: Maybe<Name>,
        model: Maybe<Name>,
        model_alias: Maybe<Name>,
        thinking_effort: Maybe<Name>,
        time: Maybe<Millis>,
    }

    struct Usage {
        #[serde(rename = "model")]
        alias: Maybe<Name>,
        usage: Option<Counts>,
        usage_scope: Maybe<Name>,
        time: Maybe<Millis>,
    }

    struct Counts {
        input_other: Maybe<u64>,
        output: Maybe<u64>,
        input_cache_read: Maybe<u64>,
        input_cache_creation: Maybe<u64>,
        source: Maybe<Name>,
    }

    struct StepBegin {
        uuid: Maybe<Print>,
    }

    struct StepEnd {
        uuid: Maybe<Print>,
        finish_reason: Maybe<Name>,
        usage: Option<Counts>,
        model: Maybe<Name>,
        request_id: Maybe<Name>,
        message_id: Maybe<Name>,
        llm_first_token_latency_ms: Maybe<u64>,
        llm_stream_duration_ms: Maybe<u64>,
    }

    struct Retrying {
        failed_attempt: Maybe<u64>,
        delay_ms: Maybe<u64>,
        error_name: Maybe<Name>,
        status_code: Maybe<u64>,
        time: Maybe<Millis>,
    }

    struct TurnPrompt {
        input: Measured<Utf16Length>,
        origin: Option<MessageOrigin>,
        prompt_id: Maybe<Name>,
        trigger: Maybe<Name>,
        time: Maybe<Millis>,
    }

    struct MessageOrigin {
        kind: Maybe<Name>,
        trigger: Maybe<Name>,
        activation_id: Maybe<Print>,
        skill_name: Maybe<Name>,
        skill_source: Maybe<Name>,
        owner_prompt_id: Option<IgnoredAny>,
    }

    struct TurnEnded {
        reason: Maybe<Name>,
        duration_ms: Maybe<u64>,
        error: Option<TurnError>,
        time: Maybe<Millis>,
    }

    struct TurnError {
        code: Maybe<Name>,
        name: Maybe<Name>,
        details: Option<ErrorDetails>,
    }

    struct ErrorDetails {
        status_code: Maybe<u64>,
        request_id: Maybe<Name>,
    }

    struct TurnCancel {
        /// Only the first engine, which writes no `turn.ended`, leaves this out.
        target: Option<IgnoredAny>,
        time: Maybe<Millis>,
    }

    struct Appended {
        message: Message,
        time: Maybe<Millis>,
    }

    struct Message {
        role: Maybe<Name>,
        content: Measured<Utf16Length>,
        origin: Option<MessageOrigin>,
    }

    struct ToolResult {
        parent_uuid: Maybe<Print>,
        tool_call_id: Maybe<Name>,
        result: ResultBody,
    }

    struct ResultBody {
        output: Measured<ToolOutput>,
        is_error: Maybe<bool>,
        duration_ms: Maybe<u64>,
    }

    struct PermissionMode {
        mode: Maybe<Name>,
        time: Maybe<Millis>,
    }

    struct Interaction {
        id: Maybe<Print>,
        tool_call_id: Maybe<Name>,
        time: Maybe<Millis>,
    }

    struct Approval {
        tool_call_id: Maybe<Name>,
        tool_name: Maybe<Name>,
        result: ApprovalResult,
        time: Maybe<Millis>,
    }

    struct ApprovalResult {
        decision: Maybe<Name>,
        scope: Maybe<Name>,
    }

    struct Review {
        tool_call_id: Maybe<Name>,
        tool_name: Maybe<Name>,
        decision: Maybe<Name>,
        time: Maybe<Millis>,
    }

    struct Compaction {
        source: Maybe<Name>,
        tokens_before: Maybe<u64>,
        tokens_after: Maybe<u64>,
        time: Maybe<Millis>,
    }

    struct Subagent {
        subagent_id: Maybe<Name>,
        subagent_name: Maybe<Name>,
        parent_tool_call_id: Maybe<Name>,
        run_in_background: Maybe<bool>,
        context_tokens: Maybe<u64>,
        time: Maybe<Millis>,
    }

    struct Task {
        info: TaskInfo,
        time: Maybe<Millis>,
    }

    struct TaskInfo {
        agent_id: Maybe<Name>,
        subagent_type: Maybe<Name>,
        parent_tool_call_id: Maybe<Name>,
        status: Maybe<Name>,
    }
}

impl Counts {
    /// `None` if no count has a name that we know.
    pub fn tokens(&self) -> Option<Tokens> {
        let counts = [
            self.input_other.0,
            self.output.0,
            self.input_cache_read.0,
            self.input_cache_creation.0,
        ];
        let [input, output, cache_read, cache_creation] = counts.map(Option::unwrap_or_default);
        counts.iter().any(Option::is_some).then_some(Tokens {
            input,
            output,
            cache_read,
            cache_creation,
        })
    }
}

impl MessageOrigin {
    /// Typed by a person, as plain text or as a slash command.
    pub fn is_person(&self) -> bool {
        self.kind.is("user") || self.trigger.is("user-slash")
    }
}
