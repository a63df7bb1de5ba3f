//! Rebuilds what a call sent and what it got back. This and `view` are the only code that keeps
//! content, and `tests/layers.rs` keeps anything that exports from importing either.
//!
//! Kimi Code stores no request body, so unless `tap` captured one, each part says how far it can be trusted.

mod captured;
mod changes;
mod comparison;
mod contents;
mod excerpt;
mod exchange;
mod history;
mod message;
mod note_writer;
mod notes;
mod presence;
mod replay;
mod session;
mod size;
mod source;
mod title;
mod trail;

use serde::Serialize;

pub use self::captured::{Captured, Difference, Section};
pub use self::changes::{Changes, DiffLine, MessageChanges, Unknown, diff};
pub use self::comparison::Comparison;
pub use self::contents::Contents;
pub use self::exchange::{Exchange, Tool};
pub use self::history::Rewrite;
pub use self::message::{Block, Message, REMINDER};
pub use self::notes::{CallNote, Notes, PreviousStep, Purpose, ToolNote};
pub use self::presence::is_abandoned;
pub use self::session::{Session, TranscriptError, session_of};
pub use self::size::{Share, estimated_tokens};
pub use self::title::title;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Provenance {
    /// The bytes that were sent or received.
    Captured,
    /// The wire holds it, for this call.
    Recorded,
    /// Worked out by Kimi Code's rules, as far as we know them.
    Reconstructed,
    Unavailable,
}

#[derive(Clone, Debug, Serialize)]
pub struct Part<T> {
    pub provenance: Provenance,
    /// Why it is not recorded, or not whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'static str>,
    pub value: Option<T>,
}

impl<T> Part<T> {
    fn captured(value: T) -> Self {
        Self {
            provenance: Provenance::Captured,
            ..Self::recorded(value)
        }
    }

    fn recorded(value: T) -> Self {
        Self {
            provenance: Provenance::Recorded,
            note: None,
            value: Some(value),
        }
    }

    fn reconstructed(value: T, note: &'static str) -> Self {
        Self {
            provenance: Provenance::Reconstructed,
            note: Some(note),
            value: Some(value),
        }
    }

    fn unavailable(note: &'static str) -> Self {
        Self {
            provenance: Provenance::Unavailable,
            note: Some(note),
            value: None,
        }
    }
}
