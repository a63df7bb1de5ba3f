//! How far a file has been read, and how to tell that it is still the same file.

use std::fs::Metadata;
use std::io;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::event::Print;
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
    pub fn of(metadata: &Metadata) -> io::Result<Self> {
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let modified = metadata
            .modified()?
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        Ok(Self {
            size: metadata.len(),
            modified_nanos: modified.as_nanos() as u64,
            file_id: platform::file_id(metadata),
        })
    }

    pub fn print(self) -> Print {
        Print(self.size)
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
    pub(super) tail: Print,
    /// Taken before reading, so that a write during the read shows as a change.
    pub stamp: Stamp,
}
