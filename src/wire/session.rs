//! What a session's `state.json` and the home's index say about it. Titles and prompts are not read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::field::Maybe;
use crate::name::Name;
use crate::text;
use crate::time::Millis;

/// All absent when `state.json` is missing or half-written.
#[derive(Clone, Debug, Default)]
pub struct SessionInfo {
    pub created: Option<Millis>,
    pub forked_from: Option<Name>,
    pub work_dir: Option<PathBuf>,
}

impl SessionInfo {
    pub fn read(session_dir: &Path) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct State {
            created_at: Maybe<Millis>,
            forked_from: Maybe<Name>,
            cwd: Maybe<String>,
            work_dir: Maybe<String>,
        }
        let text = text::read(&session_dir.join("state.json")).unwrap_or_default();
        let state: State = serde_json::from_str(&text).unwrap_or_default();
        Self {
            created: state.created_at.0,
            forked_from: state.forked_from.0,
            work_dir: state.cwd.0.or(state.work_dir.0).map(PathBuf::from),
        }
    }
}

/// Working directories by session, which the oldest releases keep nowhere else.
#[derive(Debug, Default)]
pub struct WorkDirIndex(HashMap<String, PathBuf>);

impl WorkDirIndex {
    pub fn read(home: &Path) -> Self {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Entry {
            session_id: String,
            work_dir: PathBuf,
        }
        let text = text::read(&home.join("session_index.jsonl")).unwrap_or_default();
        let entries = text
            .lines()
            .filter_map(|line| serde_json::from_str::<Entry>(line).ok());
        Self(
            entries
                .map(|entry| (entry.session_id, entry.work_dir))
                .collect(),
        )
    }

    pub fn get(&self, session: &str) -> Option<&Path> {
        self.0.get(session).map(PathBuf::as_path)
    }
}
