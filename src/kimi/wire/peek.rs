//! Single facts about a wire that are needed before it is read.

use serde::Deserialize;

use super::field::Maybe;
use super::record::Body;
use super::{Depth, parse_line};
use crate::model::Millis;

/// When the wire was created, from its first line.
pub fn created(first_line: &[u8]) -> Option<Millis> {
    let mut created = None;
    parse_line(first_line, Depth::Calls, |record| {
        if let Body::Metadata(_) = record.body {
            created = created.or(record.time);
        }
    });
    created
}

/// The time of a wire's last record, from its last bytes, if it is laid out as Kimi Code writes it.
pub fn last_time(tail: &[u8]) -> Option<Millis> {
    let record = tail.trim_ascii_end().strip_suffix(b"}")?;
    let (before, digits) =
        record.split_at(record.iter().rposition(|byte| !byte.is_ascii_digit())? + 1);
    let millis = str::from_utf8(digits).ok()?.parse().ok()?;
    // A torn line can end inside a record, but only a whole one ends with a newline.
    let is_whole = before.ends_with(br#","time":"#) && tail.ends_with(b"\n");
    Some(Millis::new(millis)).filter(|time| is_whole && time.is_plausible())
}

/// The directory that the agent goes on in, if this line moves it.
pub fn new_directory(line: &[u8]) -> Option<String> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Binding {
        r#type: Maybe<String>,
        cwd: Maybe<String>,
    }
    const TYPE: &str = "environment.set_binding";
    memchr::memmem::find(&line[..line.len().min(4096)], TYPE.as_bytes())?;
    let binding: Binding = serde_json::from_slice(line).ok()?;
    binding
        .cwd
        .0
        .filter(|_| binding.r#type.0.as_deref() == Some(TYPE))
}
