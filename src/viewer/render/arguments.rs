//! A tool call's arguments: text as text, and an edit as a diff.

use maud::{Markup, html};
use serde_json::Value;

use super::{MOST_SHOWN, diff, json, plain};
use crate::model::Name;
use crate::viewer::transcript;

const EDIT: [&str; 2] = ["old_string", "new_string"];

pub fn arguments(arguments: &Value) -> Markup {
    let Some(fields) = arguments.as_object().filter(|fields| !fields.is_empty()) else {
        return value(arguments);
    };
    let [old, new] = EDIT.map(|name| arguments[name].as_str());
    let edit = old
        .zip(new)
        .filter(|(old, new)| old.len() + new.len() <= MOST_SHOWN);
    let others =
        (fields.iter()).filter(|(name, _)| edit.is_none() || !EDIT.contains(&name.as_str()));
    html! {
        dl.arguments { @for (name, field) in others { dt { (Name::new(name)) } dd { (value(field)) } } }
        @if let Some((old, new)) = edit { (diff(&transcript::diff(old, new))) }
    }
}

fn value(value: &Value) -> Markup {
    value.as_str().map_or_else(|| json(value), plain)
}
