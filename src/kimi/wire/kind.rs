//! A line's type, found without parsing the line where that is safe.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;

/// How much of a wire a reader needs. Calls come out the same at any depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Calls,
    Events,
    /// Also what only a transcript is built from.
    Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Metadata,
    Usage,
    Request,
    StepBegin,
    StepEnd,
    TurnPrompt,
    TurnEnded,
    TurnCancel,
    Profile,
    Forked,

    ToolCall,
    ToolResult,
    Message,
    Retrying,
    PermissionMode,
    InteractionRequest,
    InteractionResolved,
    Approval,
    Review,
    CompactionBegin,
    CompactionApplied,
    CompactionComplete,
    CompactionCancel,
    SubagentSpawned,
    SubagentCompleted,
    SubagentFailed,
    SubagentCancelled,
    TaskStarted,
    TaskTerminated,

    ContentPart,
    ToolsSnapshot,
    ToolsSettled,
    Undo,
    Clear,
    MicroCompaction,

    /// Unknown types are normal.
    Other,
}

const LOOP_EVENT: &[u8] = b"context.append_loop_event";
const OPENING: &[u8] = br#"{"type""#;
static OPENINGS: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(OPENING));

impl Kind {
    fn of_record(name: &[u8]) -> Self {
        match name {
            b"metadata" => Self::Metadata,
            b"usage.record" => Self::Usage,
            b"llm.request" => Self::Request,
            b"turn.prompt" => Self::TurnPrompt,
            b"turn.ended" => Self::TurnEnded,
            b"turn.cancel" => Self::TurnCancel,
            b"profile.bind" | b"config.update" => Self::Profile,
            b"forked" => Self::Forked,
            b"context.append_message" => Self::Message,
            b"turn.step.retrying" => Self::Retrying,
            b"permission.set_mode" => Self::PermissionMode,
            b"interaction.request" => Self::InteractionRequest,
            b"interaction.resolved" => Self::InteractionResolved,
            b"permission.record_approval_result" => Self::Approval,
            b"auto_review.decision" => Self::Review,
            b"full_compaction.begin" => Self::CompactionBegin,
            b"context.apply_compaction" => Self::CompactionApplied,
            b"full_compaction.complete" => Self::CompactionComplete,
            b"full_compaction.cancel" => Self::CompactionCancel,
            b"subagent.spawned" => Self::SubagentSpawned,
            b"subagent.completed" => Self::SubagentCompleted,
            b"subagent.failed" => Self::SubagentFailed,
            b"subagent.cancelled" => Self::SubagentCancelled,
            b"task.started" => Self::TaskStarted,
            b"task.terminated" => Self::TaskTerminated,
            b"llm.tools_snapshot" => Self::ToolsSnapshot,
            b"tools.settled" => Self::ToolsSettled,
            b"context.undo" => Self::Undo,
            b"context.clear" => Self::Clear,
            b"micro_compaction.apply" => Self::MicroCompaction,
            _ => Self::Other,
        }
    }

    fn of_loop_event(name: &[u8]) -> Self {
        match name {
            b"step.begin" => Self::StepBegin,
            b"step.end" => Self::StepEnd,
            b"tool.call" => Self::ToolCall,
            b"tool.result" => Self::ToolResult,
            b"content.part" => Self::ContentPart,
            _ => Self::Other,
        }
    }

    pub fn is_needed_at(self, depth: Depth) -> bool {
        match self {
            Self::Metadata
            | Self::Usage
            | Self::Request
            | Self::StepBegin
            | Self::StepEnd
            | Self::TurnPrompt
            | Self::TurnEnded
            | Self::TurnCancel
            | Self::Profile
            | Self::Forked
            | Self::CompactionBegin
            | Self::CompactionComplete
            | Self::CompactionCancel => true,
            Self::ContentPart
            | Self::ToolsSnapshot
            | Self::ToolsSettled
            | Self::Undo
            | Self::MicroCompaction
            | Self::Clear => depth == Depth::Content,
            Self::Other => false,
            _ => depth >= Depth::Events,
        }
    }

    /// The kind of a line laid out as Kimi Code writes it. `None` if only parsing can tell.
    pub(super) fn sniff(line: &[u8]) -> Option<Self> {
        let Some(rest) = line.strip_prefix(br#"{"type":"context.append_loop_event""#) else {
            return leading_type(line).map(|(name, _)| Self::of_record(name));
        };
        let (between, event) = rest.split_at(memchr::memchr(b'{', rest)?);
        between.ends_with(br#","event":"#).then_some(())?;
        leading_type(event).map(|(name, _)| Self::of_loop_event(name))
    }

    /// The kind and length of the record at the start of `bytes`, whatever its layout.
    pub(super) fn parse(bytes: &[u8]) -> Option<(Self, usize)> {
        #[derive(Deserialize)]
        struct Typed<'a> {
            #[serde(rename = "type", borrow)]
            name: Cow<'a, str>,
        }
        #[derive(Deserialize)]
        struct LoopEvent<'a> {
            #[serde(borrow)]
            event: Typed<'a>,
        }
        let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<Typed<'_>>();
        let name = values.next()?.ok()?.name;
        let length = values.byte_offset();
        if name.as_bytes() != LOOP_EVENT {
            return Some((Self::of_record(name.as_bytes()), length));
        }
        let inner = serde_json::from_slice::<LoopEvent<'_>>(&bytes[..length]).ok()?;
        Some((Self::of_loop_event(inner.event.name.as_bytes()), length))
    }
}

/// Where the next record that we know may begin, after the first byte. Quotes in content are
/// escaped, so text that quotes a record does not match.
pub(super) fn next_record(line: &[u8]) -> Option<usize> {
    let is_record = |name: &[u8]| name == LOOP_EVENT || Kind::of_record(name) != Kind::Other;
    OPENINGS
        .find_iter(line.get(1..)?)
        .map(|at| at + 1)
        .find(|&at| {
            let value = line[at + OPENING.len()..]
                .trim_ascii_start()
                .strip_prefix(b":");
            value
                .and_then(|value| short_string(value.trim_ascii_start()))
                .is_some_and(|(name, _)| is_record(name))
        })
}

fn leading_type(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    short_string(bytes.strip_prefix(OPENING)?.strip_prefix(b":")?)
}

/// A string without escapes at the start of `bytes`, and what follows it.
fn short_string(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let inside = bytes.strip_prefix(b"\"")?;
    let end = memchr::memchr2(b'"', b'\\', &inside[..inside.len().min(64)])?;
    (inside[end] == b'"').then(|| (&inside[..end], &inside[end + 1..]))
}
