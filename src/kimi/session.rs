//! What a session's `state.json` says about it. Titles and prompts are not read.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::wire::field::{Maybe, Nested, parse_json};
use crate::model::{Millis, Name};
use crate::platform::text;

/// All absent when `state.json` is missing or half-written.
#[derive(Clone, Debug, Default)]
pub struct SessionInfo {
    pub created: Option<Millis>,
    /// Only ever compared with the names of session folders.
    pub forked_from: Option<Name>,
    /// Its working directory as Kimi Code would choose it, and then any others that the file names.
    pub directories: Vec<String>,
    /// Where it works within that directory's project: a subfolder or a worktree.
    pub environment_dir: Option<String>,
    pub has_prompt: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct State {
    created_at: Maybe<Millis>,
    forked_from: Maybe<Name>,
    cwd: Maybe<String>,
    work_dir: Maybe<String>,
    environment_cwd: Maybe<String>,
    custom: Nested<Custom>,
    last_prompt: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Custom {
    cwd: Maybe<String>,
    workspace_path: Maybe<String>,
}

impl SessionInfo {
    pub fn file(session_dir: &Path) -> PathBuf {
        session_dir.join("state.json")
    }

    pub fn read(session_dir: &Path) -> Self {
        let text = text::read_file(&Self::file(session_dir)).unwrap_or_default();
        let state: State =
            parse_json(&text, |text| serde_json::from_str(text).ok()).unwrap_or_default();
        let custom = state.custom.0.unwrap_or_default();
        let directories = [state.cwd, state.work_dir, custom.cwd, custom.workspace_path];
        Self {
            created: state.created_at.0,
            forked_from: state.forked_from.0,
            directories: directories.into_iter().filter_map(|dir| dir.0).collect(),
            environment_dir: state.environment_cwd.0,
            has_prompt: state.last_prompt.is_some(),
        }
    }

    /// Whether a wire that was created at `wire_created` is certainly not a copy. A fork's wires
    /// are older than the fork, which shows even before `forkedFrom` is written.
    pub fn is_original(&self, wire_created: Millis) -> bool {
        self.forked_from.is_none() && self.created.is_some_and(|created| created <= wire_created)
    }
}
