//! How far a file has been read, and how to tell that it is still the same file.

use std::fs::Metadata;
use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::model::Fingerprint;
use crate::platform;

/// While a file's stamp is unchanged, the file is not opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub modified_nanos: u64,
    file_id: u64,
}

impl Stamp {
    /// Fails for anything but a plain file: opening a pipe would block.
    pub fn of(path: &Path, metadata: &Metadata) -> io::Result<Self> {
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(Self {
            size: metadata.len(),
            modified_nanos: modified(metadata),
            file_id: platform::file_id(path, metadata)?,
        })
    }

    pub fn of_file(path: &Path) -> io::Result<Self> {
        Self::of(path, &path.metadata()?)
    }

    /// `None` for each that is missing.
    pub fn of_files(paths: &[impl AsRef<Path>]) -> Vec<Option<Self>> {
        paths
            .iter()
            .map(|path| Self::of_file(path.as_ref()).ok())
            .collect()
    }

    pub fn fingerprint(self) -> Fingerprint {
        Fingerprint(self.size)
            .and_number(self.modified_nanos)
            .and_number(self.file_id)
    }

    /// Whether appending alone can have turned a file stamped `earlier` into this one.
    pub(super) fn continues(self, earlier: Self) -> bool {
        self == earlier || self.file_id == earlier.file_id && self.size > earlier.size
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Every byte before it has been consumed, and none after.
    pub offset: u64,
    /// Of the last bytes before `offset`.
    pub(super) tail: Fingerprint,
    /// Taken before reading, so that a write during the read shows as a change.
    pub stamp: Stamp,
}

/// Of a file or a folder; 0 if it is missing.
pub fn modified_nanos(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| modified(&metadata))
}

fn modified(metadata: &Metadata) -> u64 {
    let time = metadata.modified().unwrap_or(UNIX_EPOCH);
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_nanos() as u64
}
