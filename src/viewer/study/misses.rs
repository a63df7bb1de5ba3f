//! Calls that paid again for input that the agent's previous call had just sent.

use std::collections::{HashMap, HashSet};

use super::{OwnCall, Study};
use crate::model::Uid;
use crate::report::Totals;
use crate::viewer::transcript::Rewrite;

/// Providers cache in blocks, so even a hit leaves a little.
const FEWEST_TOKENS: u64 = 1024;
/// The shortest time that a provider keeps a prefix for.
const PAUSE_MS: u64 = 5 * 60_000;
/// So many calls without any cached input show that a provider reports no cache.
const CALLS_AS_EVIDENCE: usize = 4;

/// The best explanation first. Only what a rewrite kept can be missed, so a rewrite explains little.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// No call of the session to this model has any cached input.
    NoCache,
    ModelSwitch,
    Tools,
    SystemPrompt,
    Pause,
    Parameters,
    Clear,
    Compaction,
    MicroCompaction,
    Undo,
    Unknown,
}

#[derive(Debug)]
pub struct Miss {
    /// An estimate: the input that was sent again, less what was read from the cache.
    pub tokens: u64,
    pub extra: Totals,
    /// The one that it is counted under.
    pub cause: Cause,
    pub other_causes: Vec<Cause>,
    pub pause_ms: u64,
}

pub(super) fn find(study: &Study) -> HashMap<Uid, Miss> {
    let cached = study.calls().filter(|own| own.call.tokens.cache_read > 0);
    let caching_models: HashSet<_> = cached.map(|own| &own.call.model).collect();
    let mut calls_to = HashMap::<_, usize>::new();
    for own in study
        .calls()
        .filter(|own| own.call.tokens.total_input() >= FEWEST_TOKENS)
    {
        *calls_to.entry(&own.call.model).or_default() += 1;
    }
    let miss = |own: OwnCall<'_>| {
        // Kimi Code's own guess at the counts says nothing about the cache.
        let previous = (own.note.previous.as_ref()).filter(|_| own.call.usage_source.is_none())?;
        let tokens = previous
            .repeated_tokens
            .saturating_sub(own.call.tokens.cache_read);
        if tokens < FEWEST_TOKENS {
            return None;
        }
        let changes = &previous.changes;
        let signs = [
            (Cause::ModelSwitch, changes.model.is_some()),
            (Cause::Tools, changes.has_other_tools()),
            (Cause::SystemPrompt, changes.has_other_system_prompt()),
            (Cause::Pause, previous.pause_ms >= PAUSE_MS),
            (Cause::Parameters, !changes.parameters.is_empty()),
        ];
        let seen = signs
            .into_iter()
            .filter_map(|(cause, is_seen)| is_seen.then_some(cause));
        let mut causes: Vec<_> = seen.chain(changes.rewrites.iter().map(Cause::of)).collect();
        let is_evident = calls_to
            .get(&own.call.model)
            .is_some_and(|calls| *calls >= CALLS_AS_EVIDENCE);
        if (is_evident || causes.is_empty()) && !caching_models.contains(&own.call.model) {
            causes.push(Cause::NoCache);
        }
        causes.sort();
        causes.dedup();
        let mut causes = causes.into_iter();
        let miss = Miss {
            tokens,
            extra: study.costs().of_miss(own.event, tokens),
            cause: causes.next().unwrap_or(Cause::Unknown),
            other_causes: causes.collect(),
            pause_ms: previous.pause_ms,
        };
        Some((own.note.uid, miss))
    };
    study.calls().filter_map(miss).collect()
}

impl Cause {
    fn of(rewrite: &Rewrite) -> Self {
        match rewrite {
            Rewrite::Undo { .. } => Self::Undo,
            Rewrite::Clear => Self::Clear,
            Rewrite::Compaction { .. } => Self::Compaction,
            Rewrite::MicroCompaction { .. } => Self::MicroCompaction,
        }
    }
}
