//! What a tool call's arguments amount to, without keeping them.

use imara_diff::{Algorithm, Diff, InternedInput};
use serde::{Deserialize, Serialize};

use super::field::Maybe;
use super::measure::{RawText, escaped_char};
use super::{language, shell};
use crate::model::{Name, Work};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolInput {
    /// Of the arguments as compact JSON.
    pub bytes: u64,
    /// What the call does if it succeeds; for an edit, to each occurrence.
    pub work: Work,
    pub language: Option<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Arguments<'a> {
    path: RawText<'a>,
    content: RawText<'a>,
    old_string: RawText<'a>,
    new_string: RawText<'a>,
    command: RawText<'a>,
    run_in_background: Maybe<bool>,
}

impl ToolInput {
    pub fn measure(tool: &str, json: &str) -> Self {
        let arguments = || serde_json::from_str::<Arguments<'_>>(json).unwrap_or_default();
        let edit = |path: RawText<'_>, old: RawText<'_>, new: RawText<'_>| {
            (
                changed_lines(&old.decoded(), &new.decoded()),
                Some(language::of(&path.decoded())),
            )
        };
        let (work, language) = match tool {
            "Edit" => {
                let arguments = arguments();
                edit(arguments.path, arguments.old_string, arguments.new_string)
            }
            "Write" => {
                let arguments = arguments();
                edit(arguments.path, RawText::default(), arguments.content)
            }
            "Bash" => match arguments() {
                // A background command's result says only that it started.
                Arguments {
                    run_in_background: Maybe(Some(true)),
                    ..
                } => (Work::default(), None),
                Arguments { command, .. } => (shell::work(&command.decoded()), None),
            },
            _ => (Work::default(), None),
        };
        Self {
            bytes: compact_length(json.as_bytes()),
            work,
            language,
        }
    }

    /// As Kimi Code records arguments that are not JSON.
    pub fn is_empty(&self) -> bool {
        self.bytes <= "{}".len() as u64
    }
}

fn changed_lines(old: &[u8], new: &[u8]) -> Work {
    // Without their endings, so that adding a line after the last one does not change that one.
    fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
        imara_diff::sources::byte_lines(text).map(|line| line.strip_suffix(b"\n").unwrap_or(line))
    }
    if old.is_empty() {
        return Work {
            lines_added: lines(new).count() as u64,
            ..Work::default()
        };
    }
    let mut input = InternedInput::default();
    input.update_before(lines(old));
    input.update_after(lines(new));
    let diff = Diff::compute(Algorithm::Myers, &input);
    Work {
        lines_added: diff.count_additions().into(),
        lines_removed: diff.count_removals().into(),
        ..Work::default()
    }
}

/// The length of valid JSON as Kimi Code would write it, however it has been spaced or escaped since.
fn compact_length(json: &[u8]) -> u64 {
    let (mut length, mut at, mut in_string) = (0, 0, false);
    while at < json.len() {
        let next = memchr::memchr2(b'"', b'\\', &json[at..]).map_or(json.len(), |found| at + found);
        let run = &json[at..next];
        length += if in_string {
            run.len()
        } else {
            run.iter().filter(|b| !b.is_ascii_whitespace()).count()
        };
        let (written, compact) = match &json[next..] {
            [] => break,
            [b'"', ..] => {
                in_string = !in_string;
                (1, 1)
            }
            [_, b'u', hex @ ..] => (6, escaped_length(hex)),
            [_, b'/', ..] => (2, 1),
            _ => (2, 2),
        };
        length += compact;
        at = next + written;
    }
    length as u64
}

fn escaped_length(hex: &[u8]) -> usize {
    match escaped_char(hex) {
        Some(..' ') => 6,
        other => other.map_or(2, char::len_utf8),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_counts_only_the_lines_that_changed() {
        let edit = r#"{"path":"a.py","old_string":"a\nb\nc","new_string":"a\nB\nc\nd"}"#;
        let ToolInput { work, language, .. } = ToolInput::measure("Edit", edit);
        assert_eq!(
            (work.lines_added, work.lines_removed, language),
            (2, 1, Some(Name::fixed("Python")))
        );
        assert_eq!(
            ToolInput::measure("Write", r#"{"content":"a\n\ud800\n"}"#)
                .work
                .lines_added,
            2
        );
    }

    #[test]
    fn the_size_ignores_spacing_and_escaping() {
        let compact = r#"{"a":["x y","模😀\n\"/\u001b"]}"#;
        let spaced = r#"{ "a": [ "x y", "\u6a21\ud83d\ude00\n\"\/\u001b" ] }"#;
        for json in [compact, spaced] {
            assert_eq!(compact_length(json.as_bytes()), compact.len() as u64);
        }
    }
}
