//! An entry of the history, read from the wire as a message.

use serde::Serialize;
use serde_json::Value;

use super::history::{Entry, Gap};
use super::source::{At, Source};
use super::{Provenance, excerpt};

const DAMAGED: &str = "A line of the wire cannot be read here.";
/// Kimi Code tells the model how long these took.
const TIMED_TOOLS: [&str; 7] = [
    "Agent",
    "AgentSwarm",
    "Bash",
    "FetchURL",
    "Glob",
    "Grep",
    "WebSearch",
];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    pub role: String,
    pub provenance: Provenance,
    /// What put it there, such as `user` or `injection`; for a result, its tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// For a result: what its tool was asked, in short.
    #[serde(skip)]
    pub answers: Option<String>,
    pub content: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text {
        text: String,
    },
    Thinking {
        text: String,
    },
    ToolCall {
        id: String,
        name: String,
        arguments: Value,
        /// The model wrote no JSON object. This quotes what it wrote, and `arguments` is empty.
        #[serde(skip_serializing_if = "Option::is_none")]
        arguments_error: Option<String>,
    },
    /// An image or the like. Its bytes are never loaded.
    Media {
        kind: String,
        reference: String,
    },
    /// Not in the wire: what Kimi Code adds when it sends a tool's result.
    Decoration {
        text: String,
    },
    Missing {
        reason: &'static str,
    },
    /// A part of a captured body that is none of those.
    Other {
        value: Value,
    },
}

impl Block {
    pub(super) fn into_text(self) -> String {
        match self {
            Self::Text { text } => text,
            Self::Other { value } => value.to_string(),
            other => serde_json::to_string(&other).unwrap_or_default(),
        }
    }
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Kimi Code's name for the origin of its reminders.
pub const REMINDER: &str = "injection";
pub(super) const SUMMARY: &str = "compaction_summary";

impl Message {
    pub fn is_reminder(&self) -> bool {
        self.origin.as_deref() == Some(REMINDER)
    }

    pub(super) fn first_text(&self) -> Option<&str> {
        self.content.iter().find_map(|block| match block {
            Block::Text { text } => Some(text.as_str()),
            _ => None,
        })
    }

    pub(super) fn read(entry: &Entry, source: &Source) -> Self {
        let message = Self::of_entry(entry, source);
        // What we could not read has no role, or no call to answer.
        let is_blank = message.role.is_empty()
            || matches!(entry, Entry::Result(..)) && message.tool_call_id.is_none();
        if is_blank {
            Self::of_entry(&Entry::Gap(Gap::DamagedLine), source)
        } else {
            message
        }
    }

    fn of_entry(entry: &Entry, source: &Source) -> Self {
        match entry {
            Entry::Message(at, _) => Self::appended(&source.record(*at)["message"]),
            Entry::Reply(parts) => Self::reply(parts, source),
            Entry::Result(at, call) => Self::result(
                &source.record(*at)["event"],
                &call.map_or(Value::Null, |call| source.record(call.at))["event"],
            ),
            Entry::Summary(at) => {
                let record = source.record(*at);
                let summary = record.get("contextSummary").unwrap_or(&record["summary"]);
                Self {
                    origin: Some(SUMMARY.to_owned()),
                    ..Self::recorded("user", blocks(summary))
                }
            }
            Entry::Gap(gap) => {
                let (role, reason) = match gap {
                    Gap::DamagedLine => ("unknown", DAMAGED),
                    Gap::InterruptedTool => (
                        "tool",
                        "This tool call has no result, so Kimi Code sends a notice in its place.",
                    ),
                    Gap::AfterCompaction => (
                        "user",
                        "Kimi Code may add a reminder here to go on after the compaction.",
                    ),
                };
                Self {
                    provenance: Provenance::Unavailable,
                    ..Self::recorded(role, vec![Block::Missing { reason }])
                }
            }
        }
    }

    pub(super) fn recorded(role: &str, content: Vec<Block>) -> Self {
        Self {
            role: role.to_owned(),
            provenance: Provenance::Recorded,
            origin: None,
            tool_call_id: None,
            answers: None,
            content,
        }
    }

    fn appended(message: &Value) -> Self {
        let mut content = blocks(&message["content"]);
        for call in message["toolCalls"].as_array().into_iter().flatten() {
            let function = call.get("function").unwrap_or(call);
            let arguments = serde_json::from_str(&text(&function["arguments"]))
                .unwrap_or_else(|_| function["arguments"].clone());
            content.push(Block::ToolCall {
                id: text(&call["id"]),
                name: text(&function["name"]),
                arguments,
                arguments_error: call.get("argumentsError").map(text),
            });
        }
        Self {
            origin: message["origin"].get("kind").map(text),
            tool_call_id: message.get("toolCallId").map(text),
            ..Self::recorded(&text(&message["role"]), content)
        }
    }

    pub(super) fn reply(parts: &[At], source: &Source) -> Self {
        let mut events: Vec<_> = parts
            .iter()
            .map(|at| {
                source
                    .record(*at)
                    .get_mut("event")
                    .map(Value::take)
                    .unwrap_or_default()
            })
            .collect();
        // Tool calls are written as they start, which need not be the model's order.
        events.sort_by_key(|event| (event["type"] == "tool.call", event["callIndex"].as_u64()));
        let read = |event: &Value| match event.get("part") {
            Some(part) => block(part),
            None if event.is_null() => Block::Missing { reason: DAMAGED },
            None => Block::ToolCall {
                id: text(&event["toolCallId"]),
                name: text(&event["name"]),
                arguments: event["args"].clone(),
                arguments_error: event.get("argumentsError").map(text),
            },
        };
        let provenance = if events.iter().any(Value::is_null) {
            Provenance::Reconstructed
        } else {
            Provenance::Recorded
        };
        Self {
            provenance,
            ..Self::recorded("assistant", events.iter().map(read).collect())
        }
    }

    fn result(event: &Value, call: &Value) -> Self {
        let tool = call.get("name").map(text);
        let result = &event["result"];
        let output = blocks(&result["output"]);
        let is_empty = output
            .iter()
            .all(|block| matches!(block, Block::Text { text } if text.trim().is_empty()));
        let is_timed = tool
            .as_deref()
            .is_some_and(|tool| TIMED_TOOLS.contains(&tool) || tool.starts_with("mcp__"));
        let time = result["durationMs"]
            .as_f64()
            .filter(|_| is_timed)
            .map(|millis| format!("Wall time: {:.3} seconds", millis / 1e3));
        let status = match (result["isError"] == true, is_empty) {
            (true, true) => Some("ERROR: Tool execution failed. Tool output is empty."),
            (true, false) => Some("ERROR: Tool execution failed."),
            (false, true) => Some("Tool output is empty."),
            (false, false) => None,
        };
        let added = time
            .into_iter()
            .chain(status.map(|status| format!("<system>{status}</system>")));
        let mut content: Vec<_> = added.map(|text| Block::Decoration { text }).collect();
        let provenance = if content.is_empty() {
            Provenance::Recorded
        } else {
            Provenance::Reconstructed
        };
        content.extend(
            output
                .into_iter()
                .filter(|_| !is_empty)
                .chain(blocks(&result["note"])),
        );
        Self {
            provenance,
            origin: tool,
            answers: excerpt::of_arguments(&call["args"]),
            tool_call_id: event.get("toolCallId").map(text),
            ..Self::recorded("tool", content)
        }
    }
}

pub(super) fn blocks(content: &Value) -> Vec<Block> {
    match content {
        Value::String(text) => vec![Block::Text { text: text.clone() }],
        Value::Array(parts) => parts.iter().map(block).collect(),
        _ => Vec::new(),
    }
}

fn block(part: &Value) -> Block {
    match part["type"].as_str().unwrap_or("unknown") {
        "text" => Block::Text {
            text: text(&part["text"]),
        },
        "think" => Block::Thinking {
            text: text(&part["think"]),
        },
        kind => {
            let url = part
                .as_object()
                .into_iter()
                .flatten()
                .find_map(|(_, value)| value["url"].as_str())
                .unwrap_or_default();
            Block::Media {
                kind: kind.to_owned(),
                reference: media_reference(url),
            }
        }
    }
}

pub(super) fn media_reference(url: &str) -> String {
    match url.split_once(',') {
        Some((head, data)) if head.starts_with("data:") => {
            format!("{head},… ({} characters)", data.len())
        }
        _ => url.to_owned(),
    }
}
