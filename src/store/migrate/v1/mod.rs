//! Format 1 had one queue, which becomes that of the destination `default`.
//!
//! Its events had their price, which now goes into the seal of each that may have arrived. They
//! could also have text that a model wrote, so every name is held to its shape on the way.

mod marks;
mod reader;
mod series;
mod tools;

use std::collections::HashMap;

use self::marks::{Marks, Queues};
use self::reader::{OldEvent, OldOrigin, Reader};
use self::tools::KnownTools;
use crate::model::{
    AgentKey, Delegation, Detail, Fingerprint, Installation, Interval, Location, Losses, Millis,
    Origin, SessionKey, TurnOutline, Uid, shape,
};
use crate::store::meta::Installed;
use crate::store::{CursorRow, EventWriter, Fault, Hold, KnownWire, Meta, Tx};

type Origins = HashMap<Fingerprint, Origin>;

pub fn copy(old: &Tx<'_>, new: &Tx<'_>) -> Result<(), Fault> {
    copy_installation(old, new)?;
    let origins = copy_origins(old, new)?;
    let tools = KnownTools::of(old)?;
    let queues = Queues::copy(old, new)?;
    let mut turn_ends = HashMap::new();
    copy_events(old, new, &origins, &tools, &queues, &mut turn_ends)?;
    copy_held(old, new, &tools)?;
    copy_turns(old, new, &turn_ends)?;
    copy_cursors(old, new)?;
    series::copy(old, new, queues.metrics(), &tools)
}

fn meta<T>(
    old: &Tx<'_>,
    name: &str,
    read: impl FnOnce(&mut Reader<'_>) -> Option<T>,
) -> Result<Option<T>, Fault> {
    Ok(old
        .one("SELECT body FROM meta WHERE name = ?", [name], |row| {
            Reader::column(row, 0, read)
        })?
        .flatten())
}

fn copy_installation(old: &Tx<'_>, new: &Tx<'_>) -> Result<(), Fault> {
    let Some((user_id, instance_id, machine)) = meta(old, "installation", |input| input.take())?
    else {
        return Ok(());
    };
    let ids = Installation {
        user_id,
        instance_id,
        counter_instance_id: instance_id,
    };
    new.set(
        Meta::INSTALLED,
        &Installed {
            ids,
            machine: Fingerprint(machine),
            file: None,
        },
    )
}

fn copy_origins(old: &Tx<'_>, new: &Tx<'_>) -> Result<Origins, Fault> {
    let home = |row: &rusqlite::Row<'_>| {
        Ok((
            row.get::<_, i64>(0)?,
            row.get::<_, String>(1)?,
            row.get::<_, i64>(2)?,
        ))
    };
    for home in old.all("SELECT id, path, first_seen FROM homes", [], home)? {
        new.execute("INSERT INTO homes VALUES (?, ?, ?)", home)?;
    }
    let mut origins = Origins::new();
    let read = |row: &rusqlite::Row<'_>| {
        Ok((
            row.get(0)?,
            row.get(1)?,
            Reader::column(row, 2, Reader::origin)?,
        ))
    };
    for (id, home, origin) in old.all("SELECT id, home, body FROM origins", [], read)? {
        let Some(OldOrigin {
            origin,
            directories,
        }) = origin
        else {
            continue;
        };
        let mut location = new.location(origin.session_key())?;
        location.merge(&Location {
            is_known: !directories.is_empty(),
            directories,
        });
        new.put_session(
            origin.session_key(),
            home,
            &location,
            origin.project.as_ref(),
        )?;
        new.put_agent(&origin)?;
        origins.insert(id, origin);
    }
    Ok(origins)
}

fn each_event(
    old: &Tx<'_>,
    mut each: impl FnMut(u64, Fingerprint, Option<OldEvent>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut select = old
        .connection
        .prepare("SELECT key, origin, body FROM events ORDER BY key")?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        each(
            row.get(0)?,
            row.get(1)?,
            Reader::column(row, 2, Reader::event)?,
        )?;
    }
    Ok(())
}

fn copy_events(
    old: &Tx<'_>,
    new: &Tx<'_>,
    origins: &Origins,
    tools: &KnownTools,
    queues: &Queues,
    turn_ends: &mut HashMap<Uid, Millis>,
) -> Result<(), Fault> {
    let (mut events, mut marks) = (EventWriter::new(new)?, Marks::new(old, new, queues));
    let mut decisions = Vec::new();
    each_event(old, |key, origin, stored| {
        let (Some(origin), Some(mut stored)) = (origins.get(&origin), stored) else {
            new.execute("INSERT INTO events VALUES (?, 0, 0, x'')", [key])?;
            return new.set_event_aside(key);
        };
        tools.scrub(&mut stored);
        let event = &stored.event;
        events.put(key, origin.agent_key(), event)?;
        events.announce(key, event, event.streams());
        match &event.detail {
            // Its identity had its place among the open tools, so a new reading gives it another.
            Detail::Decision(made) => {
                let mut identity = event.identity;
                identity.fingerprint = made.fingerprint(event.time, &origin.agent);
                decisions.push((origin.agent_key(), identity, event.time));
            }
            Detail::Turn(turn) => {
                turn_ends.insert(event.uid(), turn.end);
                turn.unfinished
                    .iter()
                    .try_for_each(|open| new.note_early_span(open.span_id))?;
            }
            _ => {}
        }
        marks.copy(key, origin, &stored)
    })?;
    marks.flush()?;
    for (agent, identity, time) in decisions {
        events.bar(agent, identity, time)?;
    }
    events.finish(new)?;
    queues.admit_all(new)
}

fn copy_held(old: &Tx<'_>, new: &Tx<'_>, tools: &KnownTools) -> Result<(), Fault> {
    let read = |row: &rusqlite::Row<'_>| {
        Ok((
            row.get(0)?,
            row.get(1)?,
            row.get(2)?,
            Reader::column(row, 3, Reader::event)?,
        ))
    };
    for (id, agent, due, stored) in old.all("SELECT print, owner, due, body FROM held", [], read)? {
        match stored {
            Some(mut stored) => {
                tools.scrub(&mut stored);
                new.hold(
                    Hold {
                        identity: stored.event.identity,
                        agent,
                        due,
                    },
                    &stored.event,
                )?;
            }
            None => new.set_aside("held event", id)?,
        }
    }
    Ok(())
}

fn copy_turns(old: &Tx<'_>, new: &Tx<'_>, ends: &HashMap<Uid, Millis>) -> Result<(), Fault> {
    let mut delegations = HashMap::<Uid, Vec<_>>::new();
    let read = |row: &rusqlite::Row<'_>| {
        let delegation = Delegation {
            child: shape::id(row.get_ref(2)?.as_str()?),
            since: row.get(3)?,
            tool_span: row.get(4)?,
        };
        let child = AgentKey::of(row.get_ref(1)?.as_str()?, &delegation.child);
        Ok((Uid(row.get(0)?), (child, delegation)))
    };
    for (turn, delegation) in old.all(
        "SELECT turn, session, child, since, tool_span FROM delegations",
        [],
        read,
    )? {
        delegations.entry(turn).or_default().push(delegation);
    }
    let read = |row: &rusqlite::Row<'_>| {
        let (id, session, start) = (Uid(row.get(0)?), row.get_ref(1)?.as_str()?, row.get(3)?);
        let turn = TurnOutline {
            id,
            agent: AgentKey::of(session, row.get_ref(2)?.as_str()?),
            span: Interval::new(start, ends.get(&id).copied().unwrap_or(start)),
            is_delegated: row.get(4)?,
            is_open: row.get(5)?,
            prompt_id: None,
            delegations: delegations.remove(&id).unwrap_or_default(),
            place: Reader::column(row, 6, Reader::place)?,
        };
        Ok((SessionKey::of(session), turn))
    };
    for (session, turn) in old.all(
        "SELECT id, session, agent, start, delegated, is_open, place FROM turns",
        [],
        read,
    )? {
        new.put_turn(session, &turn)?;
    }
    new.note_placements()
}

/// A wire that has not changed is not read again. One that has is read from its beginning.
fn copy_cursors(old: &Tx<'_>, new: &Tx<'_>) -> Result<(), Fault> {
    let read = |row: &rusqlite::Row<'_>| {
        Ok(CursorRow {
            wire: row.get(0)?,
            known: KnownWire {
                home: row.get(1)?,
                stamp: row.get(3)?,
            },
            agent: row.get(2)?,
            losses: Losses {
                skipped_lines: row.get(4)?,
                unread_steps: row.get(5)?,
                ..Losses::default()
            },
            bytes: None,
        })
    };
    let sql = "SELECT wire, home, owner, stamp, skipped_lines, unread_steps FROM cursors";
    old.all(sql, [], read)?
        .iter()
        .try_for_each(|row| new.put_cursor(row))
}
