//! A file outside the state that says when a queue's counters last rose. A state that knows less
//! than its witness has been restored from a backup, and must not count the time between again.

use std::fs;
use std::path::{Path, PathBuf};

use crate::model::{EndpointId, Fingerprint, Installation, Millis};
use crate::platform;

pub struct Witness(PathBuf);

impl Witness {
    pub fn new(
        cache_dir: &Path,
        state_dir: &Path,
        installation: &Installation,
        endpoint: EndpointId,
    ) -> Self {
        let id =
            Fingerprint::of(installation.user_id).and(state_dir.as_os_str().as_encoded_bytes());
        Self(cache_dir.join(format!("counted-{:016x}", id.and_number(endpoint.0).0)))
    }

    pub fn read(&self) -> Option<Millis> {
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
