//! One call's request and response. Content is read from the wire only when it is asked for.

use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::history::{Entry, Rewrite};
use super::source::{At, Source};
use super::{Contents, Message, Part, Provenance, Share};
use crate::model::{Cost, Event, Origin, hex};

const NOT_A_STEP: &str = "The wire keeps only the usage of a compaction, review or prediction, and of a step whose beginning is lost.";
const PARAMETERS: [&str; 9] = [
    "provider",
    "model",
    "modelAlias",
    "thinkingEffort",
    "thinkingKeep",
    "temperature",
    "topP",
    "maxTokens",
    "toolSelect",
];

/// Where the pieces of a request are.
#[derive(Clone, Debug, Default)]
pub(super) struct Sent {
    pub system_prompt: Option<At>,
    pub tools: Option<At>,
    /// The `llm.request`, which the current engine does not write.
    pub request: Option<At>,
    pub messages: Vec<Entry>,
    /// Since the agent's previous call.
    pub rewrites: Vec<Rewrite>,
    pub was_compacted: bool,
    pub was_micro_compacted: bool,
    pub reply_is_damaged: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

#[derive(Debug)]
pub struct Exchange {
    pub origin: Origin,
    /// A call.
    pub event: Event,
    pub cost: Option<Cost>,
    /// The agent's step before this one.
    pub previous: Option<Box<Exchange>>,
    pub(super) sent: Option<Sent>,
    pub(super) reply: Vec<At>,
    pub(super) source: Rc<Source>,
}

impl Exchange {
    pub(super) fn record(&self, place: impl FnOnce(&Sent) -> Option<At>) -> Value {
        self.sent
            .as_ref()
            .and_then(place)
            .map(|at| self.source.record(at))
            .unwrap_or_default()
    }

    fn absent<T>(&self, note: &'static str) -> Part<T> {
        Part::unavailable(if self.sent.is_some() {
            note
        } else {
            NOT_A_STEP
        })
    }

    pub(super) fn entries(&self) -> &[Entry] {
        self.sent.as_ref().map_or(&[], |sent| &sent.messages)
    }

    /// The messages that are neither a reply nor a result.
    pub(super) fn prompts(&self) -> impl Iterator<Item = Message> {
        let is_prompt = |entry: &&Entry| matches!(entry, Entry::Message(..) | Entry::Summary(_));
        (self.entries().iter().filter(is_prompt)).map(|entry| Message::read(entry, &self.source))
    }
}

impl Contents for Exchange {
    fn size_of(&self, message: usize) -> (Share, u64) {
        self.source.size_of(&self.entries()[message])
    }

    fn system_prompt(&self) -> Part<String> {
        let (request, profile) = (
            self.record(|sent| sent.request),
            self.record(|sent| sent.system_prompt),
        );
        let Some(text) = request["systemPrompt"]
            .as_str()
            .or(profile["systemPrompt"].as_str())
        else {
            return self.absent("The wire has no system prompt before this call.");
        };
        let hash = hex(&Sha256::digest(text));
        match request["systemPromptHash"].as_str() {
            Some(sent) if sent == hash => Part::recorded(text.to_owned()),
            Some(_) => Part::reconstructed(
                text.to_owned(),
                "The profile's prompt. The request's hash shows that another text was sent.",
            ),
            None => Part::reconstructed(
                text.to_owned(),
                "The profile's prompt. Kimi Code may add to it when sending.",
            ),
        }
    }

    fn tools(&self) -> Part<Vec<Tool>> {
        match Vec::deserialize(&self.record(|sent| sent.tools)["tools"]) {
            Err(_) => self.absent("The wire has no tool definitions for this call."),
            Ok(tools)
                if self
                    .sent
                    .as_ref()
                    .is_some_and(|sent| sent.request.is_some()) =>
            {
                Part::recorded(tools)
            }
            Ok(tools) => Part::reconstructed(
                tools,
                "The latest set for this model. A return to an earlier set leaves no record.",
            ),
        }
    }

    fn parameters(&self) -> Part<Map<String, Value>> {
        match (self.record(|sent| sent.request), self.event.call()) {
            (Value::Object(mut request), _) => {
                request.retain(|key, _| PARAMETERS.contains(&key.as_str()));
                Part::recorded(request)
            }
            (_, call) => {
                let known = call.into_iter().flat_map(|call| {
                    [
                        ("modelAlias", Some(&call.alias)),
                        ("thinkingEffort", call.effort.as_ref()),
                    ]
                });
                let known = known.filter_map(|(key, value)| Some((key.to_owned(), json!(value?))));
                Part::reconstructed(
                    known.collect(),
                    "The wire has no record of the request, so only these are known.",
                )
            }
        }
    }

    fn message_count(&self) -> usize {
        self.entries().len()
    }

    fn messages(&self, range: Range<usize>) -> Part<Vec<Message>> {
        let Some(sent) = &self.sent else {
            return Part::unavailable(NOT_A_STEP);
        };
        let messages = sent
            .messages
            .iter()
            .take(range.end)
            .skip(range.start)
            .map(|entry| Message::read(entry, &self.source));
        let note = if sent.was_micro_compacted {
            "Replayed from the wire. After a micro-compaction, Kimi Code sends a marker in place of long, old tool results."
        } else if sent.was_compacted {
            "Replayed from the wire. After a compaction, the prompts that Kimi Code kept may differ from these."
        } else {
            "Replayed from the wire, before conversion to the provider's protocol."
        };
        Part::reconstructed(messages.collect(), note)
    }

    fn response(&self) -> Part<Message> {
        if self.reply.is_empty() {
            return self.absent("The wire has no reply for this step.");
        }
        let reply = Message::reply(&self.reply, &self.source);
        if reply.provenance == Provenance::Recorded
            && !self.sent.as_ref().is_some_and(|sent| sent.reply_is_damaged)
        {
            return Part::recorded(reply);
        }
        let reply = Message {
            provenance: Provenance::Reconstructed,
            ..reply
        };
        Part::reconstructed(
            reply,
            "A line of this step cannot be read, so a part may be missing.",
        )
    }
}
