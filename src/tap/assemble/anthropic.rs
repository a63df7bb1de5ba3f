//! Anthropic's messages.

use super::{Gaps, Object, append, index, list_at, object_at, parse, take_object, text, update};

/// A tool's input while it is still text. It stays if the stream stops before it is whole.
const PARTIAL: &str = "partial_json";

pub fn add(message: &mut Object, event: Object, gaps: &mut Gaps) {
    try_add(message, event, gaps);
}

fn try_add(message: &mut Object, mut event: Object, gaps: &mut Gaps) -> Option<()> {
    let place = index(&event, "index");
    let mut delta = take_object(&mut event, "delta");
    match text(&event, "type") {
        "message_start" => update(message, take_object(&mut event, "message")),
        "content_block_start" => {
            *gaps.item_at(message, "content", place?)? = take_object(&mut event, "content_block");
        }
        "content_block_delta" => {
            let block = gaps.item_at(message, "content", place?)?;
            delta.shift_remove("type");
            for (key, more) in delta {
                match more.as_str() {
                    Some(more) => append(block, &key, more),
                    None if key == "citation" => list_at(block, "citations")?.push(more),
                    None => update(block, [(key, more)]),
                }
            }
        }
        "content_block_stop" => {
            let block = gaps.item_at(message, "content", place?)?;
            let json = text(block, PARTIAL);
            if !json.is_empty() {
                block.insert("input".into(), parse(json)?);
            }
            block.shift_remove(PARTIAL);
        }
        "message_delta" => {
            update(message, delta);
            let usage = take_object(&mut event, "usage");
            update(object_at(message, "usage")?, usage);
        }
        "error" => update(message, event.shift_remove_entry("error")),
        _ => {}
    }
    Some(())
}
