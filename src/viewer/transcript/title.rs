//! What a session is called.

use std::path::Path;

use super::excerpt;
use super::session::is_inside;
use super::source::parse;
use crate::ingest::Job;
use crate::ingest::tail::{Line, Lines};
use crate::kimi::SessionInfo;
use crate::kimi::wire::{self, Depth, Kind};
use crate::platform::text;

/// What Kimi Code calls a session until it has a title.
const PLACEHOLDER: &str = "New Session";

/// The title of `job`'s session, or else its first prompt.
pub fn title(job: &Job) -> Option<String> {
    let dir = job.path.session_dir();
    let inside = |file: &Path| is_inside(file, dir).then(|| file.to_owned());
    let given = inside(&SessionInfo::file(dir)).and_then(|file| given_title(&file));
    given.or_else(|| first_prompt(&inside(job.path.file())?))
}

fn given_title(state: &Path) -> Option<String> {
    let state = parse(text::read(state).ok()?.as_bytes());
    excerpt::of_text(state["title"].as_str()?).filter(|title| title != PLACEHOLDER)
}

fn first_prompt(file: &Path) -> Option<String> {
    let (mut buffer, mut prompt) = (Vec::new(), None);
    let mut lines = Lines::open(file, None, &mut buffer).ok()?;
    while prompt.is_none() {
        if let Line::Bytes { bytes, .. } = lines.next(wire::is_whole).ok()?? {
            wire::parse_line_with(bytes, Depth::Calls, |kind, json| {
                if kind == Kind::TurnPrompt {
                    prompt = excerpt::of_content(&parse(json)["input"]);
                }
                true
            });
        }
    }
    prompt
}
