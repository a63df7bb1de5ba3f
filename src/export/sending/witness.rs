//! A file outside the state that says when a queue's counters last rose. A state that knows less
//! than its witness has been restored from a backup, and must not count the time between again.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Machine, Route};
use crate::model::{EndpointId, Fingerprint, Installation, Millis, Signal};
use crate::platform;
use crate::store::{Fault, QueueId, Store, Tx};

pub struct Witness(PathBuf);

impl Witness {
    fn new(
        cache_dir: &Path,
        state_dir: &Path,
        installation: &Installation,
        endpoint: EndpointId,
    ) -> Self {
        let id =
            Fingerprint::of(installation.user_id).and(state_dir.as_os_str().as_encoded_bytes());
        Self(cache_dir.join(format!("counted-{:016x}", id.and_number(endpoint.0).0)))
    }

    fn read(&self) -> Option<Millis> {
        fs::read_to_string(&self.0)
            .ok()?
            .parse()
            .ok()
            .map(Millis::new)
    }

    /// Call it only once the state has `time` for good. The counters work without a witness.
    pub fn write(&self, time: Millis) {
        let dir = self.0.parent().map_or(Ok(()), platform::create_private_dir);
        if let Err(error) = dir.and_then(|()| fs::write(&self.0, time.get().to_string())) {
            tracing::debug!("cannot write {}: {error}", self.0.display());
        }
    }
}

/// The state's ids, and each route's witness. After a restore from a backup the counters start anew.
pub fn identify(
    tx: &Tx<'_>,
    store: &Store,
    machine: &Machine,
    routes: &[Route],
    queues: &[QueueId],
    now: Millis,
) -> Result<(Installation, Vec<Option<Witness>>), Fault> {
    if !store.is_owned() {
        return Ok((
            Installation::default(),
            routes.iter().map(|_| None).collect(),
        ));
    }
    let installation = tx.installation(machine.id, store.file_fingerprint(), false)?;
    let (mut witnesses, mut is_restored) = (Vec::new(), false);
    for (route, queue) in routes.iter().zip(queues) {
        let cache_dir = machine
            .cache_dir
            .as_ref()
            .filter(|_| route.signal == Signal::Metrics);
        let witness = cache_dir
            .map(|dir| Witness::new(dir, store.dir(), &installation, route.transport.id()));
        if let Some(time) = witness.as_ref().and_then(Witness::read)
            && time > tx.queue_state(*queue)?.witnessed
        {
            tracing::warn!(
                "{} has counts that this state does not know of, as after a restore; its counters start anew",
                route.transport
            );
            tx.drop_all_series(*queue)?;
            tx.update_queue(*queue, |state| {
                (state.witnessed, state.counted_before) = (time, time.min(now))
            })?;
            is_restored = true;
        }
        witnesses.push(witness);
    }
    Ok((
        tx.installation(machine.id, store.file_fingerprint(), is_restored)?,
        witnesses,
    ))
}
