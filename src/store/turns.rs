//! The outline of each turn, for putting it into its trace.

use super::column::body;
use super::{Fault, Meta, Tx, format};
use crate::model::{SessionKey, SpanId, TurnOutline, Uid};

impl Tx<'_> {
    pub fn turn(&self, id: Uid) -> Result<Option<TurnOutline>, Fault> {
        Ok(self
            .one("SELECT body FROM turns WHERE id = ?", [id.0], |row| {
                body(row, 0)
            })?
            .flatten())
    }

    pub fn turns_of(&self, session: SessionKey) -> Result<Vec<TurnOutline>, Fault> {
        let turns = self.all(
            "SELECT body FROM turns WHERE session = ?",
            [session],
            |row| body(row, 0),
        )?;
        Ok(turns.into_iter().flatten().collect())
    }

    pub fn put_turn(&self, session: SessionKey, turn: &TurnOutline) -> Result<(), Fault> {
        let sql = "INSERT INTO turns VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET awaits_place = ?3, body = ?4 WHERE body != ?4";
        let awaits_place = !turn.is_open && turn.place.is_none();
        self.execute(
            sql,
            (turn.id.0, session, awaits_place, format::encode(turn)),
        )
        .map(drop)
    }

    pub fn drop_turn(&self, id: Uid) -> Result<(), Fault> {
        self.execute("DELETE FROM turns WHERE id = ?", [id.0])
            .map(drop)
    }

    pub fn sessions_awaiting_places(&self) -> Result<Vec<SessionKey>, Fault> {
        let sql = "SELECT DISTINCT session FROM turns INDEXED BY turns_awaiting WHERE awaits_place";
        self.all(sql, [], |row| row.get(0))
    }

    /// Tells the queues that their waiting spans may be ready.
    pub fn note_placements(&self) -> Result<(), Fault> {
        self.set(
            Meta::PLACEMENTS,
            &(self.get(Meta::PLACEMENTS)?.unwrap_or(0) + 1),
        )
    }

    pub fn note_early_span(&self, span: SpanId) -> Result<(), Fault> {
        self.execute("INSERT OR IGNORE INTO early_spans VALUES (?)", [span])
            .map(drop)
    }

    pub fn early_spans(&self) -> Result<Vec<SpanId>, Fault> {
        self.all("SELECT id FROM early_spans", [], |row| row.get(0))
    }
}
