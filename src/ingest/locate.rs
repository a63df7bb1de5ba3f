//! Where a session works, and as which project, from all that Kimi Code and Git say about it.

use std::collections::HashMap;
use std::path::Path;

use super::tail::{Line, Lines, Position};
use super::{directories, git};
use crate::kimi::layout::WirePath;
use crate::kimi::wire::{self, peek};
use crate::kimi::{Registry, SessionInfo};
use crate::model::{DirectoryId, Location, Name, Project};

/// The folder of all worktrees that Kimi Code makes in `home`.
pub fn worktrees_of(home: &Path) -> DirectoryId {
    directories::rule(&Registry::worktrees(home).to_string_lossy()).id
}

/// Remembers each directory, since many sessions share one.
#[derive(Default)]
pub struct Locator {
    directories: HashMap<String, Directory>,
    projects: HashMap<String, Project>,
}

struct Directory {
    /// Its own lineage, and that of the repository if it is in a worktree.
    lineage: Vec<DirectoryId>,
    is_worktree: bool,
}

impl Locator {
    /// The session's directories, the one that it works in first.
    pub fn directories<'a>(
        wire: &WirePath,
        info: &'a SessionInfo,
        registry: Option<&'a Registry>,
    ) -> Vec<&'a str> {
        let (workspace, session) = (wire.workspace(), wire.session());
        let mut all: Vec<_> = info.directories.iter().map(String::as_str).collect();
        all.extend(
            registry
                .into_iter()
                .flat_map(|registry| registry.directories(&workspace, &session)),
        );
        all.extend(info.environment_dir.as_deref());
        all
    }

    pub fn locate(
        &mut self,
        session: &str,
        directories: &[&str],
        registry: Option<&Registry>,
    ) -> Location {
        let mut location = Location {
            is_known: !directories.is_empty(),
            ..Location::default()
        };
        for path in directories {
            let is_worktree = self.add(path, &mut location);
            // One of Kimi Code's own worktrees says nothing by its path, and may have been removed.
            if let Some(workspace) = Registry::worktree_workspace(path) {
                let repository = registry.and_then(|registry| {
                    registry.root(workspace).or(registry.project_root(session))
                });
                let is_named = directories
                    .iter()
                    .any(|other| Registry::is_workspace_of(workspace, other));
                if let Some(repository) = repository {
                    self.add(repository, &mut location);
                }
                location.is_known &= is_worktree || is_named || repository.is_some();
            }
        }
        location
    }

    /// Adds the directories that `wire` moves to after `position`.
    pub fn add_moves(
        &mut self,
        wire: &WirePath,
        position: Option<Position>,
        location: &mut Location,
    ) {
        for path in Self::moves(wire, position) {
            self.add(&path, location);
        }
    }

    pub fn moves(wire: &WirePath, position: Option<Position>) -> Vec<String> {
        let (mut buffer, mut moves) = (Vec::new(), Vec::new());
        // What cannot be read here cannot be read for its events either, and is reported then.
        let Ok(mut lines) = Lines::open(wire.file(), position, &mut buffer) else {
            return moves;
        };
        while let Ok(Some(line)) = lines.next(wire::is_whole) {
            if let Line::Bytes { bytes, .. } = line {
                moves.extend(peek::new_directory(bytes));
            }
        }
        moves
    }

    pub fn project(&mut self, path: &str) -> Project {
        let describe = || {
            // Either separator, because a home can be read from another system, as under WSL.
            let name = path.rsplit(['/', '\\']).find(|part| !part.is_empty());
            Project {
                name: Name::new(name.unwrap_or("/")),
                repository: git::repository(Path::new(path)),
            }
        };
        self.projects
            .entry(path.to_owned())
            .or_insert_with(describe)
            .clone()
    }

    /// True if `path` is in a worktree.
    fn add(&mut self, path: &str, location: &mut Location) -> bool {
        let directory = self.directories.entry(path.to_owned()).or_insert_with(|| {
            let repository = git::linked_dir(Path::new(path));
            let mut lineage = directories::lineage(path);
            if let Some(repository) = &repository {
                lineage.extend(directories::lineage(&repository.to_string_lossy()));
            }
            Directory {
                lineage,
                is_worktree: repository.is_some(),
            }
        });
        location.add(directory.lineage.iter().copied());
        directory.is_worktree
    }
}
