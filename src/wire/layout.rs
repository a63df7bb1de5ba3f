//! Where wires are: `<home>/sessions/<workspace>/<session>/agents/<agent>/wire.jsonl`.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use rayon::prelude::*;

use crate::name::Name;

pub const SESSIONS: &str = "sessions";
pub const WIRE: &str = "wire.jsonl";
const AGENTS: &str = "agents";

/// The place of one agent's wire. The file need not exist yet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WirePath(PathBuf);

impl WirePath {
    /// `path`, if that is where a wire of `home` would be.
    pub fn within(home: &Path, path: &Path) -> Option<Self> {
        let parts: Vec<_> = path.strip_prefix(home).ok()?.iter().collect();
        matches!(parts[..], [sessions, _, _, agents, _, file] if sessions == SESSIONS && agents == AGENTS && file == WIRE)
            .then(|| Self(path.to_owned()))
    }

    pub fn file(&self) -> &Path {
        &self.0
    }

    pub fn session_dir(&self) -> &Path {
        self.ancestor(3)
    }

    pub fn home(&self) -> &Path {
        self.ancestor(6)
    }

    pub fn session(&self) -> Name {
        last_name(self.session_dir())
    }

    pub fn agent(&self) -> Name {
        last_name(self.ancestor(1))
    }

    fn ancestor(&self, levels: usize) -> &Path {
        self.0.ancestors().nth(levels).unwrap_or(&self.0)
    }
}

/// Leaves out the workspace folder, which is named after the working directory.
impl fmt::Display for WirePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}/{SESSIONS}/*/{}/{AGENTS}/{}/{WIRE}",
            self.home().display(),
            self.session(),
            self.agent()
        )
    }
}

fn last_name(path: &Path) -> Name {
    Name::new(&path.file_name().unwrap_or_default().to_string_lossy())
}

#[derive(Debug, thiserror::Error)]
#[error("cannot list a folder in {}: {cause}", home.join(SESSIONS).display())]
pub struct ListError {
    home: PathBuf,
    cause: io::Error,
}

#[derive(Debug, Default)]
pub struct Listing {
    pub wires: Vec<WirePath>,
    /// While there are any, a wire that is not listed may still exist.
    pub errors: Vec<ListError>,
}

pub fn has_sessions(home: &Path) -> bool {
    home.join(SESSIONS).is_dir()
}

pub fn list(home: &Path) -> Listing {
    let mut listing = Listing::default();
    let mut descend = |parents: Vec<PathBuf>| -> Vec<PathBuf> {
        let found: Vec<_> = parents
            .par_iter()
            .with_min_len(16)
            .map(|parent| children(parent))
            .collect();
        let mut failed = |cause| {
            listing.errors.push(ListError {
                home: home.to_owned(),
                cause,
            })
        };
        found
            .into_iter()
            .filter_map(|children| children.map_err(&mut failed).ok())
            .flatten()
            .collect()
    };
    let workspaces = descend(vec![home.join(SESSIONS)]);
    let sessions = descend(workspaces);
    let agents = descend(
        sessions
            .into_iter()
            .map(|session| session.join(AGENTS))
            .collect(),
    );
    listing.wires = agents
        .into_iter()
        .map(|agent| WirePath(agent.join(WIRE)))
        .collect();
    listing
}

/// What is in `dir`, without plain files and Kimi Code's hidden index folders.
fn children(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(dir) {
        Err(error) if is_absence(&error) => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut children = Vec::new();
    for entry in entries {
        let entry = entry?;
        if !entry.file_type().is_ok_and(|kind| kind.is_file())
            && !entry.file_name().as_encoded_bytes().starts_with(b".")
        {
            children.push(entry.path());
        }
    }
    Ok(children)
}

/// Files come and go while we look, which is no fault.
pub fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
