//! Calls that paid again for input that the agent's previous call had just sent.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::{OwnCall, Study};
use crate::model::Uid;
use crate::report::Totals;
use crate::viewer::transcript::{Changes, Comparison, Provenance, Rewrite, Section};

/// Providers cache in blocks, so even a hit leaves a little.
const FEWEST_TOKENS: u64 = 1024;
/// The shortest time that a provider keeps a prefix for.
const PAUSE_MS: u64 = 5 * 60_000;
/// So many calls without any cached input show that a provider reports no cache.
const CALLS_AS_EVIDENCE: usize = 4;
/// Each takes the reading of two captures. A call's own page always does that.
const MOST_EXPLAINED: usize = 32;

/// The best explanation first. Only what a rewrite kept can be missed, so a rewrite explains little.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// No call of the session to this model has any cached input.
    NoCache,
    ModelSwitch,
    Tools,
    SystemPrompt,
    /// An earlier message differs, with no rewrite in the wire. Only captures show that.
    Messages,
    Pause,
    Parameters,
    Clear,
    Compaction,
    MicroCompaction,
    Undo,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Miss {
    /// An estimate: the input that was sent again, less what was read from the cache.
    pub tokens: u64,
    pub extra: Totals,
    /// The one that it is counted under.
    pub cause: Cause,
    pub other_causes: Vec<Cause>,
    pub pause_ms: u64,
    /// Its causes are from the captures of both calls.
    pub is_from_captures: bool,
}

pub(super) fn find<'s>(study: &'s Study) -> HashMap<Uid, Miss> {
    let cached = study.calls().filter(|own| own.call.tokens.cache_read > 0);
    let caching_models: HashSet<_> = cached.map(|own| &own.call.model).collect();
    let mut calls_to = HashMap::<_, usize>::new();
    for own in study
        .calls()
        .filter(|own| own.call.tokens.total_input() >= FEWEST_TOKENS)
    {
        *calls_to.entry(&own.call.model).or_default() += 1;
    }
    let miss = |own: OwnCall<'s>| {
        // Kimi Code's own guess at the counts says nothing about the cache.
        let previous = (own.note.previous.as_ref()).filter(|_| own.call.usage_source.is_none())?;
        let tokens = previous
            .repeated_tokens
            .saturating_sub(own.call.tokens.cache_read);
        if tokens < FEWEST_TOKENS {
            return None;
        }
        let mut causes = signs(&previous.changes, previous.pause_ms);
        let is_evident = calls_to
            .get(&own.call.model)
            .is_some_and(|calls| *calls >= CALLS_AS_EVIDENCE);
        if (is_evident || causes.is_empty()) && !caching_models.contains(&own.call.model) {
            causes.push(Cause::NoCache);
        }
        let mut miss = Miss {
            tokens,
            extra: study.costs().of_miss(own.event, tokens),
            cause: Cause::Unknown,
            other_causes: Vec::new(),
            pause_ms: previous.pause_ms,
            is_from_captures: false,
        };
        miss.set_causes(causes);
        Some((own, miss))
    };
    let mut misses: Vec<_> = study.calls().filter_map(miss).collect();
    misses.sort_by_key(|(_, miss)| Reverse((miss.extra.cost_nanos, miss.tokens)));
    let captured = misses.iter_mut().filter(|(own, miss)| {
        miss.cause != Cause::NoCache && study.attempts.has_call(own.note.uid)
    });
    for (own, miss) in captured.take(MOST_EXPLAINED) {
        if let Ok(open) = study.open(own.note) {
            open.compared(|comparison| miss.explain(comparison));
        }
    }
    misses
        .into_iter()
        .map(|(own, miss)| (own.note.uid, miss))
        .collect()
}

fn signs(changes: &Changes, pause_ms: u64) -> Vec<Cause> {
    let signs = [
        (Cause::ModelSwitch, changes.model.is_some()),
        (Cause::Tools, changes.has_other_tools()),
        (Cause::SystemPrompt, changes.has_other_system_prompt()),
        (Cause::Pause, pause_ms >= PAUSE_MS),
        (Cause::Parameters, !changes.parameters.is_empty()),
    ];
    let seen = signs
        .into_iter()
        .filter_map(|(cause, is_seen)| is_seen.then_some(cause));
    seen.chain(changes.rewrites.iter().map(Cause::of)).collect()
}

impl Miss {
    /// Takes its causes from a comparison of captures.
    pub fn explain(&mut self, comparison: &Comparison<'_>) {
        if comparison.provenance != Provenance::Captured {
            return;
        }
        let mut causes = signs(&comparison.changes, self.pause_ms);
        causes.extend(Some(self.cause).filter(|cause| *cause == Cause::NoCache));
        causes.extend(
            match comparison.first_difference.as_ref().map(|it| it.section) {
                Some(Section::Tools) => Some(Cause::Tools),
                Some(Section::SystemPrompt) => Some(Cause::SystemPrompt),
                Some(Section::Messages) if comparison.changes.rewrites.is_empty() => {
                    Some(Cause::Messages)
                }
                _ => None,
            },
        );
        self.set_causes(causes);
        self.is_from_captures = true;
    }

    fn set_causes(&mut self, mut causes: Vec<Cause>) {
        causes.sort();
        causes.dedup();
        let mut causes = causes.into_iter();
        self.cause = causes.next().unwrap_or(Cause::Unknown);
        self.other_causes = causes.collect();
    }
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
