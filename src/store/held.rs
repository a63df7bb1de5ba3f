//! Events that wait for a better version of themselves.

use std::time::Duration;

use super::column::body;
use super::{Fault, Tx, format};
use crate::model::{AgentKey, Event, HomeId, Identity, Millis, WireCreated};

#[derive(Clone, Copy, Debug)]
pub struct Hold {
    pub identity: Identity,
    pub agent: AgentKey,
    pub due: Millis,
}

fn hold(row: &rusqlite::Row<'_>) -> rusqlite::Result<Hold> {
    let identity = Identity {
        fingerprint: row.get(0)?,
        wire_created: WireCreated::new(row.get(1)?),
    };
    Ok(Hold {
        identity,
        agent: row.get(2)?,
        due: row.get(3)?,
    })
}

impl Tx<'_> {
    pub fn holds(&self) -> Result<Vec<Hold>, Fault> {
        self.all(
            "SELECT fingerprint, wire_created, agent, due FROM held",
            [],
            hold,
        )
    }

    /// `None` if it is damaged.
    pub fn held_event(&self, identity: Identity) -> Result<Option<Event>, Fault> {
        let sql = "SELECT body FROM held WHERE fingerprint = ? AND wire_created = ?";
        let key = (identity.fingerprint, identity.wire_created.get());
        let event = self.one(sql, key, |row| body(row, 0))?.flatten();
        if event.is_none() {
            self.set_aside("held event", identity.fingerprint)?;
        }
        Ok(event)
    }

    pub fn hold(&self, hold: Hold, event: &Event) -> Result<(), Fault> {
        let Hold {
            identity,
            agent,
            due,
        } = hold;
        let values = (
            identity.fingerprint,
            identity.wire_created.get(),
            agent,
            due,
            event.call().is_some(),
            format::encode(event),
        );
        self.execute(
            "INSERT OR REPLACE INTO held VALUES (?, ?, ?, ?, ?, ?)",
            values,
        )
        .map(drop)
    }

    pub fn drop_hold(&self, identity: Identity) -> Result<(), Fault> {
        let sql = "DELETE FROM held WHERE fingerprint = ? AND wire_created = ?";
        self.execute(sql, (identity.fingerprint, identity.wire_created.get()))
            .map(drop)
    }

    pub fn end_holds_of(&self, agent: AgentKey) -> Result<(), Fault> {
        self.execute("UPDATE held SET due = 0 WHERE agent = ?", [agent])
            .map(drop)
    }

    pub fn extend_holds(&self, by: Duration) -> Result<(), Fault> {
        self.execute(
            "UPDATE held SET due = due + ? WHERE due > 0",
            [Millis::EPOCH + by],
        )
        .map(drop)
    }

    /// Each hold, with the home of its session.
    pub fn dues(&self) -> Result<Vec<(Hold, Option<HomeId>)>, Fault> {
        let sql = "SELECT fingerprint, wire_created, agent, due, home FROM held
            LEFT JOIN agents ON agents.id = agent LEFT JOIN sessions ON sessions.id = session";
        self.all(sql, [], |row| Ok((hold(row)?, row.get(4)?)))
    }
}
