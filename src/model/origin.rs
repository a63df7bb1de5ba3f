//! Whose events they are, and where that session worked.

use super::{AgentKey, DirectoryId, Fingerprint, Name, ProjectId, SessionKey};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub session: Name,
    pub agent: Name,
    /// Known only while someone wants project labels.
    pub project: Option<Project>,
}

impl Origin {
    pub const MAIN_AGENT: &str = "main";

    pub fn is_main(&self) -> bool {
        self.agent == Self::MAIN_AGENT
    }

    pub fn session_key(&self) -> SessionKey {
        SessionKey::of(&self.session)
    }

    pub fn agent_key(&self) -> AgentKey {
        AgentKey::of(&self.session, &self.agent)
    }
}

/// Every directory that a session is known to have had, with their ancestors, as hashes. It only grows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// Sorted and distinct.
    pub directories: Vec<DirectoryId>,
    /// False while nothing has said where it worked, or which repository its worktree is of.
    pub is_known: bool,
}

impl Location {
    pub fn add(&mut self, directories: impl IntoIterator<Item = DirectoryId>) {
        self.directories.extend(directories);
        self.directories.sort_unstable();
        self.directories.dedup();
    }

    pub fn merge(&mut self, earlier: &Self) {
        self.add(earlier.directories.iter().copied());
        self.is_known |= earlier.is_known;
    }

    pub fn is_under(&self, directory: DirectoryId) -> bool {
        self.directories.binary_search(&directory).is_ok()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Project {
    pub name: Name,
    pub repository: Option<Repository>,
}

impl Project {
    pub fn id(&self) -> ProjectId {
        let url = self
            .repository
            .as_ref()
            .map_or("", |repository| &repository.url);
        Fingerprint::of(&*self.name).and(url).into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Repository {
    pub name: Name,
    pub owner: Name,
    pub url: Name,
}
