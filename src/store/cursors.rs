//! How far each wire has been read.

use foldhash::HashMap;

use super::column::body;
use super::{Fault, Tx, format};
use crate::model::{AgentKey, Fingerprint, HomeId, Losses, WireId};

#[derive(Clone, Copy, Debug)]
pub struct KnownWire {
    pub home: HomeId,
    /// Of the file as it was when last read to its end.
    pub stamp: Option<Fingerprint>,
}

#[derive(Clone, Debug)]
pub struct CursorRow {
    pub wire: WireId,
    pub known: KnownWire,
    pub agent: AgentKey,
    pub losses: Losses,
    /// Without them, a wire that changes is read from its beginning.
    pub bytes: Option<Vec<u8>>,
}

impl Tx<'_> {
    pub fn known_wires(&self) -> Result<HashMap<WireId, KnownWire>, Fault> {
        let read = |row: &rusqlite::Row<'_>| {
            Ok((
                row.get(0)?,
                KnownWire {
                    home: row.get(1)?,
                    stamp: row.get(2)?,
                },
            ))
        };
        Ok(self
            .all("SELECT wire, home, stamp FROM cursors", [], read)?
            .into_iter()
            .collect())
    }

    /// The bytes of a wire's cursor, unless it has none or they are damaged. `None` for a new wire.
    pub fn cursor(&self, wire: WireId) -> Result<Option<Option<Vec<u8>>>, Fault> {
        self.one("SELECT body FROM cursors WHERE wire = ?", [wire], |row| {
            let bytes = row.get_ref(0)?.as_bytes().ok().and_then(format::checked);
            Ok(bytes.map(<[u8]>::to_vec))
        })
    }

    pub fn put_cursor(&self, row: &CursorRow) -> Result<(), Fault> {
        // An index is rewritten whenever its column is named, so the usual case names few.
        let update = "UPDATE cursors SET stamp = ?2, body = ?4 WHERE wire = ?1 AND losses IS ?3";
        let losses = Some(&row.losses)
            .filter(|losses| **losses != Losses::default())
            .map(format::encode);
        let bytes = row.bytes.as_deref().map(format::with_checksum);
        if self.execute(update, (row.wire, row.known.stamp, &losses, &bytes))? == 0 {
            let values = (
                row.wire,
                row.known.home,
                row.agent,
                row.known.stamp,
                losses,
                bytes,
            );
            self.execute(
                "INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?, ?, ?)",
                values,
            )?;
        }
        Ok(())
    }

    /// Returns the wire's agent, unless that has another wire: a session that was moved goes on there.
    pub fn drop_cursor(&self, wire: WireId) -> Result<Option<AgentKey>, Fault> {
        let sql =
            "SELECT agent FROM cursors AS own WHERE wire = ?1 AND agent IN (SELECT agent FROM held)
                   AND NOT EXISTS (SELECT 1 FROM cursors WHERE agent = own.agent AND wire != ?1)";
        let agent = self.one(sql, [wire], |row| row.get(0))?;
        self.execute("DELETE FROM cursors WHERE wire = ?", [wire])?;
        Ok(agent)
    }

    pub fn losses(&self) -> Result<Losses, Fault> {
        let mut total = Losses::default();
        let sql = "SELECT losses FROM cursors INDEXED BY cursors_losses WHERE losses IS NOT NULL";
        for losses in self
            .all(sql, [], |row| body::<Losses>(row, 0))?
            .into_iter()
            .flatten()
        {
            total += losses;
        }
        Ok(total)
    }
}
