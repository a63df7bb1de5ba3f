//! The configuration of a command that keeps running: a change counts once the files have settled.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::config::{Config, ConfigError};
use crate::ingest::tail::Stamp;

/// How long a file must be left alone before it is taken for whole. Half a file can be valid, and
/// lack just the line that keeps something private.
const SETTLING: Duration = Duration::from_secs(3);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

pub type Stamps = Vec<Option<Stamp>>;
type Contents = Vec<Option<Vec<u8>>>;

pub struct Settled {
    config: Config,
    files: Vec<PathBuf>,
    in_force: Contents,
    /// Of the files as they were when last judged.
    judged: Stamps,
    /// Why they were rejected then.
    problem: Option<String>,
    /// A change that is not yet judged, and when it was first seen.
    settling: Option<(Stamps, Instant)>,
}

pub enum Change<T> {
    None,
    New(T),
    /// The earlier configuration stays.
    Rejected(String),
}

impl Settled {
    pub fn new(config: &Config) -> Result<Self, ConfigError> {
        let files = config.files();
        let judged = Stamp::of_files(&files);
        let is_pipe = |(file, stamp): (&PathBuf, &Option<Stamp>)| stamp.is_none() && file.exists();
        let has_pipe = files.iter().zip(&judged).any(is_pipe);
        Ok(Self {
            in_force: contents(&files, &judged),
            // Read again, since only now would a change show. A pipe can be read only once.
            config: if has_pipe {
                config.clone()
            } else {
                config.reload()?
            },
            files,
            judged,
            problem: None,
            settling: None,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn judged(&self) -> &Stamps {
        &self.judged
    }

    /// While the files are as they were when they were rejected.
    pub fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    /// `None` while the files are unsettled. A new configuration counts only if `make` takes it.
    pub fn look<T>(&mut self, make: impl Fn(&Config) -> Result<T>) -> Option<Change<T>> {
        let stamps = Stamp::of_files(&self.files);
        let earlier = self.settling.take().filter(|(seen, _)| *seen == stamps);
        if stamps == self.judged {
            return Some(Change::None);
        }
        let contents = contents(&self.files, &stamps);
        if contents == self.in_force {
            (self.judged, self.problem) = (stamps, None);
            return Some(Change::None);
        }
        let since = earlier.map_or_else(Instant::now, |(_, since)| since);
        if since.elapsed() < SETTLING {
            self.settling = Some((stamps, since));
            return None;
        }
        let loaded = (self.config.reload().map_err(Into::into))
            .and_then(|config| make(&config).map(|made| (config, made)));
        if Stamp::of_files(&self.files) != stamps {
            return None;
        }
        self.judged = stamps;
        Some(match loaded {
            Ok((config, made)) => {
                (self.config, self.in_force, self.problem) = (config, contents, None);
                Change::New(made)
            }
            Err(error) => Change::Rejected(self.problem.insert(format!("{error:#}")).clone()),
        })
    }

    /// Looks until the files have settled. `None` if it gave up.
    pub fn wait<T>(
        &mut self,
        make: impl Fn(&Config) -> Result<T>,
        gives_up: impl Fn() -> bool,
    ) -> Option<Change<T>> {
        while !gives_up() {
            match self.look(&make) {
                None => std::thread::sleep(LOOK_AGAIN),
                change => return change,
            }
        }
        None
    }
}

/// Only a regular file has a stamp, and opening a pipe would block.
fn contents(files: &[PathBuf], stamps: &Stamps) -> Contents {
    let read = |(file, stamp): (&PathBuf, &Option<Stamp>)| stamp.and_then(|_| fs::read(file).ok());
    files.iter().zip(stamps).map(read).collect()
}
