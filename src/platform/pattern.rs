//! Paths in which `*` stands for any part of one name. No other character is special.

use std::path::{Path, PathBuf};

pub fn is_pattern(path: &Path) -> bool {
    path.to_string_lossy().contains('*')
}

/// The folders that `path` matches now. With none it stands for itself, as in a shell.
pub fn expand(path: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    if let Some(text) = path.to_str().filter(|_| is_pattern(path)) {
        let literals: Vec<_> = text.split('*').map(glob::Pattern::escape).collect();
        let matches = glob::glob(&literals.join("*")).into_iter().flatten();
        folders.extend(matches.flatten().filter(|path| path.is_dir()));
    }
    if folders.is_empty() {
        folders.push(path.to_owned());
    }
    folders
}
