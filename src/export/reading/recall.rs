//! Lets `report` and `view` leave out what the export does, such as a session that was moved out
//! of an excluded folder. The state is only read, and they work without one.

use std::path::PathBuf;

use super::review::recall_targets;
use crate::ingest::Recall;
use crate::model::{Location, SessionKey};
use crate::policy::Exclusions;
use crate::store::Store;

#[derive(Debug)]
pub struct StateDir(pub PathBuf);

impl Recall for StateDir {
    fn recall(&self, exclusions: &mut Exclusions) -> Box<dyn Fn(SessionKey) -> Location> {
        let store = Store::inspect_if_current(&self.0).ok().flatten();
        let store = store.filter(|store| store.read(|tx| recall_targets(tx, exclusions)).is_ok());
        Box::new(move |session| {
            let stored = store
                .as_ref()
                .map(|store| store.read(|tx| tx.location(session)));
            stored.and_then(Result::ok).unwrap_or_default()
        })
    }
}
