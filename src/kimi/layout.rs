//! Where wires are: `<home>/sessions/<workspace>/<session>/agents/<agent>/wire.jsonl`.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use rayon::prelude::*;

use super::SessionInfo;
use crate::model::{Name, Origin, WireId};

pub const SESSIONS: &str = "sessions";
pub const WIRE: &str = "wire.jsonl";
const AGENTS: &str = "agents";
/// A new session has its wire within this time.
const CREATION_TAKES: Duration = Duration::from_secs(10);

/// The place of one agent's wire. The file need not exist yet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WirePath(PathBuf);

/// What a path in a home is to us.
pub enum Entry {
    Wire(WirePath),
    /// A folder on the way to a wire.
    Folder,
}

impl Entry {
    /// `None` for anything else, such as a log, a blob or `state.json`.
    pub fn at(home: &Path, path: &Path) -> Option<Self> {
        let below = path.strip_prefix(home).ok()?.strip_prefix(SESSIONS).ok()?;
        match below.iter().collect::<Vec<_>>()[..] {
            [workspace, ..] if workspace.as_encoded_bytes().starts_with(b".") => None,
            [] | [_] | [_, _] => Some(Self::Folder),
            [_, _, agents] | [_, _, agents, _] if agents == AGENTS => Some(Self::Folder),
            [_, _, agents, _, file] if agents == AGENTS && file == WIRE => {
                Some(Self::Wire(WirePath(path.to_owned())))
            }
            _ => None,
        }
    }
}

impl WirePath {
    /// Thousands are held at once, so it gets no room to grow.
    fn in_folder(mut agent_dir: PathBuf) -> Self {
        agent_dir.push(WIRE);
        agent_dir.shrink_to_fit();
        Self(agent_dir)
    }

    pub fn id(&self) -> WireId {
        WireId::of(&self.0)
    }

    pub fn file(&self) -> &Path {
        &self.0
    }

    pub fn agent_dir(&self) -> &Path {
        self.ancestor(1)
    }

    pub fn session_dir(&self) -> &Path {
        self.ancestor(3)
    }

    pub fn home(&self) -> &Path {
        self.ancestor(6)
    }

    /// It is named after the working directory, so it is never shown or stored.
    pub fn workspace(&self) -> Name {
        last_name(self.ancestor(4))
    }

    pub fn session(&self) -> Name {
        last_name(self.session_dir())
    }

    pub fn agent(&self) -> Name {
        last_name(self.agent_dir())
    }

    pub fn is_main(&self) -> bool {
        self.agent_dir().ends_with(Origin::MAIN_AGENT)
    }

    fn ancestor(&self, levels: usize) -> &Path {
        self.0.ancestors().nth(levels).unwrap_or(&self.0)
    }
}

impl fmt::Display for WirePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (home, session, agent) = (self.home().display(), self.session(), self.agent());
        write!(f, "{home}/{SESSIONS}/*/{session}/{AGENTS}/{agent}/{WIRE}")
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
    pub workspaces: Vec<PathBuf>,
    pub sessions: Vec<PathBuf>,
    pub wires: Vec<WirePath>,
    /// While there are any, a wire that is not listed may still exist.
    pub errors: Vec<ListError>,
}

pub fn list(home: &Path) -> Listing {
    let mut errors = Vec::new();
    let mut descend = |parents: &[PathBuf]| -> Vec<PathBuf> {
        let found: Vec<_> = parents
            .par_iter()
            .with_min_len(64)
            .map(|parent| folders_in(parent))
            .collect();
        let mut failed = |cause| {
            errors.push(ListError {
                home: home.to_owned(),
                cause,
            })
        };
        found
            .into_iter()
            .filter_map(|folders| folders.map_err(&mut failed).ok())
            .flatten()
            .collect()
    };
    let workspaces = descend(&[home.join(SESSIONS)]);
    let sessions = descend(&workspaces);
    let agents = descend(&Vec::from_iter(
        sessions.iter().map(|session| session.join(AGENTS)),
    ));
    let wires = agents.into_iter().map(WirePath::in_folder).collect();
    Listing {
        workspaces,
        sessions,
        wires,
        errors,
    }
}

/// The wires of the session of this name, with no look at the others.
pub fn wires_of(home: &Path, session: &str) -> Vec<WirePath> {
    let workspaces = folders_in(&home.join(SESSIONS)).unwrap_or_default();
    let agents = workspaces.iter().flat_map(|workspace| {
        folders_in(&workspace.join(session).join(AGENTS)).unwrap_or_default()
    });
    let wires = agents.map(WirePath::in_folder);
    // A name with a separator in it leads somewhere else.
    wires.filter(|wire| wire.session() == session).collect()
}

/// All that is in `dir`. What cannot be listed is left for [`list`] to report.
pub fn entries(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

/// The folders of a session that are on the way to its wires.
pub fn folders_of(session_dir: &Path) -> Vec<PathBuf> {
    let agents = session_dir.join(AGENTS);
    let mut folders = folders_in(&agents).unwrap_or_default();
    folders.extend([session_dir.to_owned(), agents]);
    folders
}

/// What is in `dir`, without plain files and Kimi Code's hidden index folders.
fn folders_in(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(dir) {
        Err(error) if is_absence(&error) => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut folders = Vec::new();
    for entry in entries {
        let entry = entry?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && !entry.file_type().is_ok_and(|kind| kind.is_file()) {
            folders.push(entry.path());
        }
    }
    Ok(folders)
}

/// Why a session's folder has no wire where we look for one.
pub enum Wireless {
    /// It is being made, or has never had a prompt.
    Unused,
    /// So its calls are somewhere that we do not know.
    Used,
    /// The Python `kimi-cli` kept its wire in the session's own folder, in another format.
    Retired,
}

pub fn why_wireless(session_dir: &Path) -> Wireless {
    let has_agents = session_dir.join(AGENTS).exists();
    let info = SessionInfo::read(session_dir);
    if !has_agents && info.created.is_none() && session_dir.join(WIRE).exists() {
        return Wireless::Retired;
    }
    let age = session_dir
        .metadata()
        .and_then(|metadata| metadata.modified())
        .ok()
        .and_then(|time| time.elapsed().ok());
    let is_settled = age.is_some_and(|age| age > CREATION_TAKES);
    if has_other_log(session_dir, 3) || info.has_prompt && is_settled {
        Wireless::Used
    } else {
        Wireless::Unused
    }
}

fn has_other_log(dir: &Path, levels: u32) -> bool {
    entries(dir).iter().any(|path| {
        let name = last_name(path);
        let is_log = name.contains(".jsonl") || name.starts_with("wire.");
        // A wire that is being written anew has such a name for a moment.
        let is_draft = name == WIRE
            && levels == 1
            && dir.parent().is_some_and(|above| above.ends_with(AGENTS))
            || name.contains(".tmp");
        is_log && !is_draft || levels > 1 && has_other_log(path, levels - 1)
    })
}

/// Files come and go while we look, which is no fault.
pub fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
