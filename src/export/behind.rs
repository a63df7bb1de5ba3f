//! How much is on disk that the journal lacks. It changes nothing, so it works beside a bridge.

use std::convert::Infallible;

use foldhash::HashSet;

use crate::ingest::{Cursor, Found, Planner, Reading, Start, read_all, scan};
use crate::kimi::wire::Depth;
use crate::store::{Fault, Store, StoreError};

/// The wires that a bridge would read, and that may have new events.
///
/// A changed stamp is not enough: a running bridge does not store its cursor after lines that give
/// no event. So a wire with a cursor is read from there.
pub fn wires_behind(store: &Store, reading: &Reading, is_running: bool) -> Result<u64, StoreError> {
    let found = scan(&reading.distinct_homes()).wires;
    let plan = store.read(|tx| {
        let known = tx.known_wires()?;
        let has_changed = |Found { path, stamp }: &Found| {
            let stored = known.get(&path.id()).and_then(|known| known.stamp);
            stamp.size > 0 && stored != Some(stamp.fingerprint())
        };
        let with_start = |Found { path, .. }: Found| {
            let start = match tx.cursor(path.id())? {
                None => Start::New,
                Some(bytes) => bytes
                    .and_then(|bytes| Cursor::from_bytes(&bytes))
                    .map_or(Start::Again, |cursor| Start::At(Box::new(cursor))),
            };
            Ok((path, start))
        };
        let changed = found.into_iter().filter(has_changed).map(with_start);
        let changed = changed.collect::<Result<_, Fault>>()?;
        Planner::new(reading).plan(changed, |session| tx.location(session))
    })?;
    let (mut behind, mut resumed) = (HashSet::default(), Vec::new());
    for job in plan.jobs {
        match job.start {
            Start::At(_) => resumed.push(job),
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
        if !chunk.events.is_empty() || !is_running && has_open_call {
            behind.insert(job.path.id());
        }
        Ok(())
    });
    Ok(behind.len() as u64)
}
