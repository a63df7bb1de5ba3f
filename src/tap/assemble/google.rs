//! Google's `generateContent`. Each event is a whole response that has only the new parts.

use serde_json::Value;

use super::{
    Gaps, Object, append, index, list_at, object_at, take_object, take_objects, text, update,
};

pub fn add(body: &mut Object, mut event: Object, gaps: &mut Gaps) {
    let candidates = take_objects(&mut event, "candidates");
    update(body, event);
    for candidate in candidates {
        add_candidate(body, candidate, gaps);
    }
}

fn add_candidate(body: &mut Object, mut more: Object, gaps: &mut Gaps) -> Option<()> {
    let candidate = gaps.item_at(body, "candidates", index(&more, "index").unwrap_or(0))?;
    let mut new_content = take_object(&mut more, "content");
    let new_parts = take_objects(&mut new_content, "parts");
    update(candidate, more);
    let content = object_at(candidate, "content")?;
    update(content, new_content);
    let parts = list_at(content, "parts")?;
    for mut part in new_parts {
        match parts.last_mut().and_then(Value::as_object_mut) {
            Some(last) if continues(last, &part) => {
                append(last, "text", text(&part, "text"));
                part.shift_remove("text");
                update(last, part);
            }
            _ => parts.push(part.into()),
        }
    }
    Some(())
}

fn continues(last: &Object, part: &Object) -> bool {
    last.contains_key("text")
        && part.contains_key("text")
        && last.get("thought") == part.get("thought")
}
