//! OpenAI's responses. The last event has it all, so the others matter for a stream that was cut.

use super::{Gaps, Object, append, index, take_object, text, update};

pub fn add(response: &mut Object, event: Object, gaps: &mut Gaps) {
    try_add(response, event, gaps);
}

fn try_add(response: &mut Object, mut event: Object, gaps: &mut Gaps) -> Option<()> {
    let mut whole = take_object(&mut event, "response");
    // Some providers leave the output out of the last event.
    whole.retain(|key, value| key != "output" || value.get(0).is_some());
    update(response, whole);
    let kind = text(&event, "type").to_owned();
    if kind == "error" || event.contains_key("error") {
        let error = event.shift_remove("error").unwrap_or(event.into());
        response.insert("error".into(), error);
        return Some(());
    }
    let item = gaps.item_at(response, "output", index(&event, "output_index")?)?;
    let (list, place) = match index(&event, "summary_index") {
        Some(place) => ("summary", Some(place)),
        None => ("content", index(&event, "content_index")),
    };
    match kind.strip_prefix("response.")?.rsplit_once('.')? {
        ("output_item", _) => *item = take_object(&mut event, "item"),
        ("content_part" | "reasoning_summary_part", _) => {
            *gaps.item_at(item, list, place?)? = take_object(&mut event, "part");
        }
        (what, "delta") => {
            let (target, key) = match what {
                "function_call_arguments" | "mcp_call_arguments" => (item, "arguments"),
                "custom_tool_call_input" => (item, "input"),
                "refusal" => (gaps.item_at(item, list, place?)?, "refusal"),
                _ => (gaps.item_at(item, list, place?)?, "text"),
            };
            append(target, key, text(&event, "delta"));
        }
        _ => {}
    }
    Some(())
}
