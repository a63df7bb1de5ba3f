//! Whether a tool's name is a real one. A model writes it, and Kimi Code records it as it came.

use serde::{Deserialize, Serialize};

use crate::kimi::wire::Refusal;
use crate::model::{Name, ToolUse};

const MOST_REMEMBERED: usize = 64;

/// The other tools that Kimi Code has found in this wire, the latest last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolNames(Vec<Name>);

impl ToolNames {
    pub fn is_proven(&self, name: &Name) -> bool {
        ToolUse::is_built_in(name) || self.0.contains(name)
    }

    pub fn prove(&mut self, name: &Name) {
        if !name.is_unknown() && !self.is_proven(name) {
            if self.0.len() == MOST_REMEMBERED {
                self.0.remove(0);
            }
            self.0.push(name.clone());
        }
    }

    /// Whether a call that ended so was one of a tool that exists.
    pub fn was_found(
        &mut self,
        name: &Name,
        refusal: Option<Refusal>,
        has_arguments: bool,
    ) -> bool {
        let was_found = match refusal {
            Some(Refusal::NotFound) => false,
            Some(Refusal::Interrupted) => self.is_proven(name),
            Some(Refusal::BadArguments) => has_arguments || self.is_proven(name),
            Some(Refusal::Denied | Refusal::NotApproved) | None => true,
        };
        if was_found {
            self.prove(name);
        }
        was_found
    }
}
