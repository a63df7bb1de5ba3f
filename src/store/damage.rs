//! Rows that do not decode. Each is counted and passed over, so that it costs nothing but itself.

use super::column::body;
use super::{Fault, Tx};
use crate::model::{Event, Fingerprint, Millis, NANOS_PER_MILLI};

const EVENT: &str = "event";

impl Tx<'_> {
    pub(super) fn set_aside(&self, kind: &str, id: Fingerprint) -> Result<(), Fault> {
        self.note_damage(kind, id, Millis::now())
    }

    pub(super) fn set_event_aside(&self, key: u64) -> Result<(), Fault> {
        self.note_damage(EVENT, Fingerprint(key), Millis::new(key / NANOS_PER_MILLI))
    }

    fn note_damage(&self, kind: &str, id: Fingerprint, time: Millis) -> Result<(), Fault> {
        if self.execute(
            "INSERT OR IGNORE INTO set_aside VALUES (?, ?, ?)",
            (kind, id, time),
        )? > 0
        {
            tracing::warn!("a damaged {kind} in the state is set aside; all else goes on");
        }
        Ok(())
    }

    pub fn count_set_aside(&self) -> Result<u64, Fault> {
        self.number("SELECT count(*) FROM set_aside", [])
    }

    /// Reads every page and every event. Returns how many rows are damaged, set aside or not.
    pub fn check_integrity(&self) -> Result<u64, Fault> {
        let verdict = self.one("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))?;
        if let Some(verdict) = verdict.filter(|verdict| verdict != "ok") {
            return Err(Fault::Corrupt(verdict.replace('\n', " ")));
        }
        let sql = "SELECT body FROM events WHERE NOT is_forgotten AND key NOT IN (SELECT id FROM set_aside WHERE kind = ?)";
        let are_whole = self.all(sql, [EVENT], |row| Ok(body::<Event>(row, 0)?.is_some()))?;
        let unnoticed = are_whole.into_iter().filter(|is_whole| !is_whole).count();
        Ok(self.count_set_aside()? + unnoticed as u64)
    }
}
