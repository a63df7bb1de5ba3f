//! Takes up a configuration that has changed under `run`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::Result;
use tokio::runtime::Handle;

use super::send::set_up;
use crate::config::Config;
use crate::export::{Permit, Reload, Reloaded, Setup, Stopper};
use crate::ingest::tail::Stamp;

/// How long a file must be left alone before it is taken for whole. Half a file can be valid, and
/// lack just the line that keeps something on this machine. Nothing is sent meanwhile.
const SETTLING: Duration = Duration::from_secs(3);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

type Stamps = Vec<Option<Stamp>>;
type Contents = Vec<Option<Vec<u8>>>;

pub struct Reloader {
    config: Config,
    /// Made from `config`, for the next bridge.
    pub next: Option<Setup>,
    files: Vec<PathBuf>,
    in_force: Contents,
    /// Of the files as they were when last judged.
    judged: Arc<Mutex<Stamps>>,
    runtime: Handle,
    stopper: Stopper,
}

impl Reloader {
    pub fn new(config: &Config, runtime: Handle, stopper: Stopper) -> Result<Self> {
        let files = config.files();
        let stamps = Stamp::of_files(&files);
        let in_force = contents(&files, &stamps);
        // Read again, since only now would a change show.
        let config = config.reload()?;
        Ok(Self {
            next: Some(set_up(&config, &runtime)?),
            judged: Arc::new(Mutex::new(stamps)),
            config,
            files,
            in_force,
            runtime,
            stopper,
        })
    }

    fn load(&self) -> Result<(Config, Setup)> {
        let config = self.config.reload()?;
        if config.state_dir()? != self.config.state_dir()? {
            tracing::warn!("state_dir changes only at the next start; move the state there first");
        }
        set_up(&config, &self.runtime).map(|setup| (config, setup))
    }

    /// False if the files changed meanwhile.
    fn settle(&self, stamps: &Stamps) -> bool {
        let began = Instant::now();
        while Stamp::of_files(&self.files) == *stamps && !self.stopper.is_asked() {
            if began.elapsed() >= SETTLING {
                return true;
            }
            thread::sleep(LOOK_AGAIN);
        }
        false
    }

    fn accept(&self, stamps: Stamps) {
        *self.judged.lock().unwrap_or_else(PoisonError::into_inner) = stamps;
    }
}

impl Reload for Reloader {
    fn permit(&self) -> Permit {
        let (files, judged) = (self.files.clone(), self.judged.clone());
        Arc::new(move || {
            Stamp::of_files(&files) == *judged.lock().unwrap_or_else(PoisonError::into_inner)
        })
    }

    fn reload(&mut self) -> Reloaded {
        while !self.stopper.is_asked() {
            let stamps = Stamp::of_files(&self.files);
            let contents = contents(&self.files, &stamps);
            if contents == self.in_force {
                self.accept(stamps);
                break;
            }
            let Some(loaded) = self.settle(&stamps).then(|| self.load()) else {
                continue;
            };
            match loaded {
                _ if Stamp::of_files(&self.files) != stamps => {}
                Ok((config, setup)) => {
                    (self.config, self.next, self.in_force) = (config, Some(setup), contents);
                    // The old bridge's exporters go on seeing a change.
                    self.judged = Arc::new(Mutex::new(stamps));
                    return Reloaded::New;
                }
                Err(error) => {
                    self.accept(stamps);
                    return Reloaded::Rejected(format!("{error:#}"));
                }
            }
        }
        Reloaded::Same
    }
}

/// Only a regular file has a stamp, and opening a pipe would block.
fn contents(files: &[PathBuf], stamps: &Stamps) -> Contents {
    let read = |(file, stamp): (&PathBuf, &Option<Stamp>)| stamp.and_then(|_| fs::read(file).ok());
    files.iter().zip(stamps).map(read).collect()
}
