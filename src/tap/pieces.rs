//! Finds a key that a model repeats. It comes in pieces, of which none is the key.

use std::collections::BTreeMap;

use serde_json::Value;

use super::assemble::{self, assemble};
use super::secrets::HIDDEN;
use super::{Protocol, Secrets};

/// The strings of some documents, joined by the name of their field.
#[derive(Default)]
struct Joined(BTreeMap<String, String>);

/// What to keep in place of `response`, if a secret can be put together from it: the assembled
/// document without that. A response that `is_cut` may end in the middle of one.
pub fn without_split_secrets(
    protocol: Protocol,
    response: &[u8],
    is_cut: bool,
    secrets: &Secrets,
) -> Option<Vec<u8>> {
    // Assembling sorts out texts that take turns, and the events have what it leaves out.
    let mut document = assemble(protocol, response).body.unwrap_or_default();
    let mut events = Joined::default();
    for mut event in assemble::each_event(response) {
        events.add(&mut event);
    }
    let mut has_any = events.0.values().any(|text| secrets.are_in(text));
    each_string(&mut document, "", &mut |_, text| {
        has_any |= secrets.hide_in_text(text, is_cut);
    });
    // Some providers send a text as a list of its pieces.
    let mut lists = Joined::default();
    lists.add(&mut document);
    lists.0.retain(|_, text| secrets.are_in(text));
    if !has_any && lists.0.is_empty() {
        return None;
    }
    each_string(&mut document, "", &mut |place, text| {
        if lists.0.contains_key(place) {
            HIDDEN.clone_into(text);
        }
    });
    remove_logprobs(&mut document);
    Some(document.to_string().into())
}

impl Joined {
    fn add(&mut self, document: &mut Value) {
        each_string(document, "", &mut |place, text| {
            self.0.entry(place.to_owned()).or_default().push_str(text);
        });
    }
}

/// A string's place is the name of its field.
fn each_string(value: &mut Value, place: &str, visit: &mut impl FnMut(&str, &mut String)) {
    match value {
        Value::String(text) => visit(place, text),
        Value::Array(items) => (items.iter_mut()).for_each(|item| each_string(item, place, visit)),
        Value::Object(fields) => {
            (fields.iter_mut()).for_each(|(name, field)| each_string(field, name, visit));
        }
        _ => {}
    }
}

/// They spell the reply once more, also as numbers.
fn remove_logprobs(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_logprobs),
        Value::Object(fields) => {
            fields.retain(|name, _| !name.starts_with("logprobs"));
            fields.values_mut().for_each(remove_logprobs);
        }
        _ => {}
    }
}
