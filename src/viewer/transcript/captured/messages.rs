//! Each protocol's messages as ours: one for each prompt, each reply and each tool's result.
//!
//! The protocols name their blocks differently, so one reader serves for all. What it does not know
//! is kept as JSON.

use std::collections::HashMap;

use serde_json::Value;

use crate::tap::Protocol;
use crate::viewer::transcript::message::{media_reference, text};
use crate::viewer::transcript::source::parse;
use crate::viewer::transcript::{Block, Message, Provenance, REMINDER, excerpt};

const ASSISTANT: &str = "assistant";
const TOOL: &str = "tool";

pub(super) fn sent(protocol: Protocol, list: &Value) -> Vec<Message> {
    let mut messages = Vec::new();
    match (protocol, list) {
        (Protocol::Title, _) => messages.push(message("user", blocks(&list["chat_content"]))),
        (_, Value::String(_)) => messages.push(message("user", blocks(list))),
        _ => items(list).for_each(|item| add(&mut messages, item, protocol)),
    }
    label(&mut messages);
    messages
}

/// `None` if nothing of it came.
pub(super) fn reply(protocol: Protocol, response: &Value) -> Option<Message> {
    let content = match protocol {
        Protocol::OpenaiChat => content_of(&response["choices"][0]["message"]),
        Protocol::OpenaiResponses => items(&response["output"]).flat_map(content_of).collect(),
        Protocol::Anthropic => blocks(&response["content"]),
        Protocol::Google => blocks(&response["candidates"][0]["content"]),
        Protocol::Title => blocks(&response["title"]),
    };
    (!content.is_empty()).then(|| message(ASSISTANT, content))
}

fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map(|list| list.iter()).unwrap_or_default()
}

fn message(role: &str, content: Vec<Block>) -> Message {
    Message {
        provenance: Provenance::Captured,
        ..Message::recorded(role, content)
    }
}

fn add(messages: &mut Vec<Message>, item: &Value, protocol: Protocol) {
    if let Some(result) = result(item) {
        return messages.push(result);
    }
    // These protocols make one message of neighbouring prompts, reminders and results.
    let parts = items(item.get("parts").unwrap_or(&item["content"])).as_slice();
    let is_joined = matches!(protocol, Protocol::Anthropic | Protocol::Google);
    if is_joined && item["role"] == "user" && !parts.is_empty() {
        let is_attached = |before: &Value, part: &Value| {
            part.get("text").is_none() && [before, part].iter().all(|it| result(it).is_none())
        };
        for run in parts.chunk_by(is_attached) {
            let prompt = || message("user", run.iter().map(block).collect());
            messages.push(result(&run[0]).unwrap_or_else(prompt));
        }
        return;
    }
    let role = match item["role"].as_str() {
        None | Some("model") => ASSISTANT,
        Some(role) => role,
    };
    // OpenAI's responses have an item for each part of a reply.
    let continues = protocol == Protocol::OpenaiResponses && role == ASSISTANT;
    match messages.last_mut() {
        Some(last) if continues && last.role == ASSISTANT => last.content.extend(content_of(item)),
        _ => messages.push(message(role, content_of(item))),
    }
}

fn result(item: &Value) -> Option<Message> {
    let (id, content) = match (item["type"].as_str(), item.get("functionResponse")) {
        _ if item["role"] == TOOL => (&item["tool_call_id"], &item["content"]),
        (Some("tool_result"), _) => (&item["tool_use_id"], &item["content"]),
        (Some("function_call_output"), _) => (&item["call_id"], &item["output"]),
        (_, Some(google)) => {
            let response = &google["response"];
            let id = google.get("id").unwrap_or(&google["name"]);
            (id, response.get("output").unwrap_or(response))
        }
        _ => return None,
    };
    Some(Message {
        tool_call_id: Some(text(id)),
        ..message(TOOL, blocks(content))
    })
}

/// Of a message, or of one of the items that OpenAI's responses have beside messages.
fn content_of(item: &Value) -> Vec<Block> {
    if item.get("role").is_none() && item.get("type").is_some_and(|kind| kind != "message") {
        return vec![block(item)];
    }
    let thoughts = ["reasoning_content", "reasoning"].map(|key| item[key].as_str());
    let thinking = (thoughts.into_iter().flatten()).find(|text| !text.is_empty());
    let mut content = Vec::from_iter(thinking.map(|text| Block::Thinking { text: text.into() }));
    content.extend(blocks(item.get("parts").unwrap_or(&item["content"])));
    content.extend(blocks(&item["refusal"]));
    let call = |call: &Value| {
        let function = &call["function"];
        tool_call(&call["id"], &function["name"], &function["arguments"])
    };
    content.extend(items(&item["tool_calls"]).map(call));
    // Tools that are loaded on demand come in a message.
    content.extend(item.get("tools").map(other));
    content
}

pub(super) fn blocks(content: &Value) -> Vec<Block> {
    match content {
        Value::Null => Vec::new(),
        Value::String(text) if text.is_empty() => Vec::new(),
        Value::String(text) => vec![Block::Text { text: text.clone() }],
        Value::Array(parts) => parts.iter().map(block).collect(),
        _ => (content.get("parts")).map_or_else(|| vec![block(content)], blocks),
    }
}

fn block(part: &Value) -> Block {
    let kind = part["type"].as_str().unwrap_or_default();
    match (kind, part["text"].as_str(), part.get("functionCall")) {
        ("thinking", ..) => Block::Thinking {
            text: text(&part["thinking"]),
        },
        ("reasoning", ..) => {
            let parts = items(&part["summary"]).chain(items(&part["content"]));
            let texts: Vec<_> = parts.map(|part| text(&part["text"])).collect();
            Block::Thinking {
                text: texts.join("\n\n"),
            }
        }
        ("tool_use", ..) => {
            let input = part.get("partial_json").unwrap_or(&part["input"]);
            tool_call(&part["id"], &part["name"], input)
        }
        ("function_call", ..) => tool_call(&part["call_id"], &part["name"], &part["arguments"]),
        (_, Some(text), _) if part["thought"] == true => Block::Thinking { text: text.into() },
        (_, Some(text), _) => Block::Text { text: text.into() },
        (.., Some(call)) => {
            let id = call.get("id").unwrap_or(&call["name"]);
            tool_call(id, &call["name"], &call["args"])
        }
        _ => media(part, kind).unwrap_or_else(|| other(part)),
    }
}

fn other(value: &Value) -> Block {
    Block::Other {
        value: value.clone(),
    }
}

fn tool_call(id: &Value, name: &Value, arguments: &Value) -> Block {
    let written = arguments.as_str().filter(|json| !json.is_empty());
    let parsed = written.map_or_else(|| arguments.clone(), |json| parse(json.as_bytes()));
    let is_object = parsed.is_object();
    Block::ToolCall {
        id: text(id),
        name: text(name),
        arguments_error: written.filter(|_| !is_object).map(str::to_owned),
        arguments: if is_object {
            parsed
        } else {
            serde_json::json!({})
        },
    }
}

fn media(part: &Value, kind: &str) -> Option<Block> {
    // Its address or its data is in the part, or in an object in it.
    let fields = part.as_object()?.values();
    let mut holders = std::iter::once(part).chain(fields);
    let reference = holders.find_map(|holder| {
        let first_of = |keys: &[&str]| keys.iter().find_map(|key| holder[key].as_str());
        let data = first_of(&["data", "file_data"]).map(|data| {
            let media_type = first_of(&["media_type", "mimeType", "format"]);
            let media_type = media_type.unwrap_or("data");
            format!("{media_type} ({} characters)", data.len())
        });
        let address = first_of(&["url", "image_url", "file_url", "fileUri"]);
        address.map(media_reference).or(data)
    })?;
    let kind = if kind.is_empty() { "media" } else { kind };
    Some(Block::Media {
        kind: kind.to_owned(),
        reference,
    })
}

/// Names each result's tool, and marks Kimi Code's reminders. Some models use an id again and again.
fn label(messages: &mut [Message]) {
    let mut latest = HashMap::new();
    for message in messages {
        for block in &message.content {
            if let Block::ToolCall {
                id,
                name,
                arguments,
                ..
            } = block
            {
                latest.insert(id.clone(), (name.clone(), excerpt::of_arguments(arguments)));
            }
        }
        let is_reminder = |block: &Block| matches!(block, Block::Text { text } if text.starts_with("<system-reminder>"));
        if let Some((name, asked)) = message.tool_call_id.as_ref().and_then(|id| latest.get(id)) {
            (message.origin, message.answers) = (Some(name.clone()), asked.clone());
        } else if message.role == "user" && message.content.iter().all(is_reminder) {
            message.origin = Some(REMINDER.to_owned());
        }
    }
}
