//! The attribute list of a resource, record, span or point.

use std::fmt::Display;

use super::protobuf::Writer;
use crate::event::{Project, ToolUse};
use crate::name::Name;

pub struct Attributes<'w> {
    writer: &'w mut Writer,
    field: u32,
    start: usize,
}

impl<'w> Attributes<'w> {
    /// `field` is the list's number in the message that `writer` is in.
    pub fn new(writer: &'w mut Writer, field: u32) -> Self {
        Self {
            start: writer.0.len(),
            writer,
            field,
        }
    }

    #[inline]
    pub fn put(&mut self, key: &str, value: impl Value) {
        self.writer.message(self.field, |pair| {
            pair.bytes(1, key);
            pair.message(2, |any| value.write(any));
        });
    }

    #[inline]
    pub fn maybe(&mut self, key: &str, value: Option<impl Value>) {
        if let Some(value) = value {
            self.put(key, value);
        }
    }

    /// For a key of the user's choosing, which must not repeat one of ours.
    pub fn put_if_new(&mut self, key: &str, value: &str) {
        let mut written = Writer::default();
        written.bytes(1, key);
        if memchr::memmem::find(&self.writer.0[self.start..], &written.0).is_none() {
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
}

/// Writes itself as an `AnyValue`.
pub trait Value {
    fn write(self, any: &mut Writer);
}

impl Value for &str {
    #[inline]
    fn write(self, any: &mut Writer) {
        any.bytes(1, self);
    }
}

impl Value for &Name {
    #[inline]
    fn write(self, any: &mut Writer) {
        any.bytes(1, &**self);
    }
}

/// As a string. Claude Code sends some numbers and flags that way, and queries depend on it.
pub struct Text<T>(pub T);

impl<T: Display> Value for Text<T> {
    fn write(self, any: &mut Writer) {
        any.text(1, self.0);
    }
}

impl Value for bool {
    fn write(self, any: &mut Writer) {
        any.varint(2, self.into());
    }
}

impl Value for u64 {
    fn write(self, any: &mut Writer) {
        any.varint(3, self.min(i64::MAX.cast_unsigned()));
    }
}

impl Value for f64 {
    fn write(self, any: &mut Writer) {
        any.double(4, self);
    }
}

/// An array of one.
impl<V: Value> Value for [V; 1] {
    fn write(self, any: &mut Writer) {
        let [only] = self;
        any.message(5, |array| array.message(1, |item| only.write(item)));
    }
}

pub fn seconds(millis: u64) -> f64 {
    millis as f64 / 1e3
}

pub fn decision(accepted: bool) -> &'static str {
    if accepted { "accept" } else { "reject" }
}

/// A wire names the protocol and not the vendor. Only a subscription's id proves who served a call.
pub fn provider(model: &str) -> &'static str {
    if crate::price::is_subscription(model) {
        "moonshot_ai"
    } else {
        "unknown"
    }
}
