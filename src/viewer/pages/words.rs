//! What the pages call things.

use crate::model::{ModelSource, ToolOutcome};
use crate::tap::{Attempt, Outcome, Protocol};
use crate::viewer::render::{counted, duration};
use crate::viewer::study::{Cause, Miss};
use crate::viewer::transcript::{Provenance, Purpose, REMINDER, Rewrite, Section, Share, Unknown};

pub fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::ModelSwitch => "model switch",
        Cause::Tools => "changed tools",
        Cause::SystemPrompt => "changed system prompt",
        Cause::Messages => "changed message",
        Cause::Clear => "clear",
        Cause::Compaction => "compaction",
        Cause::Pause => "pause",
        Cause::Parameters => "changed parameters",
        Cause::MicroCompaction => "micro-compaction",
        Cause::Undo => "undo",
        Cause::NoCache => "no cache reported",
        Cause::Unknown => "cause unknown",
    }
}

/// All of a miss's causes.
pub fn causes(miss: &Miss) -> String {
    let all = std::iter::once(&miss.cause).chain(&miss.other_causes);
    let named = all.map(|it| match it {
        Cause::Pause => format!("pause of {}", duration(miss.pause_ms)),
        other => cause(*other).to_owned(),
    });
    named.collect::<Vec<_>>().join(", ")
}

pub fn purpose(purpose: Purpose) -> &'static str {
    match purpose {
        Purpose::Step => "step",
        Purpose::Compaction => "compaction",
        Purpose::Review => "approval review",
        Purpose::Prediction => "prompt suggestion",
        Purpose::Other => "other",
    }
}

pub fn rewrite(rewrite: Rewrite) -> String {
    let were = |prompts| {
        format!(
            "{} {}",
            counted(prompts, "prompt"),
            if prompts == 1 { "was" } else { "were" }
        )
    };
    match rewrite {
        Rewrite::Undo { prompts } => format!("{} undone.", were(prompts)),
        Rewrite::Clear => "The history was cleared.".to_owned(),
        Rewrite::Compaction { kept_prompts } => {
            format!(
                "The history was compacted into a summary, and {} kept.",
                were(kept_prompts)
            )
        }
        Rewrite::MicroCompaction { messages } => format!(
            "A micro-compaction blanked the long tool results in the first {}.",
            counted(messages, "message")
        ),
    }
}

pub fn unknown(unknown: Unknown) -> &'static str {
    match unknown {
        Unknown::Before => "Not known for the previous call",
        Unknown::After => "Not known for this call",
    }
}

pub fn share(share: Share) -> &'static str {
    match share {
        Share::SystemPrompt => "System prompt",
        Share::Tools => "Built-in tool definitions",
        Share::McpTools => "MCP tool definitions",
        Share::Prompts => "Prompts",
        Share::Reminders => "Kimi Code's reminders",
        Share::Summary => "Compaction summary",
        Share::Replies => "Replies and tool calls",
        Share::Results => "Tool results",
    }
}

pub fn outcome(outcome: ToolOutcome) -> &'static str {
    match outcome {
        ToolOutcome::Success => "succeeded",
        ToolOutcome::Error => "failed",
        ToolOutcome::Rejected => "rejected",
        ToolOutcome::NotFound => "no such tool",
    }
}

pub fn model_source(source: ModelSource) -> &'static str {
    match source {
        ModelSource::Wire => "as recorded",
        ModelSource::Earlier => "as in other calls to its alias",
        ModelSource::Config => "as config.toml has it now",
        ModelSource::Alias => "as its alias says",
        ModelSource::None => "nothing names it",
    }
}

/// For one of Kimi Code's names for a request's parameter. A captured one keeps its name.
pub fn parameter(name: &str, provenance: Provenance) -> &str {
    match name {
        _ if provenance == Provenance::Captured => name,
        "provider" => "Protocol",
        "thinkingEffort" => "Thinking effort",
        "thinkingKeep" => "Thinking kept",
        "temperature" => "Temperature",
        "topP" => "Top p",
        "maxTokens" => "Output limit",
        "toolSelect" => "Tools on demand",
        other => other,
    }
}

/// For one of Kimi Code's names for where a message came from.
pub fn origin(name: &str) -> String {
    match name {
        REMINDER => "reminder".to_owned(),
        "system_trigger" => "from Kimi Code".to_owned(),
        other => other.replace('_', " "),
    }
}

pub fn section(section: Section) -> &'static str {
    match section {
        Section::Tools => "the tools",
        Section::SystemPrompt => "the system prompt",
        Section::Messages => "the messages",
    }
}

pub fn protocol(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::OpenaiChat => "OpenAI chat",
        Protocol::OpenaiResponses => "OpenAI responses",
        Protocol::Anthropic => "Anthropic",
        Protocol::Google => "Google",
        Protocol::Title => "Kimi's titles",
    }
}

/// What an attempt asked for, or of whom.
pub fn requested(attempt: &Attempt) -> &str {
    match (attempt.protocol, &attempt.model) {
        (Protocol::Title, _) => "Session title",
        _ if attempt.is_review => "Approval review",
        (_, Some(model)) => model,
        (_, None) => "Request",
    }
}

/// How it ended.
pub fn attempt(attempt: &Attempt) -> String {
    match (&attempt.outcome, attempt.status) {
        (_, Some(status)) if !(200..300).contains(&status) => format!("HTTP {status}"),
        (Outcome::Complete, _) => "answered".to_owned(),
        (Outcome::Cancelled, _) => "cancelled".to_owned(),
        (Outcome::Failed(_), _) => "failed".to_owned(),
        (Outcome::Unfinished, _) => "unfinished".to_owned(),
    }
}
