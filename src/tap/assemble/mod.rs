//! Makes one document of a stream's events: the one that the provider sends when it does not stream.
//!
//! A stream can stop anywhere and hold anything, so each step takes what fits and passes over the rest.

mod anthropic;
mod chat;
mod events;
mod google;
mod responses;

use serde_json::{Map, Value};

use super::Protocol;

type Object = Map<String, Value>;

/// No response has more choices, blocks or parts, and an index must not decide how much we allocate.
const MOST_ITEMS: usize = 4096;

pub struct Assembled {
    pub body: Option<Value>,
    pub has_last_event: bool,
}

impl Assembled {
    /// What the provider says went wrong.
    pub fn error(&self) -> Option<String> {
        let error = self.body.as_ref()?.get("error")?;
        let message = error["message"].as_str().or(error.as_str());
        (!error.is_null()).then(|| message.map_or_else(|| error.to_string(), str::to_owned))
    }
}

pub fn assemble(protocol: Protocol, response: &[u8]) -> Assembled {
    if let Ok(document) = serde_json::from_slice(response) {
        return Assembled {
            body: Some(document),
            has_last_event: false,
        };
    }
    let add = match protocol {
        Protocol::OpenaiChat | Protocol::Title => chat::add,
        Protocol::OpenaiResponses => responses::add,
        Protocol::Anthropic => anthropic::add,
        Protocol::Google => google::add,
    };
    let (mut body, mut has_last_event) = (Object::new(), false);
    for data in events::data(&String::from_utf8_lossy(response)) {
        has_last_event |= data == "[DONE]";
        if let Ok(event) = serde_json::from_str::<Object>(&data) {
            has_last_event |= matches!(
                text(&event, "type"),
                "message_stop" | "response.completed" | "response.incomplete"
            );
            add(&mut body, event);
        }
    }
    Assembled {
        body: (!body.is_empty()).then_some(Value::Object(body)),
        has_last_event,
    }
}

fn text<'a>(object: &'a Object, key: &str) -> &'a str {
    object.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn index(object: &Object, key: &str) -> Option<usize> {
    object.get(key)?.as_u64()?.try_into().ok()
}

fn take_object(object: &mut Object, key: &str) -> Object {
    match object.shift_remove(key) {
        Some(Value::Object(inner)) => inner,
        _ => Object::new(),
    }
}

fn take_objects(object: &mut Object, key: &str) -> Vec<Object> {
    let list = object.shift_remove(key).unwrap_or_default();
    serde_json::from_value(list).unwrap_or_default()
}

/// The field `key`, which becomes `empty` if it is absent or null.
fn field<'a>(object: &'a mut Object, key: &str, empty: Value) -> &'a mut Value {
    let value = object.entry(key).or_insert(Value::Null);
    if value.is_null() {
        *value = empty;
    }
    value
}

fn object_at<'a>(object: &'a mut Object, key: &str) -> Option<&'a mut Object> {
    field(object, key, Object::new().into()).as_object_mut()
}

fn list_at<'a>(object: &'a mut Object, key: &str) -> Option<&'a mut Vec<Value>> {
    field(object, key, Value::Array(Vec::new())).as_array_mut()
}

/// An item of the list `key`, which grows to have it.
fn item_at<'a>(object: &'a mut Object, key: &str, index: usize) -> Option<&'a mut Object> {
    let list = list_at(object, key)?;
    if (list.len()..MOST_ITEMS).contains(&index) {
        list.resize(index + 1, Object::new().into());
    }
    list.get_mut(index)?.as_object_mut()
}

fn append(object: &mut Object, key: &str, more: &str) {
    if let Value::String(so_far) = field(object, key, "".into()) {
        so_far.push_str(more);
    }
}

/// Later values replace earlier ones, but a null or an empty string takes nothing away.
fn update(object: &mut Object, later: impl IntoIterator<Item = (String, Value)>) {
    for (key, value) in later {
        if !(value.is_null() || value == "") || !object.contains_key(&key) {
            object.insert(key, value);
        }
    }
}
