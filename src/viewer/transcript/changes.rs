//! How a request differs from the agent's previous one. A provider's cache holds a prefix, so the
//! first difference explains a miss.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use imara_diff::{Algorithm, Diff, InternedInput};

use super::history::{Entry, Rewrite};
use super::{Captured, Contents, Exchange, Message, Provenance, Tool};
use crate::model::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DiffLine {
    Removed(String),
    Added(String),
    Same(String),
}

/// The call for which the wire lacks a part that it has for the other.
#[derive(Clone, Copy, Debug)]
pub enum Unknown {
    Before,
    After,
}

/// All but the messages themselves.
#[derive(Clone, Debug)]
pub struct Changes {
    /// The old one and the new one.
    pub model: Option<(Name, Name)>,
    /// Only the lines that changed.
    pub system_prompt: Result<Vec<DiffLine>, Unknown>,
    /// The requests' hashes differ, in text that the wire does not hold.
    pub system_prompt_differs_unseen: bool,
    /// Each changed tool's name, with `added`, `removed`, `redefined` or `moved`.
    pub tools: Result<Vec<(String, &'static str)>, Unknown>,
    /// Each parameter's name, with its old and new value, if it was set.
    pub parameters: Vec<(String, Option<String>, Option<String>)>,
    pub rewrites: Vec<Rewrite>,
}

impl Changes {
    pub fn between(before: &Exchange, after: &Exchange) -> Self {
        let sides = [before, after];
        let [old, new] = sides.map(|side| side.sent.as_ref());
        let requests = sides.map(|side| side.record(|sent| sent.request));
        let [old_hash, new_hash] = [0, 1].map(|at| requests[at]["systemPromptHash"].as_str());
        let hashes_differ = old_hash.zip(new_hash).is_some_and(|(old, new)| old != new);
        // Most calls have the same records as the one before, which need not be read then.
        let has_same_prompt =
            old.map(|sent| sent.system_prompt) == new.map(|sent| sent.system_prompt);
        let system_prompt = if has_same_prompt && !hashes_differ {
            Ok(Vec::new())
        } else {
            compared(sides.map(|side| side.system_prompt().value), |old, new| {
                changed_lines(old, new)
            })
        };
        let tools = if old.map(|sent| sent.tools) == new.map(|sent| sent.tools) {
            Ok(Vec::new())
        } else {
            compared(sides.map(|side| side.tools().value), |old, new| {
                changed_tools(old, new)
            })
        };
        let [old_model, new_model] =
            sides.map(|side| side.event.call().map(|call| call.model.clone()));
        let is_switch =
            |(old, new): &(Name, Name)| old != new && !old.is_unknown() && !new.is_unknown();
        Self {
            model: old_model.zip(new_model).filter(is_switch),
            system_prompt_differs_unseen: hashes_differ
                && system_prompt.as_ref().is_ok_and(Vec::is_empty),
            system_prompt,
            tools,
            parameters: changed_parameters(before, after),
            rewrites: new.map(|sent| sent.rewrites.clone()).unwrap_or_default(),
        }
    }

    /// With what the captures of both calls show in place of what the wire suggests.
    pub(super) fn corrected(&self, before: &Captured, after: &Captured) -> Self {
        let sides = [before, after];
        let [old_model, new_model] = sides.map(|side| side.capture.attempt.model.clone());
        let [old_prompt, new_prompt] =
            sides.map(|side| side.system_prompt().value.unwrap_or_default());
        let [old_tools, new_tools] = sides.map(|side| side.tools().value.unwrap_or_default());
        // Each protocol has its own names for them.
        let is_comparable = before.capture.attempt.protocol == after.capture.attempt.protocol;
        Self {
            model: old_model.zip(new_model).filter(|(old, new)| old != new),
            system_prompt: Ok(changed_lines(&old_prompt, &new_prompt)),
            system_prompt_differs_unseen: false,
            tools: Ok(changed_tools(&old_tools, &new_tools)),
            parameters: if is_comparable {
                changed_parameters(before, after)
            } else {
                Vec::new()
            },
            rewrites: self.rewrites.clone(),
        }
    }

    /// As far as is known, and but for the messages.
    pub fn keeps_the_start(&self) -> bool {
        // It changes messages that keep their place in the wire.
        let is_blanking = |rewrite: &Rewrite| matches!(rewrite, Rewrite::MicroCompaction { .. });
        self.model.is_none()
            && self.parameters.is_empty()
            && !self.has_other_system_prompt()
            && !self.has_other_tools()
            && !self.rewrites.iter().any(is_blanking)
    }

    pub fn has_other_system_prompt(&self) -> bool {
        self.system_prompt_differs_unseen
            || self.system_prompt.iter().any(|lines| !lines.is_empty())
    }

    pub fn has_other_tools(&self) -> bool {
        self.tools.iter().any(|tools| !tools.is_empty())
    }
}

fn compared<T, D>(
    sides: [Option<T>; 2],
    compare: impl Fn(&T, &T) -> Vec<D>,
) -> Result<Vec<D>, Unknown> {
    match sides {
        [Some(old), Some(new)] => Ok(compare(&old, &new)),
        [None, None] => Ok(Vec::new()),
        [None, _] => Err(Unknown::Before),
        [_, None] => Err(Unknown::After),
    }
}

/// Messages by their place in their requests.
#[derive(Debug)]
pub struct MessageChanges {
    /// So many are the same at the start of both.
    pub shared: usize,
    pub removed: Vec<usize>,
    pub added: Vec<usize>,
    /// The previous request's messages are the start of this one's.
    pub only_appends: bool,
}

/// A message that is sent again has a new place in the wire, so it is known by what it says.
#[derive(PartialEq, Eq, Hash)]
enum Sameness<'e> {
    Content(String),
    Place(&'e Entry),
}

impl MessageChanges {
    /// How many messages both begin with. It reads none after the first that differs.
    pub(super) fn shared_by(before: &Exchange, after: &Exchange) -> usize {
        let is_same = |(old, new): &(&Entry, &Entry)| {
            old == new || Sameness::of(old, before) == Sameness::of(new, after)
        };
        before
            .entries()
            .iter()
            .zip(after.entries())
            .take_while(is_same)
            .count()
    }

    pub fn between(before: &Exchange, after: &Exchange) -> Self {
        let shared = Self::shared_by(before, after);
        let [old, new] = [before, after].map(|side| {
            let rest = side.entries()[shared..].iter();
            Vec::from_iter(rest.map(|entry| Sameness::of(entry, side)))
        });
        Self::after(shared, &old, &new)
    }

    pub(super) fn between_captures(before: &Captured, after: &Captured) -> Self {
        let [old, new] = [before, after].map(|side| {
            let messages = side.messages(0..side.message_count()).value;
            Vec::from_iter(messages.into_iter().flatten().map(Sameness::of_message))
        });
        let shared = old
            .iter()
            .zip(&new)
            .take_while(|(old, new)| old == new)
            .count();
        Self::after(shared, &old[shared..], &new[shared..])
    }

    /// `old` and `new` are what follows the shared messages.
    fn after(shared: usize, old: &[Sameness<'_>], new: &[Sameness<'_>]) -> Self {
        let only_in = |these: &[Sameness<'_>], others: &[Sameness<'_>]| {
            let others: HashSet<_> = others.iter().collect();
            let alone = (shared..).zip(these).filter(|(_, it)| !others.contains(it));
            alone.map(|(at, _)| at).collect()
        };
        Self {
            shared,
            removed: only_in(old, new),
            added: only_in(new, old),
            only_appends: old.is_empty(),
        }
    }
}

impl<'e> Sameness<'e> {
    fn of(entry: &'e Entry, side: &Exchange) -> Self {
        let Entry::Message(..) = entry else {
            return Self::Place(entry);
        };
        Self::of_message(Message::read(entry, &side.source))
    }

    fn of_message(message: Message) -> Self {
        let said = (message.role, message.tool_call_id, message.content);
        Self::Content(serde_json::to_string(&said).unwrap_or_default())
    }
}

fn changed_parameters(
    before: &dyn Contents,
    after: &dyn Contents,
) -> Vec<(String, Option<String>, Option<String>)> {
    let [(old_provenance, old), (new_provenance, new)] = [before, after].map(settings);
    // Across an upgrade, a parameter can be missing only because it was not recorded.
    let are_alike = old_provenance == new_provenance;
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let values = names
        .into_iter()
        .map(|name| (name.clone(), old.get(name).cloned(), new.get(name).cloned()));
    values
        .filter(|(_, old, new)| old != new && (are_alike || old.is_some() && new.is_some()))
        .collect()
}

/// The model, and the room for output, which shrinks with every call and is no part of the prefix.
const NOT_SETTINGS: [&str; 7] = [
    "model",
    "modelAlias",
    "maxTokens",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxOutputTokens",
];

fn settings(request: &dyn Contents) -> (Provenance, BTreeMap<String, String>) {
    let parameters = request.parameters();
    let texts = (parameters.value.into_iter().flatten())
        .filter(|(name, value)| !NOT_SETTINGS.contains(&name.as_str()) && !value.is_null())
        .map(|(name, value)| {
            (
                name,
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned),
            )
        });
    (parameters.provenance, texts.collect())
}

fn changed_lines(old: &str, new: &str) -> Vec<DiffLine> {
    let mut lines = diff(old, new);
    lines.retain(|line| !matches!(line, DiffLine::Same(_)));
    lines
}

/// Every line of both texts.
pub fn diff(old: &str, new: &str) -> Vec<DiffLine> {
    // So that a last line equals the same line in the middle.
    let [old, new] = [old, new].map(|text| match text {
        "" => String::new(),
        text => format!("{text}\n"),
    });
    let input = InternedInput::new(old.as_str(), new.as_str());
    let text = |token: &_| input.interner[*token].trim_end_matches('\n').to_owned();
    let (mut lines, mut done) = (Vec::new(), 0);
    for hunk in Diff::compute(Algorithm::Histogram, &input).hunks() {
        let [before, after] =
            [hunk.before, hunk.after].map(|range| range.start as usize..range.end as usize);
        lines.extend(
            input.before[done..before.start]
                .iter()
                .map(text)
                .map(DiffLine::Same),
        );
        done = before.end;
        lines.extend(input.before[before].iter().map(text).map(DiffLine::Removed));
        lines.extend(input.after[after].iter().map(text).map(DiffLine::Added));
    }
    lines.extend(input.before[done..].iter().map(text).map(DiffLine::Same));
    lines
}

fn changed_tools(old: &[Tool], new: &[Tool]) -> Vec<(String, &'static str)> {
    let has = |tools: &[Tool], name: &str| tools.iter().any(|tool| tool.name == name);
    let removed = old
        .iter()
        .filter(|tool| !has(new, &tool.name))
        .map(|tool| (tool.name.clone(), "removed"));
    let others = new.iter().filter(|tool| !old.contains(tool));
    let others = others.map(|tool| {
        (
            tool.name.clone(),
            if has(old, &tool.name) {
                "redefined"
            } else {
                "added"
            },
        )
    });
    let mut changes: Vec<_> = removed.chain(others).collect();
    if changes.is_empty() {
        changes.extend(
            old.iter()
                .zip(new)
                .find(|(old, new)| old != new)
                .map(|(_, new)| (new.name.clone(), "moved")),
        );
    }
    changes
}
