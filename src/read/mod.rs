//! The one reader behind every command: from homes to priced events, in the order that claims them.

mod exclusions;
mod plan;
mod project;
mod survey;
mod wire;

use std::path::{Path, PathBuf};
use std::{io, path};

pub use self::exclusions::Exclusions;
pub use self::plan::{Job, Plan};
pub use self::survey::{Health, survey, survey_jobs};
pub use self::wire::{Chunk, Cursor, read_all};
use crate::price::Prices;
use crate::wire::layout::{ListError, WirePath};

/// What to tell the user about finished steps for which no call could be read.
pub const UNREAD_STEPS: &str = "no usage that we understand, so totals are too low; \
    unless the wire is damaged, Kimi Code's format has changed and kimi-otel needs an upgrade";

/// What to read, and what to make of it.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// They need not exist.
    pub homes: Vec<PathBuf>,
    pub exclusions: Exclusions,
    pub project_labels: bool,
    pub prices: Prices,
}

impl Reading {
    /// Each home once, however it was named.
    pub fn distinct_homes(&self) -> Vec<PathBuf> {
        let mut homes: Vec<_> = self.homes.iter().map(|home| real_path(home)).collect();
        homes.sort();
        homes.dedup();
        homes
    }
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize()
        .or_else(|_| path::absolute(path))
        .unwrap_or_else(|_| path.to_owned())
}

/// A file that could not be read. It stops nothing else.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error(transparent)]
    Folder(#[from] ListError),
    #[error("cannot read {0}: {1}")]
    Wire(WirePath, io::Error),
}
