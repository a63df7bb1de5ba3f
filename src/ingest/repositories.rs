//! One name for all the folders and worktrees of a repository. It is for this machine only.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::{Job, git};
use crate::kimi::Registry;
use crate::model::Name;

/// By session, for those that work in a repository.
pub fn repository_names(jobs: &[Job]) -> HashMap<Name, Name> {
    let mut by_directory = HashMap::default();
    let name = |job: &Job| {
        let directory = job.session.directories.first()?;
        let name = by_directory
            .entry(directory.clone())
            .or_insert_with(|| of_directory(directory, job.path.home()));
        Some((job.origin.session.clone(), name.clone()?))
    };
    jobs.iter().filter_map(name).collect()
}

fn of_directory(directory: &str, home: &Path) -> Option<Name> {
    // Kimi Code removes its worktrees, and remembers whose they were.
    let source = Registry::worktree_workspace(directory)
        .and_then(|workspace| Registry::read(home).root(workspace).map(PathBuf::from));
    let directory = source.as_deref().unwrap_or(Path::new(directory));
    let of_remote = git::repository(directory).map(|remote| remote.name);
    of_remote.or_else(|| folder_name(&git::common_dir(directory)?.canonicalize().ok()?))
}

/// Of `shop/.git`, or of the bare `shop.git`.
fn folder_name(git_dir: &Path) -> Option<Name> {
    let mut names = git_dir.iter().rev().map(|name| name.to_string_lossy());
    let name = names.find(|name| name != ".git")?;
    Some(Name::new(name.strip_suffix(".git").unwrap_or(&name)))
}
