//! How a request differs from the agent's previous one. A provider's cache holds a prefix, so the
//! first difference explains a miss.

use std::collections::BTreeMap;
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

use super::{Exchange, Tool};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DiffLine {
    Removed(String),
    Added(String),
}

#[derive(Debug)]
pub struct Changes {
    pub system_prompt: Vec<DiffLine>,
    /// Each changed tool's name, with `added`, `removed`, `redefined` or `moved`.
    pub tools: Vec<(String, &'static str)>,
    /// Each parameter's name, with its old and new value.
    pub parameters: Vec<(String, String, String)>,
    /// Of the previous request's messages; those before them are the same in both.
    pub removed: Range<usize>,
    /// Of this request's messages.
    pub added: Range<usize>,
}

impl Changes {
    pub fn between(before: &Exchange, after: &Exchange) -> Self {
        let shared = before
            .entries()
            .iter()
            .zip(after.entries())
            .take_while(|(old, new)| old == new)
            .count();
        let [old_prompt, new_prompt] =
            [before, after].map(|side| side.system_prompt().value.unwrap_or_default());
        let [old_tools, new_tools] =
            [before, after].map(|side| side.tools().value.unwrap_or_default());
        let [old, new] = [before, after].map(settings);
        let differs = |(name, new): (String, String)| {
            old.get(&name)
                .filter(|old| **old != new)
                .map(|old| (name, old.clone(), new))
        };
        Self {
            system_prompt: changed_lines(&old_prompt, &new_prompt),
            tools: changed_tools(&old_tools, &new_tools),
            parameters: new.into_iter().filter_map(differs).collect(),
            removed: shared..before.message_count(),
            added: shared..after.message_count(),
        }
    }

    /// Whether the previous request is the start of this one.
    pub fn only_appends(&self) -> bool {
        self.system_prompt.is_empty()
            && self.tools.is_empty()
            && self.parameters.is_empty()
            && self.removed.is_empty()
    }
}

/// Without the room for output, which shrinks with every call and is no part of the prefix.
fn settings(exchange: &Exchange) -> BTreeMap<String, String> {
    let recorded = exchange
        .parameters()
        .value
        .into_iter()
        .flatten()
        .filter(|(name, _)| name != "maxTokens");
    let texts = recorded.map(|(name, value)| {
        (
            name,
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned),
        )
    });
    texts
        .chain(
            exchange
                .event
                .call()
                .map(|call| ("model".to_owned(), call.model.to_string())),
        )
        .collect()
}

fn changed_lines(old: &str, new: &str) -> Vec<DiffLine> {
    let input = InternedInput::new(old, new);
    let text = |token| input.interner[token].trim_end_matches('\n').to_owned();
    let mut lines = Vec::new();
    for hunk in Diff::compute(Algorithm::Histogram, &input).hunks() {
        lines.extend(
            hunk.before
                .map(|at| DiffLine::Removed(text(input.before[at as usize]))),
        );
        lines.extend(
            hunk.after
                .map(|at| DiffLine::Added(text(input.after[at as usize]))),
        );
    }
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
