//! The start of a text, as one line for a row or a title.

use serde_json::Value;

use super::Block;
use super::message::blocks;
use crate::model::printable;
use crate::viewer::terminal::without_colours;

const MOST_CHARS: usize = 160;
/// Enough for that many characters, whatever the white space and colour codes between them.
const MOST_READ: usize = 4096;
/// The arguments that say best what a tool was asked, in that order.
const TELLING: [&str; 8] = [
    "command",
    "pattern",
    "path",
    "url",
    "query",
    "description",
    "skill",
    "prompt",
];

/// `None` if the text is blank.
pub fn of_text(text: &str) -> Option<String> {
    let text = text.trim_start();
    let start = without_colours(&text[..text.floor_char_boundary(MOST_READ)]);
    let line = start.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut characters = printable(&line);
    let mut excerpt: String = characters.by_ref().take(MOST_CHARS).collect();
    excerpt.extend(characters.next().map(|_| '…'));
    Some(excerpt).filter(|excerpt| !excerpt.is_empty())
}

/// Of a string, or of a list of parts.
pub fn of_content(content: &Value) -> Option<String> {
    blocks(content).iter().find_map(|block| match block {
        Block::Text { text } => of_text(without_wrapping(text)),
        _ => None,
    })
}

/// Kimi Code puts the repository's state before a subagent's prompt, and a tag around a notification.
fn without_wrapping(text: &str) -> &str {
    let text = text.trim();
    match text.split_once('>') {
        Some((tag, rest)) if tag.starts_with("<git-context") && tag.ends_with('/') => rest,
        Some((tag, rest)) if tag.starts_with("<git-context") => rest
            .split_once("</git-context>")
            .map_or(text, |(_, prompt)| prompt),
        Some((tag, rest)) if tag.starts_with("<notification ") => {
            rest.trim_end_matches("</notification>")
        }
        _ => text,
    }
}

pub fn of_arguments(arguments: &Value) -> Option<String> {
    let fields = arguments.as_object()?;
    let telling = TELLING.iter().filter_map(|name| fields.get(*name));
    (telling.chain(fields.values())).find_map(|value| of_text(value.as_str()?))
}
