//! The attributes of a record, span or point, written over those of the one before.

use std::fmt::{Display, Write};

use opentelemetry_proto::tonic::common::v1::any_value::Value as Kind;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue};

use super::Record;
use crate::model::{Detail, Envelope, Name, Project, ToolUse, Uid};

/// Memory that the current message has no use for. A later one will, so nothing is allocated twice.
#[derive(Debug, Default)]
pub struct Spares {
    pairs: Vec<KeyValue>,
    texts: Vec<String>,
}

/// The list is complete only once it is signed.
pub struct Attributes<'a> {
    list: &'a mut Vec<KeyValue>,
    /// The rest of `list` is left from the message before.
    used: usize,
    spares: &'a mut Spares,
}

impl<'a> Attributes<'a> {
    pub fn new(list: &'a mut Vec<KeyValue>, spares: &'a mut Spares) -> Self {
        Self {
            list,
            used: 0,
            spares,
        }
    }

    #[inline]
    pub fn put(&mut self, key: &str, value: impl Value) {
        if self.used == self.list.len() {
            self.lengthen();
        }
        let pair = &mut self.list[self.used];
        self.used += 1;
        pair.key.clear();
        pair.key.push_str(key);
        value.write(Slot::new(&mut pair.value, self.spares));
    }

    #[inline(never)]
    fn lengthen(&mut self) {
        self.list.push(self.spares.pairs.pop().unwrap_or_default());
    }

    #[inline]
    pub fn maybe(&mut self, key: &str, value: Option<impl Value>) {
        if let Some(value) = value {
            self.put(key, value);
        }
    }

    pub fn project(&mut self, project: Option<&Project>) {
        self.maybe("project.name", project.map(|project| &project.name));
        if let Some(repository) = project.and_then(|project| project.repository.as_ref()) {
            self.put("vcs.repository.name", &repository.name);
            self.put("vcs.owner.name", &repository.owner);
            self.put("vcs.repository.url.full", &repository.url);
        }
    }

    pub fn tool(&mut self, tool: &ToolUse) {
        self.put("tool_name", &tool.name);
        self.maybe("tool_use_id", tool.id.as_ref());
        if let Some((server, name)) = tool.mcp() {
            self.put("mcp_server.name", server);
            self.put("mcp_tool.name", name);
        }
    }

    /// Ends the attributes of any record, span or point, with the user's labels.
    pub fn sign(mut self, envelope: &Envelope) {
        for (key, value) in &envelope.identity {
            self.put(key, value.as_str());
        }
        let ours = self.used;
        for (key, value) in &envelope.custom {
            if self.list[..ours].iter().all(|pair| pair.key != *key) {
                self.put(key, value.as_str());
            }
        }
        self.spares.pairs.extend(self.list.drain(self.used..));
    }

    /// Ends the attributes of a record or span, with whose it is.
    pub fn sign_record(mut self, envelope: &Envelope, record: &Record<'_>) {
        let Record { origin, event, .. } = record;
        self.put("session.id", &origin.session);
        if let Detail::Subagent(run) = &event.detail {
            // As in Claude Code, this event is filed under the subagent that it is about.
            self.put("agent_id", &run.agent);
            self.maybe("agent.name", run.kind.as_ref());
            self.put("parent_agent_id", &origin.agent);
        } else {
            self.put("agent_id", &origin.agent);
            self.maybe("agent.name", event.agent_name.as_ref());
        }
        let prompt = event.turn.as_ref().and_then(|turn| turn.prompt_id.as_ref());
        self.maybe("prompt.id", prompt);
        self.project(record.project);
        self.sign(envelope);
    }
}

/// A value that is about to be replaced.
pub struct Slot<'a> {
    kind: &'a mut Option<Kind>,
    spares: &'a mut Spares,
}

impl<'a> Slot<'a> {
    #[inline]
    pub fn new(value: &'a mut Option<AnyValue>, spares: &'a mut Spares) -> Self {
        Self {
            kind: &mut value.get_or_insert_default().value,
            spares,
        }
    }

    #[inline]
    pub fn text(self, write: impl FnOnce(&mut String)) {
        if !matches!(self.kind, Some(Kind::StringValue(_))) {
            let spare = self.spares.texts.pop().unwrap_or_default();
            *self.kind = Some(Kind::StringValue(spare));
        }
        if let Some(Kind::StringValue(text)) = self.kind {
            text.clear();
            write(text);
        }
    }

    #[inline]
    fn set(self, kind: Kind) {
        if let Some(Kind::StringValue(text)) = self.kind.replace(kind) {
            self.spares.texts.push(text);
        }
    }
}

pub trait Value {
    fn write(self, slot: Slot<'_>);
}

impl Value for &str {
    #[inline]
    fn write(self, slot: Slot<'_>) {
        slot.text(|text| text.push_str(self));
    }
}

impl Value for &Name {
    #[inline]
    fn write(self, slot: Slot<'_>) {
        (**self).write(slot);
    }
}

impl Value for Uid {
    fn write(self, slot: Slot<'_>) {
        const_hex::const_encode::<16, false>(&self.0)
            .as_str()
            .write(slot);
    }
}

/// As a string. Claude Code sends some numbers and flags that way, and queries depend on it.
pub struct Text<T>(pub T);

impl<T: Display> Value for Text<T> {
    fn write(self, slot: Slot<'_>) {
        // Writing to memory cannot fail.
        slot.text(|text| _ = write!(text, "{}", self.0));
    }
}

impl Value for bool {
    fn write(self, slot: Slot<'_>) {
        slot.set(Kind::BoolValue(self));
    }
}

impl Value for u64 {
    fn write(self, slot: Slot<'_>) {
        slot.set(Kind::IntValue(self.try_into().unwrap_or(i64::MAX)));
    }
}

impl Value for f64 {
    fn write(self, slot: Slot<'_>) {
        slot.set(Kind::DoubleValue(self));
    }
}

/// An array of one.
impl Value for [&Name; 1] {
    fn write(self, slot: Slot<'_>) {
        let texts = self.map(|name| AnyValue {
            value: Some(Kind::StringValue(String::from(&**name))),
        });
        slot.set(Kind::ArrayValue(ArrayValue {
            values: texts.into(),
        }));
    }
}

pub fn seconds(millis: u64) -> f64 {
    millis as f64 / 1e3
}
