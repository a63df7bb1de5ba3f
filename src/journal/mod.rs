//! One SQLite file with all that must survive a crash: cursors, events, their delivery, and counter totals.
//!
//! Events are frozen when stored. Their table is the set of identities, and [`marks`] is the queue over it.

mod column;
mod error;
mod events;
mod intake;
mod marks;
mod meta;
mod open;
mod outbox;
mod series;
mod status;
mod traces;

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, TransactionBehavior};

pub use self::error::{Fault, JournalError};
pub use self::events::Key;
pub use self::intake::{Intake, KnownWire};
pub use self::marks::Stream;
pub use self::meta::{Installation, LastRun, SignalRecord};
pub use self::outbox::{Fate, Outgoing, Sealing};
pub use self::status::{HomeStatus, SignalStatus, Status};
pub use self::traces::Place;

pub struct Journal {
    connection: Connection,
    dir: PathBuf,
    /// Held by the one process that reads wires and delivers.
    _lock: Option<File>,
}

/// What a commit survives. Any commit is atomic, and a durable one makes all before it durable.
#[derive(Clone, Copy)]
enum Survives {
    PowerLoss,
    /// Losing such a commit is like losing an acknowledgement.
    Kill,
}

impl Journal {
    fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, JournalError> {
        query(&self.connection).map_err(|fault| JournalError::new(&self.dir, fault))
    }

    fn write<T>(
        &mut self,
        survives: Survives,
        change: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, JournalError> {
        self.read(|connection| {
            let transaction = begin(connection, survives)?;
            let value = change(&transaction)?;
            transaction.commit()?;
            Ok(value)
        })
    }
}

fn begin(connection: &Connection, survives: Survives) -> Result<rusqlite::Transaction<'_>, Fault> {
    connection.execute_batch(match survives {
        Survives::PowerLoss => "PRAGMA synchronous = FULL",
        Survives::Kill => "PRAGMA synchronous = NORMAL",
    })?;
    Ok(rusqlite::Transaction::new_unchecked(
        connection,
        TransactionBehavior::Immediate,
    )?)
}

/// The journal, as the reading thread and the sending threads share it.
#[derive(Clone)]
pub struct SharedJournal(Arc<Mutex<Journal>>);

impl SharedJournal {
    pub fn new(journal: Journal) -> Self {
        Self(Arc::new(Mutex::new(journal)))
    }

    /// A panic rolls its transaction back, so a poisoned journal is still whole.
    pub fn lock(&self) -> MutexGuard<'_, Journal> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
