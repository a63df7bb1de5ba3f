//! Takes up a configuration that has changed under `run`. Nothing is sent while it settles.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use tokio::runtime::Handle;

use super::send::set_up;
use super::settled::{Change, Settled, Stamps};
use crate::config::Config;
use crate::export::{Permit, Reload, Reloaded, Setup, Stopper};
use crate::ingest::tail::Stamp;

pub struct Reloader {
    settled: Settled,
    /// Made from the configuration, for the next bridge.
    pub next: Option<Setup>,
    /// The files under which the present bridge may send.
    permitted: Arc<Mutex<Stamps>>,
    runtime: Handle,
    stopper: Stopper,
}

impl Reloader {
    pub fn new(config: &Config, runtime: Handle, stopper: Stopper) -> Result<Self> {
        let settled = Settled::new(config)?;
        Ok(Self {
            next: Some(set_up(settled.config(), &runtime)?),
            permitted: Arc::new(Mutex::new(settled.judged().clone())),
            settled,
            runtime,
            stopper,
        })
    }

    pub fn config(&self) -> &Config {
        self.settled.config()
    }
}

impl Reload for Reloader {
    fn permit(&self) -> Permit {
        let (files, permitted) = (self.config().files(), self.permitted.clone());
        Arc::new(move || {
            Stamp::of_files(&files) == *permitted.lock().unwrap_or_else(PoisonError::into_inner)
        })
    }

    fn reload(&mut self) -> Reloaded {
        let earlier = self.config().clone();
        let load = |config: &Config| {
            if config.state_dir()? != earlier.state_dir()? {
                tracing::warn!(
                    "state_dir changes only at the next start; move the state there first"
                );
            }
            set_up(config, &self.runtime)
        };
        let change = self.settled.wait(load, || self.stopper.is_asked());
        let judged = self.settled.judged().clone();
        if let Some(Change::New(setup)) = change {
            // The old bridge's exporters go on seeing a change.
            (self.next, self.permitted) = (Some(setup), Arc::new(Mutex::new(judged)));
            return Reloaded::New;
        }
        *(self.permitted.lock()).unwrap_or_else(PoisonError::into_inner) = judged;
        let problem = self.settled.problem().map(str::to_owned);
        problem.map_or(Reloaded::Same, Reloaded::Rejected)
    }
}
