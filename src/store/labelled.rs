//! The envelopes and projects that seals and series name, each read once.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Fault, Tx};
use crate::model::{Envelope, EnvelopeId, Project, ProjectId, Seal};

pub struct Labelled<'t, 'c> {
    tx: &'t Tx<'c>,
    envelopes: HashMap<EnvelopeId, Option<Arc<Envelope>>>,
    projects: HashMap<ProjectId, Option<Arc<Project>>>,
}

impl<'t, 'c> Labelled<'t, 'c> {
    pub fn new(tx: &'t Tx<'c>) -> Self {
        Self {
            tx,
            envelopes: HashMap::default(),
            projects: HashMap::default(),
        }
    }

    pub fn envelope(&mut self, id: Option<EnvelopeId>) -> Result<Option<Arc<Envelope>>, Fault> {
        cached(&mut self.envelopes, id, |id| self.tx.envelope(id))
    }

    /// `None` also for one that has been erased.
    pub fn project(&mut self, id: Option<ProjectId>) -> Result<Option<Arc<Project>>, Fault> {
        cached(&mut self.projects, id, |id| self.tx.project(id))
    }

    /// Whether all that `seal` names is still stored.
    pub fn is_whole(&mut self, seal: &Seal) -> Result<bool, Fault> {
        Ok(self.envelope(seal.envelope)?.is_some()
            && self.project(seal.project)?.is_some() == seal.project.is_some())
    }
}

fn cached<K: Copy + Eq + std::hash::Hash, V>(
    cache: &mut HashMap<K, Option<Arc<V>>>,
    id: Option<K>,
    read: impl FnOnce(K) -> Result<Option<V>, Fault>,
) -> Result<Option<Arc<V>>, Fault> {
    let Some(id) = id else { return Ok(None) };
    if let Some(known) = cache.get(&id) {
        return Ok(known.clone());
    }
    Ok(cache.entry(id).or_insert(read(id)?.map(Arc::new)).clone())
}
