//! How a request differs from the agent's previous one. A provider's cache holds a prefix, so the
//! first difference explains a miss.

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
    /// Each changed tool's name, with `added`, `removed` or `redefined`.
    pub tools: Vec<(String, &'static str)>,
    /// Each parameter's name, with its old and new value.
    pub parameters: Vec<(&'static str, String, String)>,
    /// Of the previous request's messages; those before them are the same in both.
    pub removed: Range<usize>,
    /// Of this request's messages.
    pub added: Range<usize>,
}

impl Changes {
    pub fn between(before: &Exchange, after: &Exchange) -> Self {
        let shared = before.entries().iter().zip(after.entries()).take_while(|(old, new)| old == new).count();
        let [old_prompt, new_prompt] =
            [before, after].map(|side| side.system_prompt().value.unwrap_or_default());
        let [old_tools, new_tools] = [before, after].map(|side| side.tools().value.unwrap_or_default());
        let [old, new] = [before, after].map(|side| {
            let call = side.event.call();
            [call.map(|call| &call.model), call.and_then(|call| call.effort.as_ref())]
                .map(|name| name.map_or("-".to_owned(), ToString::to_string))
        });
        let parameters =
            ["model", "effort"].into_iter().zip(old).zip(new).map(|((name, old), new)| (name, old, new));
        Self {
            system_prompt: changed_lines(&old_prompt, &new_prompt),
            tools: changed_tools(&old_tools, &new_tools),
            parameters: parameters.filter(|(_, old, new)| old != new).collect(),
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

fn changed_lines(old: &str, new: &str) -> Vec<DiffLine> {
    let input = InternedInput::new(old, new);
    let text = |token| input.interner[token].trim_end_matches('\n').to_owned();
    let mut lines = Vec::new();
    for hunk in Diff::compute(Algorithm::Histogram, &input).hunks() {
        lines.extend(hunk.before.map(|at| DiffLine::Removed(text(input.before[at as usize]))));
        lines.extend(hunk.after.map(|at| DiffLine::Added(text(input.after[at as usize]))));
    }
    lines
}

fn changed_tools(old: &[Tool], new: &[Tool]) -> Vec<(String, &'static str)> {
    let has = |tools: &[Tool], name: &str| tools.iter().any(|tool| tool.name == name);
    let removed = old.iter().filter(|tool| !has(new, &tool.name)).map(|tool| (tool.name.clone(), "removed"));
    let others = new.iter().filter(|tool| !old.contains(tool));
    removed
        .chain(
            others.map(|tool| (tool.name.clone(), if has(old, &tool.name) { "redefined" } else { "added" })),
        )
        .collect()
}
