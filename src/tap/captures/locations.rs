//! Where sessions have been, as hashes, so that an exclusion also finds those that Kimi Code has deleted.

use rusqlite::OptionalExtension;

use super::{CaptureError, Captures};
use crate::model::{Location, Millis, SessionKey};

impl Captures {
    pub(in crate::tap) fn location(&self, session: SessionKey) -> Result<Location, CaptureError> {
        self.read(|db| {
            let sql = "SELECT directories, is_known FROM locations WHERE session = ?";
            let row = db.query_row(sql, [session.0.cast_signed()], |row| row.try_into());
            let Some::<(Vec<u8>, _)>((directories, is_known)) = row.optional()? else {
                return Ok(Location::default());
            };
            Ok(Location {
                directories: postcard::from_bytes(&directories)?,
                is_known,
            })
        })
    }

    pub(in crate::tap) fn remember(
        &self,
        session: &str,
        location: &Location,
    ) -> Result<(), CaptureError> {
        self.write(|db| {
            let row = (
                SessionKey::of(session).0.cast_signed(),
                Millis::now().get(),
                postcard::to_stdvec(&location.directories)?,
                location.is_known,
            );
            db.execute("INSERT OR REPLACE INTO locations VALUES (?, ?, ?, ?)", row)?;
            Ok(())
        })
    }
}
