//! The captures' SQLite file: making it, transactions, and what can go wrong.
//!
//! It has a rollback journal and no write-ahead log, so that what is deleted is in no file afterwards.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::Captures;
use crate::platform;

const FORMAT: u32 = 1;
pub(super) const SCHEMA: &str = include_str!("schema.sql");
const FILE: &str = "captures.sqlite";
/// Another tap, a viewer or `forget` may have the file.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", file.display())]
pub struct CaptureError {
    file: PathBuf,
    fault: Fault,
}

impl CaptureError {
    pub fn is_damage(&self) -> bool {
        matches!(self.fault, Fault::Damaged)
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("it is damaged")]
    Damaged,
    #[error("a later release of kimi-otel wrote it")]
    Newer,
    #[error(transparent)]
    Sql(rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{IntegralValueOutOfRange, InvalidColumnType, Utf8Error};
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged,
            _ => match error {
                InvalidColumnType(..) | IntegralValueOutOfRange(..) | Utf8Error(..) => {
                    Self::Damaged
                }
                error => Self::Sql(error),
            },
        }
    }
}

impl From<postcard::Error> for Fault {
    fn from(_: postcard::Error) -> Self {
        Self::Damaged
    }
}

impl From<serde_json::Error> for Fault {
    fn from(_: serde_json::Error) -> Self {
        Self::Damaged
    }
}

impl Captures {
    pub fn file(&self) -> PathBuf {
        self.dir.join(FILE)
    }

    /// Gives the default, and makes no file, if nothing has been captured.
    pub(super) fn read<T: Default>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, CaptureError> {
        self.naming_the_file(|| {
            if !self.file().try_exists()? {
                return Ok(T::default());
            }
            let mut db = self.connect()?;
            let tx = db.transaction()?;
            if has_tables(&tx)? {
                work(&tx)
            } else {
                Ok(T::default())
            }
        })
    }

    pub(super) fn write<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, CaptureError> {
        self.naming_the_file(|| {
            platform::create_private_dir(&self.dir)?;
            // SQLite gives its journal the mode of this file. Closing a file drops the locks that
            // this process has on it, so one that exists is not opened.
            match platform::private_file().create_new(true).open(self.file()) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error)?,
                _ => {}
            }
            let mut db = self.connect()?;
            db.execute_batch("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")?;
            if !has_tables(&db)? {
                db.execute_batch("PRAGMA auto_vacuum = FULL")?;
            }
            let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if !has_tables(&tx)? {
                tx.execute_batch(SCHEMA)?;
                tx.pragma_update(None, "user_version", FORMAT)?;
            }
            let before = tx.total_changes();
            let result = work(&tx)?;
            if tx.total_changes() != before {
                tx.execute("UPDATE revision SET number = random()", [])?;
            }
            tx.commit()?;
            Ok(result)
        })
    }

    pub(super) fn connect(&self) -> Result<Connection, Fault> {
        let db = Connection::open_with_flags(self.file(), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        db.busy_timeout(PATIENCE)?;
        Ok(db)
    }

    pub(super) fn naming_the_file<T>(
        &self,
        work: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, CaptureError> {
        work().map_err(|fault| CaptureError {
            file: self.file(),
            fault,
        })
    }
}

fn has_tables(db: &Connection) -> Result<bool, Fault> {
    match db.pragma_query_value(None, "user_version", |row| row.get(0))? {
        0 => Ok(false),
        FORMAT => Ok(true),
        _ => Err(Fault::Newer),
    }
}
