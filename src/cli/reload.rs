//! Takes up a configuration that has changed under `run`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::runtime::Handle;

use super::send::set_up;
use crate::config::Config;
use crate::export::{Destination, Permit, Reload, Setup, Stopper};
use crate::ingest::tail::Stamp;
use crate::model::{EndpointId, Signal};

/// How long a file must be left alone before it is taken for whole.
const SETTLING: Duration = Duration::from_millis(200);
/// Half a file can be valid, and lack just the lines that keep something on this machine.
const SETTLING_WHEN_LOOSER: Duration = Duration::from_secs(3);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

type Stamps = Vec<Option<Stamp>>;

pub struct Reloader {
    pub config: Config,
    /// Made from `config`, for the next bridge.
    pub next: Option<Setup>,
    reach: Reach,
    files: Vec<PathBuf>,
    /// Of the files as they were when last judged.
    judged: Arc<Mutex<Stamps>>,
    runtime: Handle,
    stopper: Stopper,
}

impl Reloader {
    pub fn new(config: &Config, runtime: Handle, stopper: Stopper) -> Result<Self> {
        let files = config.files();
        let judged = Arc::new(Mutex::new(Stamp::of_files(&files)));
        // Read again, since only now would a change show.
        let config = config.reload()?;
        let setup = set_up(&config, &runtime)?;
        Ok(Self {
            reach: Reach::of(&setup),
            next: Some(setup),
            config,
            files,
            judged,
            runtime,
            stopper,
        })
    }

    fn load(&self) -> Result<(Config, Setup)> {
        let config = self.config.reload()?;
        config.state_dir()?;
        set_up(&config, &self.runtime).map(|setup| (config, setup))
    }

    /// False if the files changed meanwhile.
    fn stay_unchanged(&self, stamps: &Stamps, time: Duration) -> bool {
        let began = Instant::now();
        while Stamp::of_files(&self.files) == *stamps && !self.stopper.is_asked() {
            if began.elapsed() >= time {
                return true;
            }
            thread::sleep(LOOK_AGAIN);
        }
        false
    }
}

impl Reload for Reloader {
    fn permit(&self) -> Permit {
        let (files, judged) = (self.files.clone(), self.judged.clone());
        Arc::new(move || {
            Stamp::of_files(&files) == *judged.lock().unwrap_or_else(PoisonError::into_inner)
        })
    }

    fn reload(&mut self) -> Result<(), String> {
        while !self.stopper.is_asked() {
            let stamps = Stamp::of_files(&self.files);
            if !self.stay_unchanged(&stamps, SETTLING) {
                continue;
            }
            let loaded = self.load();
            let is_tighter = loaded
                .as_ref()
                .is_ok_and(|(_, setup)| Reach::of(setup).is_within(&self.reach));
            // An invalid file, too, may be on its way to a new exclusion.
            if !self.stay_unchanged(
                &stamps,
                if is_tighter {
                    Duration::ZERO
                } else {
                    SETTLING_WHEN_LOOSER
                },
            ) {
                continue;
            }
            return match loaded {
                Ok((config, setup)) => {
                    self.reach = Reach::of(&setup);
                    (self.config, self.next) = (config, Some(setup));
                    // The old bridge's exporters go on seeing a change.
                    self.judged = Arc::new(Mutex::new(stamps));
                    Ok(())
                }
                Err(error) => {
                    *self.judged.lock().unwrap_or_else(PoisonError::into_inner) = stamps;
                    Err(format!("{error:#}"))
                }
            };
        }
        Ok(())
    }
}

/// What some settings let leave, and where to.
struct Reach {
    homes: Vec<PathBuf>,
    exclude: Vec<String>,
    routes: Vec<(EndpointId, Signal, Destination)>,
}

impl Reach {
    fn of(setup: &Setup) -> Self {
        let routes = setup.routes.iter().map(|route| {
            (
                route.transport.id(),
                route.signal,
                route.destination.clone(),
            )
        });
        Self {
            homes: setup.reading.homes.clone(),
            exclude: setup.reading.exclude.clone(),
            routes: routes.collect(),
        }
    }

    fn is_within(&self, old: &Self) -> bool {
        let is_covered = |(endpoint, signal, new): &(EndpointId, Signal, Destination)| {
            let mut same = old
                .routes
                .iter()
                .filter(|old| (old.0, old.1) == (*endpoint, *signal));
            same.any(|(.., old)| {
                new.selection.since >= old.selection.since
                    && new.selection.events.is_subset(&old.selection.events)
                    && new.labels.projects <= old.labels.projects
                    && new.session_ids_in_metrics <= old.session_ids_in_metrics
            })
        };
        self.homes.iter().all(|home| old.homes.contains(home))
            && old.exclude.iter().all(|path| self.exclude.contains(path))
            && self.routes.iter().all(is_covered)
    }
}
