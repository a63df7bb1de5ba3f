//! Settles which trace each turn belongs to. A subagent's turn is in one wire and the tool call
//! that started it in another, so this is a step over stored events.

use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use super::Fault;
use super::column::Packed;
use super::marks::{self, Filter, State};
use crate::event::{Detail, Event, Origin, Print, Uid};
use crate::signal::{Selection, Signal};
use crate::time::Millis;

/// Where a turn's root span goes. Once settled it never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub trace: Uid,
    pub parent: Option<Print>,
}

impl Place {
    pub fn root(trace: Uid) -> Self {
        Self {
            trace,
            parent: None,
        }
    }
}

pub(super) enum Standing {
    Placed(Place),
    Unsettled,
    /// No root is stored, which takes an edit of the wire.
    Unknown,
}

pub(super) fn standing(connection: &Connection, turn: Uid) -> Result<Standing, Fault> {
    let mut select = connection.prepare_cached("SELECT place FROM turns WHERE id = ?")?;
    Ok(
        match select.query_row([turn], |row| row.get(0)).optional()? {
            Some(Some(Packed(place))) => Standing::Placed(place),
            Some(None) => Standing::Unsettled,
            None => Standing::Unknown,
        },
    )
}

/// Does nothing unless `event` is a turn.
pub(super) fn note_turn(
    connection: &Connection,
    origin: &Origin,
    event: &Event,
    is_open: bool,
) -> Result<(), Fault> {
    let (Detail::Turn(_), Some(this)) = (&event.detail, &event.turn) else {
        return Ok(());
    };
    let values = (
        this.id,
        &*origin.session,
        &*origin.agent,
        event.time,
        this.delegated,
        is_open,
    );
    connection
        .prepare_cached("INSERT OR REPLACE INTO turns VALUES (?, ?, ?, ?, ?, ?, NULL)")?
        .execute(values)?;
    Ok(())
}

/// Also of a turn whose root was released early, since it can go on and start more subagents.
pub(super) fn note_delegations(
    connection: &Connection,
    origin: &Origin,
    event: &Event,
) -> Result<(), Fault> {
    let (Detail::Turn(turn), Some(this)) = (&event.detail, &event.turn) else {
        return Ok(());
    };
    for delegation in &turn.delegations {
        let values = (
            &*origin.session,
            &*delegation.child,
            delegation.since,
            this.id,
            delegation.tool_span,
        );
        connection
            .prepare_cached("INSERT OR REPLACE INTO delegations VALUES (?, ?, ?, ?, ?)")?
            .execute(values)?;
    }
    Ok(())
}

/// The turn goes on under another id, because its wire lost or gained its first line.
pub(super) fn abandon_turn(connection: &Connection, turn: Uid) -> Result<(), Fault> {
    connection
        .prepare_cached("DELETE FROM turns WHERE id = ? AND place IS NULL")?
        .execute([turn])?;
    Ok(())
}

struct Closed {
    id: Uid,
    session: String,
    agent: String,
    start: Millis,
    delegated: bool,
}

/// Places every finished turn that can be placed, and lets the waiting spans try again.
pub(super) fn place_turns(connection: &Connection) -> Result<(), Fault> {
    while place_some(connection)? {
        let spans = Filter::new(Signal::Traces, &Selection::default());
        marks::reset(
            connection,
            spans,
            "waiting > 0",
            |mark| mark.state == State::Waiting,
            State::Queued,
        )?;
    }
    Ok(())
}

fn place_some(connection: &Connection) -> Result<bool, Fault> {
    // By start, so that a parent is usually placed before the turns that it started.
    let sql = "SELECT id, session, agent, start, delegated FROM turns INDEXED BY turns_unplaced
               WHERE place IS NULL AND NOT is_open ORDER BY start, delegated";
    let read = |row: &rusqlite::Row<'_>| {
        Ok(Closed {
            id: row.get(0)?,
            session: row.get(1)?,
            agent: row.get(2)?,
            start: row.get(3)?,
            delegated: row.get(4)?,
        })
    };
    let closed: Vec<_> = connection
        .prepare_cached(sql)?
        .query_map([], read)?
        .collect::<Result<_, _>>()?;
    let mut any_placed = false;
    for turn in closed {
        if let Some(place) = if turn.delegated {
            place_under_parent(connection, &turn)?
        } else {
            Some(Place::root(turn.id))
        } {
            connection
                .prepare_cached("UPDATE turns SET place = ? WHERE id = ?")?
                .execute((Packed(place), turn.id))?;
            any_placed = true;
        }
    }
    Ok(any_placed)
}

fn place_under_parent(connection: &Connection, turn: &Closed) -> Result<Option<Place>, Fault> {
    let sql = "SELECT turn, tool_span, start FROM delegations d JOIN turns ON id = turn
               WHERE d.session = ? AND child = ? AND since <= ? AND turn != ? ORDER BY since DESC LIMIT 1";
    let read = |row: &rusqlite::Row<'_>| {
        Ok((
            row.get::<_, Uid>(0)?,
            row.get::<_, Option<Print>>(1)?,
            row.get::<_, Millis>(2)?,
        ))
    };
    let values = (&turn.session, &turn.agent, turn.start, turn.id);
    let latest = connection
        .prepare_cached(sql)?
        .query_row(values, read)
        .optional()?;

    // Old releases name the subagent only when its tool call ends, so a later turn that is still
    // open may yet prove to be the parent.
    let sql = "SELECT 1 FROM turns INDEXED BY turns_unplaced
               WHERE place IS NULL AND is_open AND session = ? AND agent != ? AND start BETWEEN ? AND ?";
    let earliest = latest.map_or(Millis::EPOCH, |(_, _, start)| start);
    if connection
        .prepare_cached(sql)?
        .exists((&turn.session, &turn.agent, earliest, turn.start))?
    {
        return Ok(None);
    }
    let Some((parent, tool_span, _)) = latest else {
        return Ok(Some(Place::root(turn.id)));
    };
    Ok(match standing(connection, parent)? {
        Standing::Placed(above) => Some(Place {
            trace: above.trace,
            parent: tool_span.or(Some(parent.span_id())),
        }),
        Standing::Unsettled | Standing::Unknown => None,
    })
}
