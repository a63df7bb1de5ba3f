//! Makes one document of a stream's events: the one that the provider sends when it does not stream.
//!
//! A stream can stop anywhere and hold anything, so each step takes what fits and passes over the rest.

mod anthropic;
mod chat;
mod events;
mod google;
mod responses;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Protocol;
use crate::kimi::wire::parse_json;

type Object = Map<String, Value>;

/// No response has more choices, blocks or parts.
const MOST_ITEMS: usize = 4096;

/// How many more items that no event gave may be made in the whole document, to reach an index.
/// So its size follows the stream's, whatever the indices say.
struct Gaps(usize);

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
    if let Some(document) = parse(response) {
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
    let mut gaps = Gaps(MOST_ITEMS);
    for data in events::data(&String::from_utf8_lossy(response)) {
        has_last_event |= data == "[DONE]";
        if let Some(event) = parse::<Object>(&data) {
            has_last_event |= matches!(
                text(&event, "type"),
                "message_stop" | "response.completed" | "response.incomplete"
            );
            add(&mut body, event, &mut gaps);
        }
    }
    Assembled {
        body: (!body.is_empty()).then_some(Value::Object(body)),
        has_last_event,
    }
}

pub fn each_event(response: &[u8]) -> impl Iterator<Item = Value> {
    let events = events::data(&String::from_utf8_lossy(response));
    events.into_iter().filter_map(parse)
}

fn parse<T: DeserializeOwned>(json: impl AsRef<[u8]>) -> Option<T> {
    parse_json(json, |text| serde_json::from_str(text).ok())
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

impl Gaps {
    /// An item of the list `key`, which grows to have it.
    fn item_at<'a>(
        &mut self,
        object: &'a mut Object,
        key: &str,
        index: usize,
    ) -> Option<&'a mut Object> {
        let list = list_at(object, key)?;
        if (list.len()..MOST_ITEMS).contains(&index) {
            self.0 = self.0.checked_sub(index - list.len())?;
            list.resize(index + 1, Object::new().into());
        }
        list.get_mut(index)?.as_object_mut()
    }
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
