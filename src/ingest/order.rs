//! The order that makes the first claim of a record the right one: by the age of its session, a
//! source before its fork, and a session that may be a half-made fork last.

use std::collections::HashMap;

use super::plan::{Session, Start};
use crate::model::{Millis, Name};

pub fn in_claim_order(mut sessions: Vec<Session>) -> Vec<Session> {
    sessions.sort_by_cached_key(|session| {
        let created = session.info.created;
        let is_new = session
            .wires
            .iter()
            .all(|(_, start)| matches!(start, Start::New));
        let folder_made = || {
            let made = session
                .dir
                .metadata()
                .and_then(|metadata| metadata.created());
            made.map_or(Millis::MAX, Millis::from)
        };
        (
            created.is_none(),
            created.is_none() && is_new,
            created.unwrap_or_else(folder_made),
        )
    });
    let numbered = sessions.iter().enumerate().rev();
    let positions: HashMap<Name, usize> = numbered
        .map(|(at, session)| (session.name.clone(), at))
        .collect();
    let mut waiting: Vec<_> = sessions.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    for first in 0..waiting.len() {
        let (forks_begin, mut next) = (ordered.len(), Some(first));
        while let Some(session) = next.and_then(|at| waiting[at].take()) {
            let source = session.info.forked_from.as_ref();
            next = source.and_then(|source| positions.get(source).copied());
            ordered.push(session);
        }
        ordered[forks_begin..].reverse();
    }
    ordered
}
