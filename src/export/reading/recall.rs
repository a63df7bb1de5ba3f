//! Lets `report`, `view` and `--stdout` leave out what the export does, such as a session that was moved out
//! of an excluded folder. The state is only read, and they work without one.

use std::path::PathBuf;

use super::review::recall_targets;
use crate::ingest::{Recall, Recalled};
use crate::policy::Exclusions;
use crate::store::{Fault, Store, StoreError};

#[derive(Debug)]
pub struct StateDir(pub PathBuf);

impl Recall for StateDir {
    fn recall(&self, exclusions: &mut Exclusions) -> Recalled {
        let store = self.open(exclusions).unwrap_or_else(|error| {
            if !matches!(error.fault, Fault::Missing) {
                tracing::warn!(
                    "a session that was moved out of an excluded folder may show: {error}"
                );
            }
            None
        });
        Box::new(move |session| {
            let stored = store
                .as_ref()
                .map(|store| store.read(|tx| tx.location(session)));
            stored.and_then(Result::ok).unwrap_or_default()
        })
    }
}

impl StateDir {
    fn open(&self, exclusions: &mut Exclusions) -> Result<Option<Store>, StoreError> {
        let store = Store::inspect_if_current(&self.0)?;
        if let Some(store) = &store {
            store.read(|tx| recall_targets(tx, exclusions))?;
        }
        Ok(store)
    }
}
