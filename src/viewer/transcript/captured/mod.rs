//! A request and response as `tap` kept them, in the same terms as those of the wire.

mod difference;
mod layout;
mod messages;

use std::collections::HashMap;
use std::ops::Range;

use serde_json::{Map, Value};

pub use self::difference::{Difference, Section};
use self::layout::Layout;
use super::source::parse;
use super::{Block, Contents, Exchange, Message, Part, Provenance, Share, Tool, excerpt};
use crate::tap::{AttemptId, Capture, Outcome};

pub struct Captured {
    pub id: AttemptId,
    pub capture: Capture,
    /// The response as one document, if it holds any JSON.
    pub assembled: Option<Value>,
    layout: Layout,
    request: Value,
    system_prompt: Option<String>,
    messages: Vec<Message>,
}

impl Captured {
    /// `None` if something was sent, and it cannot be parsed.
    pub fn new(id: AttemptId, capture: Capture) -> Option<Self> {
        let layout = Layout::of(capture.attempt.protocol);
        let request = parse(&capture.request);
        if request.is_null() && !capture.request.is_empty() {
            return None;
        }
        let mut messages = messages::sent(capture.attempt.protocol, &request[layout.messages]);
        let is_system = |message: &&Message| ["system", "developer"].contains(&&*message.role);
        let leading = messages.iter().take_while(is_system).count();
        let apart = layout.system.map(|key| messages::blocks(&request[key]));
        let system = (apart.into_iter().flatten())
            .chain(messages.drain(..leading).flat_map(|it| it.content));
        let texts: Vec<_> = system.map(Block::into_text).collect();
        Some(Self {
            id,
            assembled: capture.assembled(),
            capture,
            layout,
            request,
            system_prompt: (!texts.is_empty()).then(|| texts.join("\n\n")),
            messages,
        })
    }

    /// A request does not say which of its messages a person wrote, and the wire does.
    pub fn with_origins_from(mut self, rebuilt: &Exchange) -> Self {
        let with_origin =
            |message: Message| Some((message.first_text()?.to_owned(), message.origin?));
        let origins: HashMap<_, _> = rebuilt.prompts().filter_map(with_origin).collect();
        for message in self.messages.iter_mut().filter(|it| it.role == "user") {
            if let Some(origin) = message.first_text().and_then(|text| origins.get(text)) {
                message.origin = Some(origin.clone());
            }
        }
        self
    }

    /// The start of what went wrong, if the connection failed or the provider refused.
    pub fn error(&self) -> Option<String> {
        let attempt = &self.capture.attempt;
        if let Outcome::Failed(reason) = &attempt.outcome {
            return excerpt::of_text(reason);
        }
        attempt
            .status
            .filter(|status| !(200..300).contains(status))?;
        let body = self.assembled.as_ref().unwrap_or(&Value::Null);
        let places = [&body["error"]["message"], &body["error"], &body["message"]];
        let whole = String::from_utf8_lossy(&self.capture.response);
        excerpt::of_text(places.into_iter().find_map(Value::as_str).unwrap_or(&whole))
    }

    fn part<T>(&self, value: Option<T>, if_none: &'static str) -> Part<T> {
        let note = if self.capture.request.is_empty() {
            "The attempt ended before anything was sent."
        } else {
            if_none
        };
        Part {
            provenance: Provenance::Captured,
            note: value.is_none().then_some(note),
            value,
        }
    }
}

impl Contents for Captured {
    fn system_prompt(&self) -> Part<String> {
        self.part(self.system_prompt.clone(), "None was sent.")
    }

    fn tools(&self) -> Part<Vec<Tool>> {
        Part::captured(layout::tools(&self.request))
    }

    fn parameters(&self) -> Part<Map<String, Value>> {
        Part::captured(self.layout.parameters(&self.request))
    }

    fn message_count(&self) -> usize {
        self.messages.len()
    }

    fn messages(&self, range: Range<usize>) -> Part<Vec<Message>> {
        let wanted = self.messages.iter().take(range.end).skip(range.start);
        let any = (!self.messages.is_empty()).then(|| wanted.cloned().collect());
        self.part(any, "None were sent.")
    }

    fn response(&self) -> Part<Message> {
        let attempt = &self.capture.attempt;
        let reply = (self.assembled.as_ref()).and_then(|it| messages::reply(attempt.protocol, it));
        let mut part = self.part(reply, "No reply came.");
        if part.value.is_some() && !attempt.is_success() {
            part.note = Some("The stream stopped early. This is what had come.");
        }
        part
    }

    fn size_of(&self, message: usize) -> (Share, u64) {
        self.messages[message].size()
    }
}
