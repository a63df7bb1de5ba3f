//! Deletes events, and keeps only what stops them from being stored and sent again.

use foldhash::HashSet;

use super::blocks::Kind;
use super::column::body;
use super::format::{self, Identified};
use super::tallies::Tallies;
use super::{Entry, EventWriter, Fault, Meta, Tx};
use crate::model::{AgentKey, Event, Millis, SessionKey};

const EVENTS_AT_ONCE: usize = 16_384;

/// The events that meet both conditions.
#[derive(Clone, Copy, Debug)]
pub struct Forgetting {
    pub before: Millis,
    pub session: Option<SessionKey>,
}

impl Tx<'_> {
    /// Returns how many events it deleted. Their bytes are gone from the file after [`super::Store::scrub`].
    pub fn forget(&self, what: Forgetting) -> Result<u64, Fault> {
        let sql = "SELECT id FROM agents WHERE ?1 IS NULL OR session = ?1";
        let agents: HashSet<AgentKey> = self
            .all(sql, [what.session], |row| row.get(0))?
            .into_iter()
            .collect();
        let keys = self.blank_events(what)?;
        let held = self.forget_held(what, &agents)?;
        self.forget_deliveries(&keys)?;
        self.forget_turns(what)?;
        if let Some(session) = what.session {
            let sql = "INSERT INTO forgotten_sessions VALUES (?1, ?2) ON CONFLICT DO UPDATE SET until = max(until, ?2)";
            self.execute(sql, (session, what.before.min(Millis::now())))?;
        }
        self.forget_empty_sessions(what)?;
        self.set(Meta::NEEDS_SCRUB, &true)?;
        Ok(keys.len() as u64 + held)
    }

    /// What `session` did before this time is not to be stored.
    pub fn forgotten_until(&self, session: SessionKey) -> Result<Option<Millis>, Fault> {
        self.one(
            "SELECT until FROM forgotten_sessions WHERE id = ?",
            [session],
            |row| row.get(0),
        )
    }

    /// Returns their keys, in order.
    fn blank_events(&self, what: Forgetting) -> Result<Vec<u64>, Fault> {
        let sql = "SELECT key, body FROM events WHERE key > ?1 AND key < ?2 AND NOT is_forgotten
            AND (?3 IS NULL OR agent IN (SELECT id FROM agents WHERE session = ?3)) ORDER BY key LIMIT ?4";
        let (mut keys, mut tallies) = (Vec::new(), Tallies::default());
        loop {
            let values = (
                keys.last().copied().unwrap_or(0),
                what.before.nanos(),
                what.session,
                EVENTS_AT_ONCE,
            );
            let rows = self.all(sql, values, |row| Ok((row.get(0)?, body::<Event>(row, 1)?)))?;
            if rows.is_empty() {
                return tallies.save(self).map(|()| keys);
            }
            for (key, event) in rows {
                // One that is damaged has no identity left, but still takes its place.
                let tombstone = event.map_or_else(Vec::new, |event| {
                    tallies.add(&event, -1);
                    format::encode(&Identified {
                        identity: event.identity,
                    })
                });
                self.execute(
                    "UPDATE events SET is_forgotten = 1, body = ? WHERE key = ?",
                    (tombstone, key),
                )?;
                keys.push(key);
            }
        }
    }

    fn forget_held(&self, what: Forgetting, agents: &HashSet<AgentKey>) -> Result<u64, Fault> {
        let (mut events, mut count) = (EventWriter::new(self)?, 0);
        for hold in self
            .holds()?
            .into_iter()
            .filter(|hold| agents.contains(&hold.agent))
        {
            if let Some(event) = self
                .held_event(hold.identity)?
                .filter(|event| event.time < what.before)
            {
                events.bar(hold.agent, event.identity, event.time)?;
                self.drop_hold(hold.identity)?;
                // A cursor has its own copy of what is held.
                self.execute(
                    "UPDATE cursors SET body = NULL WHERE agent = ?",
                    [hold.agent],
                )?;
                count += 1;
            }
        }
        Ok(count)
    }

    fn forget_deliveries(&self, keys: &[u64]) -> Result<(), Fault> {
        let mut changed = Vec::new();
        self.arrivals(0, |row, arrivals| {
            let mut arrivals = arrivals.map_or_else(|| self.rebuild_arrivals(row), Ok)?;
            let before = arrivals.len();
            arrivals.retain(|(key, _)| keys.binary_search(key).is_err());
            changed.extend((arrivals.len() < before).then(|| (format::encode(&arrivals), row)));
            Ok(())
        })?;
        for values in changed {
            self.execute("UPDATE arrivals SET body = ? WHERE id = ?", values)?;
        }
        let positions = Vec::from_iter(keys.iter().copied().flat_map(Entry::positions_of));
        for list in self.lists(Kind::Entries)? {
            list.remove::<Entry>(&positions)?;
        }
        self.unseal_everywhere(&positions)
    }

    /// What is left of a turn that began before the limit goes out with no root.
    fn forget_turns(&self, what: Forgetting) -> Result<(), Fault> {
        let sessions = what
            .session
            .map_or_else(|| self.session_keys(), |session| Ok(vec![session]))?;
        for session in sessions {
            for turn in self
                .turns_of(session)?
                .iter()
                .filter(|turn| turn.span.start < what.before)
            {
                self.drop_turn(turn.id)?;
            }
        }
        self.note_placements()
    }

    /// A session keeps its row, which has only hashes: an exclusion must go on covering it.
    fn forget_empty_sessions(&self, what: Forgetting) -> Result<(), Fault> {
        let sql = "SELECT DISTINCT session FROM agents WHERE (?1 IS NULL OR session = ?1) AND session NOT IN (
            SELECT session FROM agents WHERE id IN (SELECT agent FROM events WHERE NOT is_forgotten UNION SELECT agent FROM held))";
        let empty: HashSet<SessionKey> = self
            .all(sql, [what.session], |row| row.get(0))?
            .into_iter()
            .collect();
        self.forget_shares(&empty)?;
        self.execute("CREATE TEMP TABLE empty (session INTEGER PRIMARY KEY)", [])?;
        for session in empty {
            self.execute("INSERT INTO empty VALUES (?)", [session])?;
            self.erase_project(session)?;
        }
        let sql = "DELETE FROM series WHERE session IN empty RETURNING queue, body";
        for (queue, series) in self.all(sql, [], |row| Ok((row.get(0)?, body(row, 1)?)))? {
            series.map_or(Ok(()), |series| self.keep_values(queue, series))?;
        }
        Ok(self.connection.execute_batch(
            "DELETE FROM tallies WHERE calls <= 0;
             UPDATE cursors SET body = NULL WHERE agent IN (SELECT id FROM agents WHERE session IN empty);
             DELETE FROM agents WHERE session IN empty;
             DROP TABLE empty;",
        )?)
    }
}
