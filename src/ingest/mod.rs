//! From homes to events, once for `export`, `report` and the viewer.
//!
//! [`scan`] finds the wires, a [`Planner`] puts them in order and leaves out what is excluded,
//! [`read_all`] turns their new bytes into chunks of events, and [`claim`] says whose each event
//! is. [`Parents`] ties a subagent to its tool call. [`survey`] does all that with no state.

mod claims;
mod directories;
mod families;
mod follow;
mod git;
mod locate;
mod order;
mod plan;
mod read;
mod repositories;
mod scan;
mod summaries;
mod survey;
pub mod tail;
mod traces;

use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

pub use self::claims::{Ledger, claim};
pub use self::families::{Families, Family};
pub use self::follow::{Follower, Look, Waker};
pub use self::locate::Locator;
pub use self::locate::worktrees_of;
pub use self::plan::{Job, Plan, Planner, Recall, Recalled, SessionFacts, Start};
pub use self::read::{Chunk, Cursor, is_original, read_all};
pub use self::repositories::repository_names;
pub use self::scan::{Found, Scan, scan};
pub use self::summaries::Summaries;
pub use self::survey::{Health, Survey, survey, survey_jobs, survey_since};
pub use self::traces::{Parents, continued_turn, place_turns};
use crate::kimi::homes::has_sessions;
use crate::kimi::layout::{ListError, WirePath};
use crate::platform::pattern;
use crate::policy::Prices;

/// The settings that all commands and destinations share.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// They need not exist, and may be patterns.
    pub homes: Vec<PathBuf>,
    /// Directories, as this system or as Windows writes them.
    pub exclude: Vec<String>,
    /// Whether anyone wants to know the sessions' projects.
    pub project_labels: bool,
    pub prices: Prices,
    pub recall: Option<Arc<dyn Recall>>,
}

impl Reading {
    /// What to tell the user if not one home has sessions.
    pub fn no_home_warning(&self) -> Option<String> {
        if self.matching_homes().iter().any(|home| has_sessions(home)) {
            return None;
        }
        let homes = self.homes.iter().map(|home| home.display().to_string());
        Some(format!(
            "no Kimi Code sessions in {}; --home names the folder that has `sessions` in it",
            Vec::from_iter(homes).join(" or ")
        ))
    }

    /// The homes, with what each pattern matches now.
    pub fn matching_homes(&self) -> Vec<PathBuf> {
        let homes = self.homes.iter();
        homes.flat_map(|home| pattern::expand(home)).collect()
    }

    /// Each home once, however it was named.
    pub fn distinct_homes(&self) -> Vec<PathBuf> {
        let mut homes: Vec<_> = self
            .matching_homes()
            .iter()
            .map(|home| real_path(home))
            .collect();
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
