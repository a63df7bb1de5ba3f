//! What can be wrong with the state, each with its cure. None of it makes us start from zero.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

#[derive(Debug, thiserror::Error)]
#[error("the state in {} {fault}", dir.display())]
pub struct StoreError {
    dir: PathBuf,
    pub fault: Fault,
}

impl StoreError {
    pub(super) fn new(dir: &Path, fault: Fault) -> Self {
        Self {
            dir: dir.to_owned(),
            fault,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("does not exist yet; `kimi-otel run` or `kimi-otel export` makes it")]
    Missing,
    #[error(
        "is in use by another kimi-otel that is already running; stop that one, or give this one its own --state-dir"
    )]
    InUse,
    #[error(
        "was deleted or replaced while in use; restore it, or start again, \
         which sends all history once more unless you give --since"
    )]
    Vanished,
    #[error("is from a newer release (format {0}); upgrade kimi-otel")]
    Newer(u32),
    #[error(
        "is corrupt ({0}); restore it from a backup, or move the folder away to start again, \
         which sends all history once more unless you give --since"
    )]
    Corrupt(String),
    #[error("cannot be written ({0}); the disk may be full: free some space, and nothing is lost")]
    Full(String),
    #[error(
        "is read-only or out of reach ({0}); fix its permissions, or choose another --state-dir"
    )]
    Unwritable(String),
    #[error("cannot be used ({0}); try again")]
    Other(String),
}

impl Fault {
    /// Whether trying again later can help.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Full(_) | Self::Other(_))
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        let cause = error.to_string();
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Self::Full(cause),
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                Self::Unwritable(cause)
            }
            // Without a code, a row is missing or does not decode.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => {
                Self::Corrupt(cause)
            }
            Some(_) => Self::Other(cause),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                Self::Full(error.to_string())
            }
            _ => Self::Unwritable(error.to_string()),
        }
    }
}
