//! What the pages call things.

use crate::model::{ModelSource, ToolOutcome};
use crate::viewer::render::{counted, duration};
use crate::viewer::study::{Cause, Miss};
use crate::viewer::transcript::{Purpose, REMINDER, Rewrite, Share, Unknown};

pub fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::ModelSwitch => "model switch",
        Cause::Tools => "changed tools",
        Cause::SystemPrompt => "changed system prompt",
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

/// For one of Kimi Code's names for a request's parameter.
pub fn parameter(name: &str) -> &str {
    match name {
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
