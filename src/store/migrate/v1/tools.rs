//! Format 1 did not note whether Kimi Code had found a tool. So a name is kept only if it is built
//! in, or if some call of it did more than fail.

use std::collections::HashSet;

use super::each_event;
use super::reader::OldEvent;
use crate::model::{Detail, Name, ToolOutcome, ToolUse};
use crate::store::{Fault, Tx};

pub struct KnownTools(HashSet<Name>);

impl KnownTools {
    pub fn of(old: &Tx<'_>) -> Result<Self, Fault> {
        let mut found = HashSet::new();
        each_event(old, |_, _, stored| {
            found.extend(stored.and_then(|stored| {
                match stored.event.detail {
                    Detail::Tool(run) => {
                        matches!(run.outcome, ToolOutcome::Success | ToolOutcome::Rejected)
                            .then_some(run.tool.name)
                    }
                    // Kimi Code asks only about a tool that it has.
                    Detail::Decision(made) => Some(made.tool.name),
                    _ => None,
                }
            }));
            Ok(())
        })?;
        Ok(Self(found))
    }

    pub fn may_be_made_up(&self, name: &Name, outcome: ToolOutcome) -> bool {
        let is_real = !name.is_unknown() && self.0.contains(name) || ToolUse::is_built_in(name);
        outcome == ToolOutcome::NotFound || outcome == ToolOutcome::Error && !is_real
    }

    /// Treats the result of a tool that may not exist as the reader does now.
    pub fn scrub(&self, stored: &mut OldEvent) {
        let Detail::Tool(run) = &mut stored.event.detail else {
            return;
        };
        let was_nameless = run.tool.name.is_unknown() && !stored.was_scrubbed;
        if was_nameless || !self.may_be_made_up(&run.tool.name, run.outcome) {
            return;
        }
        if run.tool.name.is_unknown() {
            run.outcome = ToolOutcome::NotFound;
        }
        run.tool.scrub();
        run.implied_decision = None;
        stored.was_scrubbed = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_only_ever_failed_is_in_doubt_unless_it_is_built_in() {
        let tools = KnownTools([Name::new("mcp__git__log")].into());
        let after = |outcome| {
            ["mcp__git__log", "Bash", "root_password_hunter2"]
                .map(|name| tools.may_be_made_up(&Name::new(name), outcome))
        };
        assert_eq!(after(ToolOutcome::Error), [false, false, true]);
        assert_eq!(after(ToolOutcome::NotFound), [true; 3]);
    }
}
