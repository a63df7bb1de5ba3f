//! Creating, locking and checking the journal's file.

use std::cell::Cell;
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use super::{Fault, Meta, Owned, Store, StoreError, Survives, migrate};
use crate::model::{Fingerprint, Millis};
use crate::platform;

/// Raise it with any change to the schema, and add a step to the ladder in `migrate`.
pub(super) const FORMAT: u32 = 2;
const APPLICATION_ID: u32 = u32::from_be_bytes(*b"KOTL");
/// A commit writes each page that it touches whole, and most touch a row or two of several tables.
const PAGE_BYTES: u32 = 1024;
const USE_LOG: &str = "PRAGMA journal_mode = WAL";
const FILE: &str = "journal.sqlite";
const LOCK: &str = "lock";

impl Store {
    /// Opens, migrates or creates the state, as the one process that reads wires and delivers.
    pub fn own(dir: &Path) -> Result<Self, StoreError> {
        let open = || {
            platform::create_private_dir(dir)?;
            let mut lock = lock(dir)?;
            // The lock file is empty until there has been a journal.
            match (dir.join(FILE).try_exists()?, lock.metadata()?.len()) {
                (false, 0) => replace(dir, |_| Ok(()))?,
                (false, _) => return Err(Fault::Corrupt(format!("{FILE} is missing"))),
                (true, _) => {}
            }
            if lock.metadata()?.len() == 0 {
                writeln!(lock, "{FILE}")?;
            }
            let (mut connection, format) = connect(dir)?;
            if format < FORMAT {
                replace(dir, |new| {
                    migrate::upgrade(&connection, format, new)?;
                    // All of the old journal must be in its file before its log is removed.
                    empty_log(&connection)?;
                    connection.close().map_err(|(_, error)| error.into())
                })?;
                connection = connect(dir)?.0;
            }
            connection.execute_batch(USE_LOG)?;
            let owned = Owned {
                _lock: lock,
                file_ids: file_ids(dir)?,
            };
            Ok(Self::new(connection, dir.to_owned(), Some(owned)))
        };
        open().map_err(|fault| StoreError::new(dir, fault))
    }

    /// Opens an existing state to look at it. One of an older format is left as it is.
    pub fn inspect(dir: &Path) -> Result<Self, StoreError> {
        let open = || {
            let (connection, format) = connect(dir)?;
            if format == FORMAT {
                return Ok(connection);
            }
            let copy = nameless()?;
            migrate::upgrade(&connection, format, &copy).map(|()| copy)
        };
        let connection = open().map_err(|fault| StoreError::new(dir, fault))?;
        Ok(Self::new(connection, dir.to_owned(), None))
    }

    /// As [`Store::inspect`], but `None` for an older format, which takes long to read.
    pub fn inspect_if_current(dir: &Path) -> Result<Option<Self>, StoreError> {
        let (connection, format) = connect(dir).map_err(|fault| StoreError::new(dir, fault))?;
        Ok((format == FORMAT).then(|| Self::new(connection, dir.to_owned(), None)))
    }

    /// Opens an existing state to change it: as its owner, or else beside that.
    pub fn own_or_visit(dir: &Path) -> Result<Self, StoreError> {
        let visit = || connect(dir).map_err(|fault| StoreError::new(dir, fault));
        visit()?;
        match Self::own(dir) {
            Err(
                in_use @ StoreError {
                    fault: Fault::InUse,
                    ..
                },
            ) => match visit()? {
                (connection, FORMAT) => Ok(Self::new(connection, dir.to_owned(), None)),
                _ => Err(in_use),
            },
            owned => owned,
        }
    }

    /// A journal that vanishes with the process.
    pub fn temporary() -> Result<Self, StoreError> {
        let dir = std::env::temp_dir();
        let connection = nameless().map_err(|fault| StoreError::new(&dir, fault))?;
        Ok(Self::new(connection, dir, None))
    }

    fn new(connection: Connection, dir: PathBuf, owned: Option<Owned>) -> Self {
        connection.set_prepared_statement_cache_capacity(128);
        Self {
            connection,
            dir,
            survives: Cell::new(None),
            owned,
        }
    }

    /// For `work` that adds much. Through the write-ahead log each page is written twice, and
    /// without it once; other processes then wait for a commit before they can read.
    pub fn in_bulk<T>(&self, work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
        // It fails while another process has the journal open, and the log then stays.
        if !self.is_owned()
            || self
                .connection
                .execute_batch("PRAGMA journal_mode = DELETE")
                .is_err()
        {
            return work();
        }
        let outcome = work();
        self.connection.execute_batch(USE_LOG)?;
        outcome
    }

    pub fn is_owned(&self) -> bool {
        self.owned.is_some()
    }

    pub fn has_running_owner(&self) -> bool {
        Self::is_in_use(&self.dir)
    }

    /// Whether a process owns the state in `dir`.
    pub fn is_in_use(dir: &Path) -> bool {
        platform::is_locked(&dir.join(LOCK))
    }

    /// Fails if the files that we own are no longer at their place. Another process could then
    /// start a second state there, and send everything again.
    pub fn check_in_place(&self) -> Result<(), StoreError> {
        match (
            &self.owned,
            self.owned.as_ref().map(|_| file_ids(&self.dir)),
        ) {
            (Some(owned), Some(Ok(ids))) if ids != owned.file_ids => {
                Err(self.error(Fault::Vanished))
            }
            (_, Some(Err(error))) if error.kind() == ErrorKind::NotFound => {
                Err(self.error(Fault::Vanished))
            }
            _ => Ok(()),
        }
    }

    /// Changes when the journal is copied, as a restore from a backup does.
    pub fn file_fingerprint(&self) -> Fingerprint {
        let of = |path: &Path| -> std::io::Result<_> {
            let metadata = path.metadata()?;
            let created = metadata.created().map_or(Millis::EPOCH, Millis::from);
            Ok(Fingerprint(platform::file_id(path, &metadata)?).and_number(created.get()))
        };
        of(&self.dir.join(FILE)).unwrap_or_default()
    }

    /// Rewrites the file if something was erased from it: SQLite leaves deleted rows in place.
    pub fn scrub(&self) -> Result<(), StoreError> {
        if self.read(|tx| tx.get(Meta::NEEDS_SCRUB))? != Some(true) {
            return Ok(());
        }
        self.write(Survives::PowerLoss, |tx| tx.drop_unused_projects())?;
        let rewrite = || {
            self.connection.execute_batch("VACUUM")?;
            empty_log(&self.connection)
        };
        rewrite().map_err(|fault| self.error(fault))?;
        self.write(Survives::Kill, |tx| tx.set(Meta::NEEDS_SCRUB, &false))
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

fn file_ids(dir: &Path) -> std::io::Result<[u64; 2]> {
    let id = |name| {
        let path = dir.join(name);
        platform::file_id(&path, &path.metadata()?)
    };
    Ok([id(FILE)?, id(LOCK)?])
}

/// Makes a new journal, which gets its name only when `fill` has made it whole. So a kill leaves
/// the old one or the new one, and an empty file is damage and never a new state.
fn replace(dir: &Path, fill: impl FnOnce(&Connection) -> Result<(), Fault>) -> Result<(), Fault> {
    let draft = dir.join(format!("{FILE}.new"));
    let mut file = platform::private_file().truncate(true).open(&draft)?;
    let connection = Connection::open(&draft)?;
    connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")?;
    create_tables(&connection)?;
    fill(&connection)?;
    connection.close().map_err(|(_, error)| error)?;
    // The header's two version bytes, which say that the file uses a write-ahead log.
    std::io::Seek::seek(&mut file, std::io::SeekFrom::Start(18))?;
    file.write_all(&[2, 2])?;
    file.sync_all()?;
    drop(file);
    // The log of another journal must not be replayed into this one.
    for ending in ["wal", "shm", "journal"] {
        match fs::remove_file(dir.join(format!("{FILE}-{ending}"))) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
    }
    Ok(fs::rename(draft, dir.join(FILE))?)
}

/// SQLite spills it to a file that has no name.
fn nameless() -> Result<Connection, Fault> {
    let connection = Connection::open("")?;
    create_tables(&connection).map(|()| connection)
}

fn create_tables(connection: &Connection) -> Result<(), Fault> {
    let schema = include_str!("schema.sql");
    Ok(connection.execute_batch(&format!(
        "PRAGMA page_size = {PAGE_BYTES}; BEGIN; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; {schema} COMMIT;"
    ))?)
}

fn empty_log(connection: &Connection) -> Result<(), Fault> {
    let is_busy = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    if is_busy {
        Err(Fault::Other("another process is reading it".to_owned()))
    } else {
        Ok(())
    }
}

/// With the file's format.
fn connect(dir: &Path) -> Result<(Connection, u32), Fault> {
    if !dir.join(FILE).try_exists()? {
        return Err(Fault::Missing);
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(dir.join(FILE), flags)?;
    connection.busy_timeout(Duration::from_secs(10))?;
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    let format = match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION_ID, format @ 1..=FORMAT) => format,
        (APPLICATION_ID, newer) if newer > FORMAT => return Err(Fault::Newer(newer)),
        _ => return Err(Fault::Corrupt(format!("{FILE} is empty or not ours"))),
    };
    // Each checkpoint costs three syncs, so a catch-up should need few.
    let log_pages = (40 << 20) / PAGE_BYTES;
    connection.execute_batch(&format!(
        "PRAGMA wal_autocheckpoint = {log_pages}; PRAGMA journal_size_limit = 0;"
    ))?;
    Ok((connection, format))
}
