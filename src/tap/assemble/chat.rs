//! OpenAI's chat completions. Vendors add fields to a delta, so all are joined by their type.

use serde_json::Value;

use super::{
    Gaps, Object, append, index, list_at, object_at, take_object, take_objects, text, update,
};

/// Fields that come whole, and that some providers repeat in each delta.
const WHOLE: [&str; 4] = ["role", "id", "type", "name"];

pub fn add(body: &mut Object, mut chunk: Object, gaps: &mut Gaps) {
    let choices = take_objects(&mut chunk, "choices");
    if text(&chunk, "object") == "chat.completion.chunk" {
        chunk.insert("object".into(), "chat.completion".into());
    }
    update(body, chunk);
    for choice in choices {
        add_choice(body, choice, gaps);
    }
}

fn add_choice(body: &mut Object, mut more: Object, gaps: &mut Gaps) -> Option<()> {
    let choice = gaps.item_at(body, "choices", index(&more, "index").unwrap_or(0))?;
    let mut delta = take_object(&mut more, "delta");
    let logprobs = take_object(&mut more, "logprobs");
    update(choice, more);
    if !logprobs.is_empty() {
        join(object_at(choice, "logprobs")?, logprobs);
    }
    let message = object_at(choice, "message")?;
    let calls = take_objects(&mut delta, "tool_calls");
    join(message, delta);
    for mut call in calls {
        let place = place_of(&call, list_at(message, "tool_calls")?);
        call.shift_remove("index");
        join(gaps.item_at(message, "tool_calls", place)?, call);
    }
    Some(())
}

/// Some providers give no index, or the same one to all calls. A new id then begins a call.
fn place_of(call: &Object, calls: &[Value]) -> usize {
    let place = index(call, "index").unwrap_or(calls.len().saturating_sub(1));
    let id = text(call, "id");
    let id_there = calls.get(place).and_then(|there| there["id"].as_str());
    if id.is_empty() || id_there.is_none_or(|there| there == id) {
        return place;
    }
    let known = calls.iter().position(|other| other["id"] == id);
    known.unwrap_or(calls.len())
}

fn join(whole: &mut Object, delta: Object) {
    for (key, value) in delta {
        match value {
            Value::String(more) if !WHOLE.contains(&&*key) => append(whole, &key, &more),
            Value::Array(more) => {
                if let Some(list) = list_at(whole, &key) {
                    list.extend(more);
                }
            }
            Value::Object(more) => {
                if let Some(inner) = object_at(whole, &key) {
                    join(inner, more);
                }
            }
            value => update(whole, [(key, value)]),
        }
    }
}
