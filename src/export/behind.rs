//! How much is on disk that the journal lacks. It changes nothing, so it works beside a bridge.

use std::convert::Infallible;

use foldhash::HashSet;

use super::reading::stored_start;
use crate::ingest::tail::Stamp;
use crate::ingest::{Found, Planner, Reading, Start, read_all, scan};
use crate::kimi::layout::WirePath;
use crate::kimi::wire::Depth;
use crate::model::Detail;
use crate::store::{Fault, Store, StoreError};

/// A new wire up to this size may have only the lines that open a session.
const SHORT_BYTES: u64 = 256 << 10;

/// The wires that a bridge would read, and that may have new events.
///
/// A changed stamp is not enough: a running bridge does not store its cursor after lines that give
/// no event. So a wire with a cursor is read from there, and a short new one from its start.
pub fn wires_behind(store: &Store, reading: &Reading, is_running: bool) -> Result<u64, StoreError> {
    among(
        scan(&reading.distinct_homes()).wires,
        store,
        reading,
        is_running,
    )
}

/// Whether an endpoint is failing to take what waits for it, or no bridge is there to read `wires`.
pub fn is_behind(
    store: &Store,
    reading: &Reading,
    wires: &[WirePath],
    is_running: bool,
) -> Result<bool, StoreError> {
    let is_stuck = store.read(|tx| {
        for (queue, _, signal) in tx.queues()? {
            let state = tx.queue_state(queue)?;
            let is_failing = state.last_error.map(|(time, _)| time) > state.last_success;
            if state.is_on && is_failing && tx.count_queued(queue, signal)? > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    })?;
    // A running bridge is a moment behind after each call, which is not worth a mark.
    if is_stuck || is_running {
        return Ok(is_stuck);
    }
    let stamped = |path: &WirePath| {
        let stamp = Stamp::of_file(path.file()).ok()?;
        Some(Found {
            path: path.clone(),
            stamp,
        })
    };
    Ok(among(
        wires.iter().filter_map(stamped).collect(),
        store,
        reading,
        false,
    )? > 0)
}

fn is_short(wire: &WirePath) -> bool {
    Stamp::of_file(wire.file()).is_ok_and(|stamp| stamp.size <= SHORT_BYTES)
}

fn among(
    found: Vec<Found>,
    store: &Store,
    reading: &Reading,
    is_running: bool,
) -> Result<u64, StoreError> {
    let plan = store.read(|tx| {
        let known = tx.known_wires()?;
        let has_changed = |Found { path, stamp }: &Found| {
            let stored = known.get(&path.id()).and_then(|known| known.stamp);
            stamp.size > 0 && stored != Some(stamp.fingerprint())
        };
        let with_start =
            |Found { path, .. }: Found| stored_start(tx, path.id()).map(|start| (path, start));
        let changed = found.into_iter().filter(has_changed).map(with_start);
        let changed = changed.collect::<Result<_, Fault>>()?;
        Planner::new(reading).plan(changed, |session| tx.location(session))
    })?;
    let (mut behind, mut resumed) = (HashSet::default(), Vec::new());
    for job in plan.jobs {
        match job.start {
            Start::At(_) => resumed.push(job),
            Start::New if is_short(&job.path) => resumed.push(job),
            // Its cursor may be one that the bridge keeps in memory only.
            Start::Again if is_running => {}
            Start::New | Start::Again => _ = behind.insert(job.path.id()),
        }
    }
    let Ok(_) = read_all::<Infallible>(&resumed, Depth::Events, |job, chunk| {
        let has_open_call = chunk
            .pending
            .iter()
            .any(|pending| pending.event.call().is_some());
        // The start of a session is no usage.
        let has_usage = chunk
            .events
            .iter()
            .any(|event| !matches!(event.detail, Detail::Session(_)));
        if has_usage || !is_running && has_open_call {
            behind.insert(job.path.id());
        }
        Ok(())
    });
    Ok(behind.len() as u64)
}
