//! Every way in which captures go: the limits, `forget`, exclusions and damage.

use std::fs;
use std::time::Duration;

use rusqlite::Connection;

use super::file::SCHEMA;
use super::{Capture, CaptureError, Captures, Fault, chunks, insert};
use crate::kimi::layout::is_absence;
use crate::model::{Millis, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub age: Duration,
    pub bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            age: Duration::from_hours(14 * 24),
            bytes: 500_000_000,
        }
    }
}

impl Captures {
    /// False if `capture` would push out all others, and then itself.
    pub(in crate::tap) fn has_room_for(
        &self,
        capture: &Capture,
        limits: Limits,
    ) -> Result<bool, CaptureError> {
        // The rest is for what a file in use has beside its attempts.
        let room = limits.bytes - limits.bytes / 10;
        if (capture.request.len() + capture.response.len()) as u64 <= room / 4 {
            return Ok(true);
        }
        self.naming_the_file(|| {
            let alone = Connection::open_in_memory()?;
            alone.execute_batch(SCHEMA)?;
            insert(&alone, capture, 0)?;
            Ok(size(&alone)? <= room)
        })
    }

    /// Removes the oldest attempts until both limits hold.
    pub fn trim(&self, limits: Limits, now: Millis) -> Result<(), CaptureError> {
        let oldest = (now - limits.age).get();
        let is_over = self.read(|db| {
            let sql = "SELECT EXISTS (SELECT * FROM attempts WHERE started < ?)";
            Ok(db.query_row(sql, [oldest], |row| row.get(0))? || size(db)? > limits.bytes)
        })?;
        if !is_over {
            return Ok(());
        }
        self.write(|db| {
            db.execute("DELETE FROM locations WHERE seen < ?", [oldest])?;
            db.execute("DELETE FROM attempts WHERE started < ?", [oldest])?;
            loop {
                sweep(db)?;
                if size(db)? <= limits.bytes {
                    return Ok(());
                }
                // A tenth at a time, since a sweep reads the list of every request.
                let sql = "DELETE FROM attempts WHERE id IN (SELECT id FROM attempts
                           ORDER BY started, id LIMIT (SELECT count(*) / 10 + 1 FROM attempts))";
                if db.execute(sql, [])? == 0 {
                    return Ok(());
                }
            }
        })
    }

    /// Returns how many attempts it removed. With a session go those that may be its own: they name
    /// none, and came from a process that worked on it or on no known one.
    pub fn forget(&self, before: Millis, session: Option<&str>) -> Result<usize, CaptureError> {
        self.erase(|db| {
            let sql = "DELETE FROM attempts WHERE started < ?1 AND (
                           ?2 IS NULL OR session = ?2 OR session IS NULL OR NOT names_session
                           AND process IN (SELECT process FROM attempts WHERE session = ?2))";
            Ok(db.execute(sql, (before.get(), session))?)
        })
    }

    /// An attempt that names no session may be of any that is excluded.
    pub(in crate::tap) fn remove_with_unnamed(
        &self,
        sessions: &[Name],
    ) -> Result<(), CaptureError> {
        let removed = self.erase(|db| {
            let mut removed = db.execute("DELETE FROM attempts WHERE NOT names_session", [])?;
            for session in sessions {
                removed += db.execute("DELETE FROM attempts WHERE session = ?", [&**session])?;
            }
            Ok(removed)
        });
        removed.map(drop)
    }

    /// Removes all. It is the only way to be rid of what a damaged file holds.
    pub fn discard(&self) -> Result<(), CaptureError> {
        self.naming_the_file(|| {
            for file in [self.file(), self.file().with_extension("sqlite-journal")] {
                match fs::remove_file(file) {
                    Err(error) if !is_absence(&error) => Err(error)?,
                    _ => {}
                }
            }
            Ok(())
        })
    }

    /// Also writes the file anew, since a page can keep a copy of a row that was moved.
    fn erase(
        &self,
        delete: impl FnOnce(&Connection) -> Result<usize, Fault>,
    ) -> Result<usize, CaptureError> {
        if !self.read(|_| Ok(true))? {
            return Ok(0);
        }
        let removed = self.write(|db| {
            let removed = delete(db)?;
            if removed > 0 {
                sweep(db)?;
            }
            Ok(removed)
        })?;
        if removed > 0 {
            self.naming_the_file(|| Ok(self.connect()?.execute_batch("VACUUM")?))?;
        }
        Ok(removed)
    }
}

/// What the file will take after this transaction.
fn size(db: &Connection) -> Result<u64, Fault> {
    let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, u64>(0));
    Ok(pragma("page_count")?.saturating_sub(pragma("freelist_count")?) * pragma("page_size")?)
}

/// Removes what only removed attempts used.
fn sweep(db: &Connection) -> Result<(), Fault> {
    db.execute(
        "DELETE FROM bodies WHERE id NOT IN (SELECT id FROM attempts)",
        [],
    )?;
    chunks::remove_unused(db)
}
