//! Rows that do not decode. Each is counted and passed over, so that it costs nothing but itself.

use std::time::Duration;

use super::column::body;
use super::{Fault, Store, StoreError, Survives, Tx, format};
use crate::model::{Event, Fingerprint, Millis};

/// Nothing can be done about the rows themselves, so they are not reported for ever.
const REPORTED_FOR: Duration = Duration::from_hours(7 * 24);

impl Tx<'_> {
    pub(super) fn set_aside(&self, kind: &str, id: Fingerprint) -> Result<(), Fault> {
        if self.execute(
            "INSERT OR IGNORE INTO set_aside VALUES (?, ?, ?)",
            (kind, id, Millis::now()),
        )? > 0
        {
            tracing::warn!("a damaged {kind} in the state is set aside; all else goes on");
        }
        Ok(())
    }

    pub(super) fn set_event_aside(&self, key: u64) -> Result<(), Fault> {
        self.set_aside("event", Fingerprint(key))
    }

    /// Those that were found in the last week.
    pub fn count_set_aside(&self) -> Result<u64, Fault> {
        self.number(
            "SELECT count(*) FROM set_aside WHERE time > ?",
            [Millis::now() - REPORTED_FOR],
        )
    }

    /// The keys of the damaged events.
    fn find_damage(&self) -> Result<Vec<u64>, Fault> {
        let verdict = self.one("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))?;
        if let Some(verdict) = verdict.filter(|verdict| verdict != "ok") {
            return Err(Fault::Corrupt(verdict.replace('\n', " ")));
        }
        let damaged_key = |row: &rusqlite::Row<'_>| {
            body::<Event>(row, 1)?
                .is_none()
                .then(|| row.get(0))
                .transpose()
        };
        let keys = self.all(
            "SELECT key, body FROM events WHERE NOT is_forgotten",
            [],
            damaged_key,
        )?;
        Ok(keys.into_iter().flatten().collect())
    }

    /// They are repaired when they are next needed.
    fn note_damaged_lists(&self) -> Result<(), Fault> {
        let sql =
            "SELECT body, id, NULL FROM arrivals UNION ALL SELECT body, list, first FROM blocks";
        let damaged = |row: &rusqlite::Row<'_>| {
            let is_whole = row
                .get_ref(0)?
                .as_bytes()
                .ok()
                .and_then(format::checked)
                .is_some();
            let (id, first): (Fingerprint, Option<u64>) = (row.get(1)?, row.get(2)?);
            Ok((!is_whole).then_some((id, first)))
        };
        for (id, first) in self.all(sql, [], damaged)?.into_iter().flatten() {
            match first {
                None => self.set_aside("list of arrivals", id)?,
                Some(first) => self.set_aside("block", id.and_number(first))?,
            }
        }
        Ok(())
    }
}

impl Store {
    /// Reads every page, event and list. Returns how many damaged rows have lately been found.
    pub fn check_integrity(&self) -> Result<u64, StoreError> {
        let events = self.read(|tx| tx.find_damage())?;
        self.write(Survives::Kill, |tx| {
            events.iter().try_for_each(|key| tx.set_event_aside(*key))?;
            tx.note_damaged_lists()?;
            tx.count_set_aside()
        })
    }
}
