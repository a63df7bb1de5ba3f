//! A model call.

use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoStaticStr};

use super::{Fingerprint, Interval, Name, Origin};

/// Token counts that do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_creation: u64,
}

impl Tokens {
    /// Input with the cache, as providers and the GenAI conventions count it.
    pub fn total_input(self) -> u64 {
        self.input
            .saturating_add(self.cache_read)
            .saturating_add(self.cache_creation)
    }

    /// The input that was not read from the cache.
    pub fn not_from_cache(self) -> u64 {
        self.input.saturating_add(self.cache_creation)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub model: Name,
    pub model_source: ModelSource,
    /// One of [`super::provider::ids`], if the alias led to a host that we know.
    pub provider: Option<Name>,
    pub alias: Name,
    pub scope: Name,
    pub tokens: Tokens,
    /// `estimated` or `partial`, where Kimi Code guessed the counts.
    pub usage_source: Option<Name>,
    pub effort: Option<Name>,
    /// From the first attempt to the end of the reply.
    pub span: Interval,
    /// Of the last attempt.
    pub duration_ms: Option<u64>,
    pub ttft_ms: Option<u64>,
    pub request_id: Option<Name>,
    pub response_id: Option<Name>,
    pub finish_reason: Option<Name>,
    pub step: Option<Fingerprint>,
}

pub fn query_source(origin: &Origin, scope: &str) -> &'static str {
    match scope {
        "turn" if origin.is_main() => "main",
        "turn" => "subagent",
        _ => "auxiliary",
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    EnumIter,
    IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum ModelSource {
    Wire,
    Earlier,
    Config,
    Alias,
    None,
}
