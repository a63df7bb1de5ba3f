//! The first place at which a request stops repeating an earlier one, which is where a cache ends.
//!
//! Tools, system prompt and messages are compared in that order, whatever their order in the JSON.

use serde::Serialize;
use serde_json::Value;

use super::Captured;
use super::layout::TOOLS;

const CHARACTERS_BEFORE: usize = 60;
const CHARACTERS_AFTER: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    Tools,
    SystemPrompt,
    Messages,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    pub section: Section,
    /// As `jq` takes it.
    pub path: String,
    /// From 1, if both requests have a string there.
    pub character: Option<usize>,
    /// The end of what those strings share.
    pub shared: String,
    /// The start of what follows. `None` if that request has nothing at `path`.
    pub old: Option<String>,
    pub new: Option<String>,
}

/// Two values that differ, and not because of a value in them.
struct Found<'v> {
    /// The innermost step first.
    path: Vec<String>,
    old: Option<&'v Value>,
    new: Option<&'v Value>,
}

impl Difference {
    /// `None` if `after` only adds to the end of `before`, which must be of the same protocol.
    pub(in crate::viewer::transcript) fn between(
        before: &Captured,
        after: &Captured,
    ) -> Option<Self> {
        let sections = [
            (Section::Tools, Some(TOOLS)),
            (Section::SystemPrompt, after.layout.system),
            (Section::Messages, Some(after.layout.messages)),
        ];
        sections.into_iter().find_map(|(section, key)| {
            let [old, new] = [before, after].map(|side| side.request.get(key?));
            let found = first(old, new, section == Section::Messages)?;
            let is_system = |list: Option<&Value>| {
                let role = list.and_then(|list| list[0]["role"].as_str());
                matches!(role, Some("system" | "developer"))
            };
            let is_in_first = found.path.last().is_some_and(|step| step == "[0]");
            let section = match section {
                Section::Messages if is_in_first && (is_system(old) || is_system(new)) => {
                    Section::SystemPrompt
                }
                section => section,
            };
            Some(found.described(section, key?))
        })
    }
}

/// If `old` is the end of its request, `new` may go on where it stops.
fn first<'v>(old: Option<&'v Value>, new: Option<&'v Value>, is_end: bool) -> Option<Found<'v>> {
    let inside = |step: String, mut found: Found<'v>| {
        found.path.push(step);
        found
    };
    match (old, new) {
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            let compared = if is_end { 0 } else { new.len() };
            (0..old.len().max(compared)).find_map(|at| {
                let found = first(old.get(at), new.get(at), is_end && at + 1 == old.len())?;
                Some(inside(format!("[{at}]"), found))
            })
        }
        (Some(Value::Object(old_fields)), Some(Value::Object(new_fields))) => {
            let [old_keys, new_keys] = [old_fields, new_fields].map(|fields| {
                let kept = fields
                    .iter()
                    .filter(|(key, value)| !is_cache_marker(key, value));
                Vec::from_iter(kept.map(|(key, _)| key))
            });
            let only_new = new_keys
                .iter()
                .filter(|key| !old_fields.contains_key(**key));
            let in_a_field = old_keys.iter().chain(only_new).find_map(|key| {
                let is_end = is_end && ["content", "parts"].contains(&key.as_str());
                let found = first(old_fields.get(*key), new_fields.get(*key), is_end)?;
                Some(inside(field(key), found))
            });
            // A schema reaches the model as text, so the order of its keys counts.
            in_a_field.or_else(|| (old_keys != new_keys).then(|| Found::here(old, new)))
        }
        _ => (old != new).then(|| Found::here(old, new)),
    }
}

/// It moves to the last block with each request, and is no part of the prompt.
fn is_cache_marker(key: &str, value: &Value) -> bool {
    key == "cache_control" && value["type"] == "ephemeral"
}

fn field(key: &str) -> String {
    let is_plain = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain {
        format!(".{key}")
    } else {
        format!("[{}]", Value::from(key))
    }
}

impl<'v> Found<'v> {
    fn here(old: Option<&'v Value>, new: Option<&'v Value>) -> Self {
        Self {
            path: Vec::new(),
            old,
            new,
        }
    }

    fn described(self, section: Section, key: &str) -> Difference {
        let are_strings = [self.old, self.new]
            .iter()
            .all(|side| side.is_some_and(Value::is_string));
        let [old, new] = [self.old, self.new].map(|side| {
            side.map(|value| match value.as_str() {
                Some(text) if are_strings => text.to_owned(),
                _ => value.to_string(),
            })
        });
        let same = old.as_ref().zip(new.as_ref()).map_or(0, |(old, new)| {
            let pairs = old.chars().zip(new.chars());
            pairs.take_while(|(old, new)| old == new).count()
        });
        let start = same.saturating_sub(CHARACTERS_BEFORE);
        let characters = old.as_deref().unwrap_or_default().chars();
        let rest = |text: &String| text.chars().skip(same).take(CHARACTERS_AFTER).collect();
        Difference {
            section,
            path: field(key) + &String::from_iter(self.path.into_iter().rev()),
            character: are_strings.then_some(same + 1),
            shared: characters.take(same).skip(start).collect(),
            old: old.as_ref().map(rest),
            new: new.as_ref().map(rest),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn difference(old: &Value, new: &Value) -> Option<Difference> {
        first(Some(old), Some(new), true)
            .map(|found| found.described(Section::Messages, "messages"))
    }

    #[test]
    fn only_the_last_message_may_grow_and_a_cache_marker_may_move() {
        let plain = json!({"type": "text", "text": "a"});
        let marked = json!({"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}});
        let old = json!([{"content": [plain]}, {"content": [marked]}]);
        let grown = json!([{"content": [plain]}, {"content": [plain, marked]}, {}]);
        assert_eq!(difference(&old, &grown), None);
        let earlier = json!([{"content": [plain, plain]}, {"content": [marked]}]);
        let found = difference(&old, &earlier).unwrap();
        assert_eq!((&*found.path, found.old), (".messages[0].content[1]", None));
        let shorter = difference(&old, &json!([{"content": [plain]}])).unwrap();
        assert_eq!((&*shorter.path, shorter.new), (".messages[1]", None));
    }

    #[test]
    fn the_order_of_keys_counts() {
        let old = json!([{"a b": {"x": 1, "y": 2}}]);
        let found = difference(&old, &json!([{"a b": {"y": 2, "x": 1}}])).unwrap();
        assert_eq!(found.path, r#".messages[0]["a b"]"#);
        assert_eq!(found.new.unwrap(), r#"y":2,"x":1}"#);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn an_inserted_character_is_found(start in "\\PC{0,90}", end in "\\PC{0,90}", at in 0..3_usize) {
            let mut old = json!([{"content": "a"}, {"content": "b"}, {"content": "c"}]);
            let mut new = old.clone();
            old[at]["content"] = json!(format!("{start}{end}"));
            new[at]["content"] = json!(format!("{start}\n{end}"));
            let found = difference(&old, &new).unwrap();
            prop_assert_eq!(found.path, format!(".messages[{at}].content"));
            prop_assert_eq!(found.character, Some(start.chars().count() + 1));
            prop_assert!(start.ends_with(&found.shared));
            prop_assert_eq!((found.old, found.new), (Some(end.clone()), Some(format!("\n{end}"))));
        }
    }
}
