//! The captures on disk, in a folder of their own beside the journal.

mod chunks;
mod file;
mod locations;
mod removal;

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Row};

pub use self::file::CaptureError;
use self::file::Fault;
pub use self::removal::Limits;
use super::{Attempt, AttemptId, Capture};
use crate::model::{Fingerprint, Name};

/// Holds nothing open: each call is one transaction, so any number of processes can share the file.
#[derive(Clone, Debug)]
pub struct Captures {
    dir: PathBuf,
}

/// Differs after any change to the captures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Revision(pub i64);

impl Captures {
    pub fn in_state(state_dir: &Path) -> Self {
        Self {
            dir: state_dir.join("captures"),
        }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn revision(&self) -> Result<Revision, CaptureError> {
        let sql = "SELECT number FROM revision";
        self.read(|db| Ok(Revision(db.query_row(sql, [], |row| row.get(0))?)))
    }

    /// A session's attempts, oldest first, with no look at their bodies. With `None`, those of no
    /// known session, which only their `response_id` ties to a call.
    pub fn list(&self, session: Option<&str>) -> Result<Vec<(AttemptId, Attempt)>, CaptureError> {
        self.read(|db| {
            let mut query = db.prepare(
                "SELECT facts, session, id FROM attempts WHERE session IS ? ORDER BY started, id",
            )?;
            let rows = query.query_and_then([session], |row| {
                Ok((AttemptId(row.get(2)?), attempt_of(row)?))
            })?;
            // One damaged row does not hide the others.
            rows.filter(|row| !matches!(row, Err(Fault::Damaged)))
                .collect()
        })
    }

    /// The sessions that have attempts.
    pub fn sessions(&self) -> Result<Vec<Name>, CaptureError> {
        self.read(|db| {
            let mut query =
                db.prepare("SELECT DISTINCT session FROM attempts WHERE session IS NOT NULL")?;
            let names = query.query_map([], |row| Ok(Name::new(&row.get::<_, String>(0)?)))?;
            Ok(names.collect::<Result<_, _>>()?)
        })
    }

    /// `None` if it has been removed since it was listed.
    pub fn load(&self, id: AttemptId) -> Result<Option<Capture>, CaptureError> {
        self.read(|db| {
            let mut query = db.prepare(
                "SELECT facts, session, request, checksum, response
                 FROM attempts JOIN bodies USING (id) WHERE id = ?",
            )?;
            let mut rows = query.query_and_then([id.0], |row| capture_of(db, row))?;
            rows.next().transpose()
        })
    }

    /// `process` is the same for all attempts of one process. One that names no session gets the
    /// session that its process named last, or else the one that it names next.
    pub fn add(&self, capture: &Capture, process: u32) -> Result<AttemptId, CaptureError> {
        self.write(|db| insert(db, capture, process))
    }

    /// Takes in more of the response. An attempt that has been removed stays so.
    pub fn update(&self, id: AttemptId, capture: &Capture) -> Result<(), CaptureError> {
        self.write(|db| {
            let facts = serde_json::to_string(&capture.attempt)?;
            // After a damaged file was begun anew, the id can be another attempt's.
            let sql = "UPDATE attempts SET facts = ? WHERE id = ? AND started = ?";
            if db.execute(sql, (facts, id.0, capture.attempt.started.get()))? == 0 {
                return Ok(());
            }
            db.execute(
                "UPDATE bodies SET response = ? WHERE id = ?",
                (chunks::compress(&capture.response)?, id.0),
            )?;
            Ok(())
        })
    }
}

fn insert(db: &Connection, capture: &Capture, process: u32) -> Result<AttemptId, Fault> {
    let attempt = &capture.attempt;
    let session = match &attempt.session {
        Some(session) => Some(session.to_string()),
        None => last_session(db, process)?,
    };
    db.execute(
        "UPDATE attempts SET session = ? WHERE session IS NULL AND process = ?",
        (&session, process),
    )?;
    let (started, facts) = (attempt.started.get(), serde_json::to_string(attempt)?);
    db.execute(
        "INSERT INTO attempts VALUES (NULL, ?, ?, ?, ?, ?)",
        (started, process, session, attempt.names_session, facts),
    )?;
    let id = db.last_insert_rowid();
    db.execute(
        "INSERT INTO bodies VALUES (?, ?, ?, ?)",
        (
            id,
            chunks::store(db, &capture.request)?,
            checksum(&capture.request),
            chunks::compress(&capture.response)?,
        ),
    )?;
    Ok(AttemptId(id.cast_unsigned()))
}

fn last_session(db: &Connection, process: u32) -> rusqlite::Result<Option<String>> {
    let sql = "SELECT session FROM attempts WHERE process = ? AND names_session ORDER BY id DESC";
    db.query_row(sql, [process], |row| row.get(0)).optional()
}

fn checksum(request: &[u8]) -> [u8; 8] {
    Fingerprint::of(request).0.to_le_bytes()
}

/// Of a row that begins with `facts` and `session`.
fn attempt_of(row: &Row) -> Result<Attempt, Fault> {
    let facts: String = row.get(0)?;
    Ok(Attempt {
        session: row.get::<_, Option<String>>(1)?.as_deref().map(Name::new),
        ..serde_json::from_str(&facts)?
    })
}

fn capture_of(db: &Connection, row: &Row) -> Result<Capture, Fault> {
    let request = chunks::load(db, &row.get::<_, Vec<u8>>(2)?)?;
    if row.get::<_, Vec<u8>>(3)? != checksum(&request) {
        return Err(Fault::Damaged);
    }
    Ok(Capture {
        attempt: attempt_of(row)?,
        request,
        response: chunks::expand(&row.get::<_, Vec<u8>>(4)?)?,
    })
}
