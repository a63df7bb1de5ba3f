//! A request beside the agent's previous one: by their captures if both have one, or else by the wire.

use super::{
    Captured, Changes, Contents, Difference, Exchange, MessageChanges, PreviousStep, Provenance,
};

pub struct Comparison<'c> {
    pub provenance: Provenance,
    pub before: &'c dyn Contents,
    pub after: &'c dyn Contents,
    pub changes: Changes,
    pub messages: MessageChanges,
    /// Both are captures of one protocol. No others have a `first_difference`.
    pub is_exact: bool,
    pub first_difference: Option<Difference>,
    /// Nothing that a cache depends on has changed.
    pub only_appends: bool,
}

impl<'c> Comparison<'c> {
    pub fn rebuilt(previous: &PreviousStep, after: &'c Exchange) -> Option<Self> {
        let before = after.previous.as_deref()?;
        let messages = MessageChanges::between(before, after);
        Some(Self {
            provenance: Provenance::Reconstructed,
            before,
            after,
            only_appends: messages.only_appends && previous.changes.keeps_the_start(),
            changes: previous.changes.clone(),
            messages,
            is_exact: false,
            first_difference: None,
        })
    }

    pub fn captured(previous: &PreviousStep, before: &'c Captured, after: &'c Captured) -> Self {
        let changes = previous.changes.corrected(before, after);
        let is_comparable = before.capture.attempt.protocol == after.capture.attempt.protocol;
        let first_difference = is_comparable.then(|| Difference::between(before, after));
        Self {
            provenance: Provenance::Captured,
            before,
            after,
            only_appends: matches!(first_difference, Some(None))
                && changes.model.is_none()
                && changes.parameters.is_empty(),
            changes,
            messages: MessageChanges::between_captures(before, after),
            is_exact: is_comparable,
            first_difference: first_difference.flatten(),
        }
    }
}
