//! What is known of one request to a model, apart from its bodies.

use serde::{Deserialize, Serialize};

use super::Protocol;
use crate::model::{Fingerprint, Millis, Name, Tokens};

/// Never used twice in one file of captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId(pub u64);

/// It is stored as JSON, so a field keeps its name, and a new one is an `Option`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub started: Millis,
    /// Until the last thing that was seen of it.
    pub duration_ms: u64,
    /// Until the first byte of the response's body.
    pub first_byte_ms: Option<u64>,
    pub protocol: Protocol,
    /// With no user part and no query.
    pub url: String,
    /// `None` if no response came.
    pub status: Option<u16>,
    pub outcome: Outcome,
    pub session: Option<Name>,
    /// False if the request names no session, as a title's does not. `session` is then that of the
    /// nearest request by the same process.
    pub names_session: bool,
    /// An automatic review of a tool call.
    pub is_review: bool,
    /// As requested.
    pub model: Option<Name>,
    /// The wire's `step.end` has it as `messageId`.
    pub response_id: Option<Name>,
    /// From a header of the response. The wire's `step.end` has it as `requestId`.
    pub request_id: Option<Name>,
    /// As the response gave them.
    pub tokens: Option<Tokens>,
    /// The response's `content-encoding`, which has been undone.
    pub encoding: Option<Name>,
    /// 0 if the attempt failed before anything was sent.
    pub request_bytes: u64,
    /// Of its body, which a retry repeats.
    pub request_hash: Fingerprint,
    pub response_bytes: u64,
    /// A body held a credential, and has `(hidden)` in its place.
    pub is_redacted: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The whole response came, whatever its status.
    Complete,
    /// Kimi Code gave it up: the user cancelled, or its own time limit ran out.
    Cancelled,
    /// The connection failed, or the provider ended a stream with an error.
    Failed(String),
    /// It is still running, or a process ended before it did.
    #[default]
    Unfinished,
}

impl Attempt {
    pub fn is_success(&self) -> bool {
        self.outcome == Outcome::Complete && matches!(self.status, Some(200..300))
    }

    /// A stream that stopped early has the counts of its start, such as one token of output.
    pub fn has_partial_usage(&self) -> bool {
        self.tokens.is_some() && self.outcome != Outcome::Complete
    }

    pub fn ended(&self) -> Millis {
        Millis::new(self.started.get().saturating_add(self.duration_ms))
    }
}
