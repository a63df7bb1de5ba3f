//! When a held event has waited long enough.

use std::time::Duration;

use foldhash::HashSet;

use crate::model::{HomeId, Identity, Millis};
use crate::store::{Fault, Tx};

/// A home that is away may have the rest of the event. But it may also be gone for good.
const WAIT_FOR_A_HOME: Duration = Duration::from_hours(12);

/// Each hold with the time of its release, if only the homes `present` can be read.
pub fn release_times(
    tx: &Tx<'_>,
    present: &HashSet<HomeId>,
) -> Result<Vec<(Identity, Millis)>, Fault> {
    let time = |(identity, due, home): (Identity, Millis, Option<HomeId>)| match home {
        Some(home) if !present.contains(&home) => (identity, due + WAIT_FOR_A_HOME),
        _ => (identity, due),
    };
    Ok(tx.dues()?.into_iter().map(time).collect())
}

pub fn next_release(tx: &Tx<'_>, present: &HashSet<HomeId>) -> Result<Option<Millis>, Fault> {
    Ok(release_times(tx, present)?
        .into_iter()
        .map(|(_, time)| time)
        .min())
}
