//! The directories that a home lists apart from its sessions' own files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::wire::field::Maybe;
use crate::model::hex;
use crate::platform::text;

const INDEX: &str = "session_index.jsonl";
/// Each file with the key of its table. The first is the current one.
const FOLDER_LISTS: [(&str, &str); 2] = [
    ("projects.json", "projects"),
    ("workspaces.json", "workspaces"),
];

#[derive(Debug, Default)]
pub struct Registry {
    /// Oldest first.
    by_session: HashMap<String, Vec<String>>,
    /// The repository of each session that works in one of Kimi Code's own worktrees.
    project_roots: HashMap<String, String>,
    /// By the name of a workspace's folder, such as `wd_shop_d15e029bb68a`.
    roots: HashMap<String, String>,
}

impl Registry {
    pub fn files(home: &Path) -> [PathBuf; 3] {
        [INDEX, FOLDER_LISTS[0].0, FOLDER_LISTS[1].0].map(|name| home.join(name))
    }

    pub fn read(home: &Path) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Entry {
            session_id: String,
            work_dir: Maybe<String>,
            project_root: Maybe<String>,
        }
        let read = |name| text::read_file(&home.join(name)).unwrap_or_default();
        let mut registry = Self::default();
        for entry in read(INDEX)
            .lines()
            .filter_map(|line| serde_json::from_str::<Entry>(line).ok())
        {
            if let Some(root) = entry.project_root.0 {
                registry
                    .project_roots
                    .insert(entry.session_id.clone(), root);
            }
            registry
                .by_session
                .entry(entry.session_id)
                .or_default()
                .extend(entry.work_dir.0);
        }
        for (file, table) in FOLDER_LISTS {
            let list: Value = serde_json::from_str(&read(file)).unwrap_or_default();
            for (workspace, entry) in list[table].as_object().into_iter().flatten() {
                if let Some(root) = entry["root"].as_str() {
                    registry
                        .roots
                        .entry(workspace.clone())
                        .or_insert_with(|| root.to_owned());
                }
            }
        }
        registry
    }

    /// The likeliest first.
    pub fn directories(&self, workspace: &str, session: &str) -> impl Iterator<Item = &str> {
        let indexed = self.by_session.get(session).into_iter().flatten().rev();
        let known = indexed.map(String::as_str).chain(self.root(workspace));
        known.chain(self.project_root(session))
    }

    pub fn project_root(&self, session: &str) -> Option<&str> {
        self.project_roots.get(session).map(String::as_str)
    }

    pub fn root(&self, workspace: &str) -> Option<&str> {
        self.roots.get(workspace).map(String::as_str)
    }

    /// A workspace's name ends with a hash of its directory.
    pub fn is_workspace_of(workspace: &str, directory: &str) -> bool {
        let digest = Sha256::digest(directory.replace('\\', "/").trim_end_matches('/'));
        workspace.ends_with(&hex(&digest[..6]))
    }

    pub fn worktrees(home: &Path) -> PathBuf {
        home.join("worktrees")
    }

    /// `kimi -w` works in `<home>/worktrees/<workspace>/<name>`, where the workspace is the repository's.
    pub fn worktree_workspace(directory: &str) -> Option<&str> {
        let parts: Vec<_> = directory.split(['/', '\\']).collect();
        parts.windows(3).find_map(|parts| match parts {
            [above, "worktrees", workspace]
                if workspace.starts_with("wd_") || *above == ".kimi-code" =>
            {
                Some(*workspace)
            }
            _ => None,
        })
    }
}
