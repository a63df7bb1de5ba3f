//! Directories whose sessions are not sent.

use std::path::{Component, Path, PathBuf};

use crate::event::{Origin, Print};

#[derive(Clone, Debug, Default)]
pub struct Exclusions(Vec<Print>);

impl Exclusions {
    pub fn new(directories: &[PathBuf]) -> Self {
        Self(
            directories
                .iter()
                .flat_map(|directory| spellings(directory))
                .map(|path| print(&path))
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, origin: &Origin) -> bool {
        self.0
            .iter()
            .any(|excluded| origin.directories.contains(excluded))
    }
}

/// The prints for [`Origin::directories`].
pub fn lineage(work_dir: &Path) -> Vec<Print> {
    let mut prints: Vec<_> = spellings(work_dir)
        .flat_map(|path| path.ancestors().map(print).collect::<Vec<_>>())
        .collect();
    prints.sort_unstable();
    prints.dedup();
    prints
}

/// As written, and through its symbolic links.
fn spellings(path: &Path) -> impl Iterator<Item = PathBuf> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            _ = plain.pop()
        } else {
            plain.push(part)
        }
    }
    std::iter::once(plain).chain(path.canonicalize())
}

fn print(path: &Path) -> Print {
    path.components().fold(Print::default(), |print, part| {
        print.and(part.as_os_str().as_encoded_bytes())
    })
}
