//! Puts a request together from messages that are written one at a time.

use std::mem;

use memchr::memmem;
use prost::encoding::{self, WireType};
use serde::Serialize;

use super::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Protobuf,
    Json,
}

pub trait Message: prost::Message + Serialize {}

impl<M: prost::Message + Serialize> Message for M {}

/// A field that holds messages: its number in protobuf, and its name in JSON.
#[derive(Clone, Copy, Debug)]
pub struct Field(pub u32, pub &'static str);

/// The messages of one field, as they are sent.
#[derive(Debug)]
pub struct List {
    format: Format,
    field: Field,
    written: Vec<u8>,
}

impl List {
    pub fn new(format: Format, field: Field) -> Self {
        Self {
            format,
            field,
            written: Vec::new(),
        }
    }

    /// An empty list in the same format.
    pub fn another(&self, field: Field) -> Self {
        Self::new(self.format, field)
    }

    pub fn bytes(&self) -> usize {
        self.written.len()
    }

    /// Goes back to an earlier value of [`Self::bytes`].
    pub fn truncate(&mut self, bytes: usize) {
        self.written.truncate(bytes);
    }

    pub fn push(&mut self, message: &impl Message) {
        match self.format {
            Format::Protobuf => encoding::message::encode(self.field.0, message, &mut self.written),
            Format::Json => {
                self.separate();
                json::write(message, &mut self.written);
            }
        }
    }

    /// Adds `parent`, with `children` in the field that it has left empty for them.
    pub fn push_with(&mut self, parent: &impl Message, children: Self) {
        let mut message = children.inside(parent);
        match self.format {
            Format::Protobuf => {
                encoding::encode_key(self.field.0, WireType::LengthDelimited, &mut self.written);
                encoding::encode_varint(message.len() as u64, &mut self.written);
            }
            Format::Json => self.separate(),
        }
        // The longer of the two keeps its buffer, so that a request is never in memory twice.
        if message.len() > self.written.len() {
            mem::swap(&mut message, &mut self.written);
            prepend(&message, &mut self.written);
        } else {
            self.written.extend_from_slice(&message);
        }
    }

    /// All of `parent`, with these messages in the field that it has left empty for them.
    pub fn inside(mut self, parent: &impl Message) -> Vec<u8> {
        let (before, after) = match self.format {
            Format::Protobuf => (parent.encode_to_vec(), Vec::new()),
            Format::Json => split_json(parent, self.field.1),
        };
        prepend(&before, &mut self.written);
        self.written.extend_from_slice(&after);
        self.written
    }

    fn separate(&mut self) {
        if !self.written.is_empty() {
            self.written.push(b',');
        }
    }
}

fn prepend(start: &[u8], bytes: &mut Vec<u8>) {
    let length = bytes.len();
    bytes.resize(length + start.len(), 0);
    bytes.copy_within(..length, start.len());
    bytes[..start.len()].copy_from_slice(start);
}

/// What stands before and after the content of the field `name`.
fn split_json(parent: &impl Message, name: &str) -> (Vec<u8>, Vec<u8>) {
    let mut before = Vec::new();
    json::write(parent, &mut before);
    // No text can look like this, since its quotes are escaped.
    let list = format!("\"{name}\":[");
    if let Some(at) = memmem::rfind(&before, list.as_bytes()) {
        let after = before.split_off(at + list.len());
        return (before, after);
    }
    // It is a case of a `oneof`, which is not written at all while it is empty.
    let after = before.pop().into_iter().collect();
    before.extend_from_slice(format!(",\"{name}\":").as_bytes());
    (before, after)
}
