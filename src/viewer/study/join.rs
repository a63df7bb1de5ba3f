//! Which captured attempt is which call. A wrong answer is worse than none, so an attempt and a
//! call are joined only if nothing speaks against it, and neither has another possible partner.
//!
//! Both have their times from the clock of Kimi Code's process.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use crate::model::{Call, Fingerprint, Millis, ModelSource, Name, Tokens, Uid, shape};
use crate::tap::{Attempt, Protocol};

/// Kimi Code writes a call's usage as soon as it has read the response.
pub(super) const WRITTEN_WITHIN: Duration = Duration::from_secs(10);

/// A call of the wires.
pub(super) struct Recorded<'c> {
    pub uid: Uid,
    pub call: &'c Call,
    pub is_review: bool,
    /// The attempt that was answered began from `earliest` to `latest`.
    pub earliest: Millis,
    pub latest: Millis,
    /// No attempt at it is older.
    pub first_tried: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The attempt whose usage the call has.
    Answered(Uid),
    /// An earlier attempt with the same request.
    Repeated(Uid),
    /// It could be one of the calls that have no capture.
    Uncertain,
    Unrecorded,
}

/// The role of each of `attempts`, which are sorted by their start. With each comes whether it is
/// surely of the session that made the calls.
pub(super) fn roles(calls: &[Recorded<'_>], attempts: &[(&Attempt, bool)]) -> Vec<Role> {
    let mut pairs = possible_pairs(calls, attempts);
    let mut roles = vec![Role::Unrecorded; attempts.len()];
    let mut answers = HashMap::new();
    for needs_id in [true, false] {
        let eligible: Vec<_> = (pairs.iter().filter(|it| it.has_same_id || !needs_id)).collect();
        let of_call = counts(eligible.iter().map(|pair| pair.call));
        let of_attempt = counts(eligible.iter().map(|pair| pair.attempt));
        for pair in eligible {
            if pair.is_enough && of_call[&pair.call] == 1 && of_attempt[&pair.attempt] == 1 {
                roles[pair.attempt] = Role::Answered(calls[pair.call].uid);
                answers.insert(pair.call, attempts[pair.attempt].0);
            }
        }
        pairs.retain(|it| !answers.contains_key(&it.call) && roles[it.attempt] == Role::Unrecorded);
    }
    for pair in pairs {
        roles[pair.attempt] = Role::Uncertain;
    }

    let mut by_request = HashMap::<Fingerprint, Vec<_>>::new();
    for (call, answer) in answers {
        let alike = by_request.entry(answer.request_hash).or_default();
        alike.push((&calls[call], answer.started));
    }
    for (role, (attempt, _)) in roles.iter_mut().zip(attempts) {
        let alike = by_request.get(&attempt.request_hash).into_iter().flatten();
        let mut later = alike.filter(|(call, answered)| {
            call.first_tried <= attempt.started && attempt.started < *answered
        });
        if let (Role::Unrecorded, Some((call, _)), None) = (*role, later.next(), later.next()) {
            *role = Role::Repeated(call.uid);
        }
    }
    roles
}

struct Pair {
    call: usize,
    attempt: usize,
    /// One that no other call has.
    has_same_id: bool,
    /// To join them, if they have no rival.
    is_enough: bool,
}

fn possible_pairs(calls: &[Recorded<'_>], attempts: &[(&Attempt, bool)]) -> Vec<Pair> {
    // What a provider gives to several calls proves nothing.
    let with_response_id = counts(calls.iter().map(|it| &it.call.response_id));
    let with_request_id = counts(calls.iter().map(|it| &it.call.request_id));
    let with_counts = counts(calls.iter().map(|it| billed(it.call)));
    let mut pairs = Vec::new();
    for (at, recorded) in calls.iter().enumerate() {
        let call = recorded.call;
        let first = attempts.partition_point(|(it, _)| it.started < recorded.earliest);
        let answered_in_time = (first..)
            .zip(&attempts[first..])
            .take_while(|(_, (it, _))| it.started <= recorded.latest)
            .filter(|(_, (it, _))| matches!(it.status, Some(200..300)));
        for (index, (attempt, is_of_session)) in answered_in_time {
            let same_response = same_id(call.response_id.as_ref(), attempt.response_id.as_ref());
            let same_request = same_id(call.request_id.as_ref(), attempt.request_id.as_ref());
            let same_counts = same_counts(call, attempt);
            let has_same_id = same_response == Some(true)
                && with_response_id[&call.response_id] == 1
                || same_request == Some(true) && with_request_id[&call.request_id] == 1;
            let is_plausible = ![same_response, same_request].contains(&Some(false))
                && same_counts.unwrap_or(attempt.is_success())
                && fits(recorded, attempt);
            let has_own_counts = same_counts.is_some() && with_counts[&billed(call)] == 1;
            if is_plausible || has_same_id && same_response != Some(false) {
                pairs.push(Pair {
                    call: at,
                    attempt: index,
                    has_same_id,
                    is_enough: *is_of_session || has_same_id || has_own_counts,
                });
            }
        }
    }
    pairs
}

fn fits(recorded: &Recorded<'_>, attempt: &Attempt) -> bool {
    let call = recorded.call;
    let model = (attempt.model.as_ref()).filter(|_| call.model_source == ModelSource::Wire);
    // Only its session's name in a request tells a review from another call.
    let is_same_kind = !attempt.names_session || attempt.is_review == recorded.is_review;
    attempt.protocol != Protocol::Title
        && is_same_kind
        && model.is_none_or(|model| *model == call.model)
        && attempt.ended() + WRITTEN_WITHIN >= call.span.end
}

/// `None` unless both have one.
fn same_id(recorded: Option<&Name>, captured: Option<&Name>) -> Option<bool> {
    let [recorded, captured] = [recorded, captured].map(|id| id.filter(|id| !id.is_empty()));
    Some(*recorded? == shape::id(captured?))
}

/// `None` if they cannot be compared.
fn same_counts(call: &Call, attempt: &Attempt) -> Option<bool> {
    match (billed(call), attempt.tokens.and_then(sums)) {
        (None, None) => None,
        (None, Some(_)) if call.usage_source.as_deref() == Some("partial") => None,
        (recorded, captured) => Some(recorded == captured),
    }
}

/// Unless Kimi Code guessed them.
fn billed(call: &Call) -> Option<(u64, u64)> {
    sums(call.tokens).filter(|_| call.usage_source.is_none())
}

/// Releases differ in how they split the input.
fn sums(tokens: Tokens) -> Option<(u64, u64)> {
    Some((tokens.total_input(), tokens.output)).filter(|sums| *sums != (0, 0))
}

fn counts<K: Eq + Hash>(keys: impl Iterator<Item = K>) -> HashMap<K, usize> {
    let mut counts = HashMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}
