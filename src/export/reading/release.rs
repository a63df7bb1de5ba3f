//! When a held event has waited long enough.

use std::time::Duration;

use foldhash::HashSet;

use crate::model::{HomeId, Identity, Millis};
use crate::policy::Exclusions;
use crate::store::{Fault, Hold, Tx};

/// A home that is away may have the rest of the event. But it may also be gone for good.
const WAIT_FOR_A_HOME: Duration = Duration::from_hours(12);

/// The wires that a pass can read, and so find the rest of an event in.
#[derive(Clone, Copy)]
pub struct Readable<'a> {
    pub homes: &'a HashSet<HomeId>,
    pub exclusions: &'a Exclusions,
}

/// Each hold with the time of its release. That of an excluded session has none: its wire is not
/// read, and nothing of it could be sent.
pub fn release_times(
    tx: &Tx<'_>,
    readable: Readable<'_>,
) -> Result<Vec<(Identity, Millis)>, Fault> {
    let mut times = Vec::new();
    for (
        Hold {
            identity,
            agent,
            due,
        },
        home,
    ) in tx.dues()?
    {
        if !readable.exclusions.is_empty()
            && let Some(source) = tx.source(agent)?
            && !readable.exclusions.allow(&source.location)
        {
            continue;
        }
        let is_away = home.is_some_and(|home| !readable.homes.contains(&home));
        times.push((identity, if is_away { due + WAIT_FOR_A_HOME } else { due }));
    }
    Ok(times)
}

pub fn next_release(tx: &Tx<'_>, readable: Readable<'_>) -> Result<Option<Millis>, Fault> {
    Ok(release_times(tx, readable)?
        .into_iter()
        .map(|(_, time)| time)
        .min())
}
