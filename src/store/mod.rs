//! The journal: one SQLite file with all that must survive a crash. It stores, and decides nothing.
//!
//! [`events`] keeps the facts and notes each as an arrival. Every destination and signal has a
//! queue whose [`lanes`] take them at their own pace, [`seals`] for what may have reached its endpoint,
//! and for metrics its [`series`]. All work goes through a [`Tx`].

mod blocks;
mod column;
mod cursors;
mod damage;
mod error;
mod events;
mod forget;
mod format;
mod held;
mod labelled;
mod lanes;
mod meta;
mod migrate;
mod open;
mod owed;
mod queues;
mod repair;
mod seals;
mod series;
mod sessions;
mod status;
mod tallies;
mod turns;

use std::cell::Cell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, OptionalExtension, Params, Row, Transaction, TransactionBehavior};

pub use self::cursors::{CursorRow, KnownWire};
pub use self::error::{Fault, StoreError};
pub use self::events::{EventWriter, Journalled};
pub use self::forget::Forgetting;
pub use self::held::Hold;
pub use self::labelled::Labelled;
pub use self::lanes::{Entry, Lane, Reason};
pub use self::meta::{Meta, ReadProblems};
pub use self::queues::{QueueId, QueueState};
pub use self::sessions::Source;
pub use self::status::{Contents, HomeStatus, QueueStatus};
pub use self::tallies::{CallTally, Host};

pub struct Store {
    connection: Connection,
    dir: PathBuf,
    survives: Cell<Option<Survives>>,
    /// For the one process that reads wires and delivers.
    owned: Option<Owned>,
}

struct Owned {
    _lock: File,
    /// Of the journal's file and of the lock's, as they were opened.
    file_ids: [u64; 2],
}

/// What a commit survives. Any commit is atomic, and a durable one makes all before it durable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Survives {
    PowerLoss,
    /// Losing such a commit is like losing an acknowledgement.
    Kill,
}

/// An open transaction. Dropping it undoes it.
pub struct Tx<'c> {
    connection: &'c Connection,
    transaction: Transaction<'c>,
}

impl Store {
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn error(&self, fault: Fault) -> StoreError {
        StoreError::new(&self.dir, fault)
    }

    /// `query` sees one state of the journal, and must change nothing.
    pub fn read<T>(
        &self,
        query: impl FnOnce(&Tx<'_>) -> Result<T, Fault>,
    ) -> Result<T, StoreError> {
        let tx = Tx::begin(&self.connection, TransactionBehavior::Deferred);
        tx.and_then(|tx| query(&tx))
            .map_err(|fault| self.error(fault))
    }

    /// A transaction that changes nothing writes nothing.
    pub fn write<T>(
        &self,
        survives: Survives,
        change: impl FnOnce(&Tx<'_>) -> Result<T, Fault>,
    ) -> Result<T, StoreError> {
        let attempt = || {
            let tx = self.begin(survives)?;
            let value = change(&tx)?;
            tx.commit().map(|()| value)
        };
        attempt().map_err(|fault| self.error(fault))
    }

    pub fn begin(&self, survives: Survives) -> Result<Tx<'_>, Fault> {
        if self.survives.get() != Some(survives) {
            self.connection.execute_batch(match survives {
                // The same as FULL but in bulk, where a commit is the removal of a file.
                Survives::PowerLoss => "PRAGMA synchronous = EXTRA",
                Survives::Kill => "PRAGMA synchronous = NORMAL",
            })?;
            self.survives.set(Some(survives));
        }
        Tx::begin(&self.connection, TransactionBehavior::Immediate)
    }
}

impl<'c> Tx<'c> {
    fn begin(connection: &'c Connection, behavior: TransactionBehavior) -> Result<Self, Fault> {
        Ok(Self {
            connection,
            transaction: Transaction::new_unchecked(connection, behavior)?,
        })
    }

    pub fn commit(self) -> Result<(), Fault> {
        Ok(self.transaction.commit()?)
    }

    /// Returns how many rows it changed.
    fn execute(&self, sql: &str, values: impl Params) -> Result<usize, Fault> {
        Ok(self.connection.prepare_cached(sql)?.execute(values)?)
    }

    fn one<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, Fault> {
        Ok(self
            .connection
            .prepare_cached(sql)?
            .query_row(values, read)
            .optional()?)
    }

    fn all<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Fault> {
        let mut select = self.connection.prepare_cached(sql)?;
        Ok(select.query_map(values, read)?.collect::<Result<_, _>>()?)
    }

    fn number(&self, sql: &str, values: impl Params) -> Result<u64, Fault> {
        let number = self.one(sql, values, |row| row.get::<_, Option<u64>>(0))?;
        Ok(number.flatten().unwrap_or(0))
    }
}

/// The store, as the reading thread and the sending threads share it.
#[derive(Clone)]
pub struct SharedStore(Arc<Mutex<Store>>);

impl SharedStore {
    pub fn new(store: Store) -> Self {
        Self(Arc::new(Mutex::new(store)))
    }

    /// A panic rolls its transaction back, so a poisoned store is still whole.
    pub fn lock(&self) -> MutexGuard<'_, Store> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
