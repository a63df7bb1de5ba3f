//! Creating, locking and checking the journal's file.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use super::{Fault, Journal, JournalError};
use crate::platform;

/// Raise it with any change to the schema or to a stored type, and migrate from each earlier one.
const FORMAT: u32 = 1;
const APPLICATION_ID: u32 = u32::from_be_bytes(*b"KOTL");
const FILE: &str = "journal.sqlite";
const LOCK: &str = "lock";

impl Journal {
    /// Opens or creates the state, as the one process that reads wires and delivers.
    pub fn own(dir: &Path) -> Result<Self, JournalError> {
        let open = || {
            platform::create_private_dir(dir)?;
            let mut lock = lock(dir)?;
            // The lock file is empty until there has been a journal.
            match (dir.join(FILE).try_exists()?, lock.metadata()?.len()) {
                (false, 0) => create(dir)?,
                (false, _) => return Err(Fault::Corrupt(format!("{FILE} is missing"))),
                (true, _) => {}
            }
            if lock.metadata()?.len() == 0 {
                writeln!(lock, "{FILE}")?;
            }
            Ok(Self {
                connection: connect(dir)?,
                dir: dir.to_owned(),
                _lock: Some(lock),
            })
        };
        open().map_err(|fault| JournalError::new(dir, fault))
    }

    /// Opens an existing state, beside its owner if it has one.
    pub fn visit(dir: &Path) -> Result<Self, JournalError> {
        let open = || {
            if !dir.join(FILE).try_exists()? {
                return Err(Fault::Missing);
            }
            Ok(Self {
                connection: connect(dir)?,
                dir: dir.to_owned(),
                _lock: None,
            })
        };
        open().map_err(|fault| JournalError::new(dir, fault))
    }

    /// A journal that vanishes with the process. SQLite spills it to a nameless file.
    pub fn temporary() -> Result<Self, JournalError> {
        let dir = std::env::temp_dir();
        let connection = Connection::open("")
            .and_then(with_schema)
            .map_err(|e| JournalError::new(&dir, e.into()))?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(Self {
            connection,
            dir,
            _lock: None,
        })
    }

    pub fn has_running_owner(&self) -> bool {
        File::open(self.dir.join(LOCK))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Reads every page.
    pub fn check_integrity(&self) -> Result<(), JournalError> {
        self.read(|connection| {
            match connection
                .query_one("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))?
            {
                verdict if verdict == "ok" => Ok(()),
                verdict => Err(Fault::Corrupt(verdict.replace('\n', " "))),
            }
        })
    }
}

fn lock(dir: &Path) -> Result<File, Fault> {
    let file = platform::private_file().open(dir.join(LOCK))?;
    // `status` takes the lock for an instant to see whether anyone has it.
    for _ in 0..10 {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
    Err(Fault::InUse)
}

/// The file gets its name only when it is whole, so an empty one is damage and never a new state.
fn create(dir: &Path) -> Result<(), Fault> {
    let mut image = with_schema(Connection::open_in_memory()?)?
        .serialize(rusqlite::MAIN_DB)?
        .to_vec();
    // The header's two version bytes, which say that the file uses a write-ahead log.
    image[18..20].fill(2);
    let draft = dir.join(format!("{FILE}.new"));
    let mut file = platform::private_file().truncate(true).open(&draft)?;
    file.write_all(&image)?;
    file.sync_all()?;
    // The log of a deleted journal must not be replayed into this one.
    match fs::remove_file(dir.join(format!("{FILE}-wal"))) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(fs::rename(draft, dir.join(FILE))?),
    }
}

fn with_schema(connection: Connection) -> rusqlite::Result<Connection> {
    connection.execute_batch(&format!(
        "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
    ))?;
    connection.execute_batch(include_str!("schema.sql"))?;
    Ok(connection)
}

fn connect(dir: &Path) -> Result<Connection, Fault> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(dir.join(FILE), flags)?;
    connection.busy_timeout(Duration::from_secs(10))?;
    connection.set_prepared_statement_cache_capacity(64);
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION_ID, FORMAT) => {}
        (APPLICATION_ID, newer) if newer > FORMAT => return Err(Fault::Newer(newer)),
        _ => return Err(Fault::Corrupt(format!("{FILE} is empty or not ours"))),
    }
    // Each checkpoint costs three syncs, so a catch-up should need few.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 10000; PRAGMA journal_size_limit = 0;",
    )?;
    Ok(connection)
}
