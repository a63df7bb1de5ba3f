//! Reads wires from their cursors to their ends, in chunks of bounded size.

use std::io;

use serde::{Deserialize, Serialize};

use super::{Job, Unreadable};
use crate::event::Event;
use crate::price::Prices;
use crate::resolve::{Pending, Resolver};
use crate::tail::{self, Line, Lines, Position};
use crate::wire::layout::is_absence;
use crate::wire::{self, Condition, Depth};

const CHUNK_EVENTS: usize = 512;
const CHUNK_BYTES: u64 = 16 << 20;

/// All that is needed to go on reading a wire.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cursor {
    pub position: Position,
    pub resolver: Resolver,
    pub skipped_lines: u64,
}

#[derive(Debug)]
pub struct Chunk {
    pub events: Vec<Event>,
    pub pending: Vec<Pending>,
    /// Just after the records that gave `events`.
    pub cursor: Cursor,
    pub bytes: u64,
    /// The wire was replaced, and this is the first chunk of the new one.
    pub restarted: bool,
    pub at_end: bool,
}

/// Reads in parallel and consumes in order. Returns the wires that could not be read.
pub fn read_all<E>(
    jobs: &[Job],
    depth: Depth,
    prices: &Prices,
    mut consume: impl FnMut(&Job, Chunk) -> Result<(), E>,
) -> Result<Vec<Unreadable>, E> {
    let mut unreadable = Vec::new();
    let work =
        |job: &Job, buffer: &mut Vec<u8>, send: &mut dyn FnMut(io::Result<Chunk>) -> bool| {
            if let Err(error) = read_wire(job, depth, prices, buffer, |chunk| send(Ok(chunk))) {
                send(Err(error));
            }
        };
    tail::in_order(jobs, work, |job, result| {
        match result {
            Ok(chunk) => consume(job, chunk)?,
            Err(error) if is_absence(&error) => {}
            Err(error) => unreadable.push(Unreadable::Wire(job.path.clone(), error)),
        }
        Ok(())
    })?;
    Ok(unreadable)
}

/// Stops early if `send` returns false.
fn read_wire(
    job: &Job,
    depth: Depth,
    prices: &Prices,
    buffer: &mut Vec<u8>,
    mut send: impl FnMut(Chunk) -> bool,
) -> io::Result<()> {
    let stored = job.cursor.as_deref();
    let mut lines = Lines::open(
        job.path.file(),
        stored.map(|cursor| cursor.position),
        buffer,
    )?;
    let mut restarted = stored.is_some() && !lines.resumed();
    let mut cursor = stored
        .filter(|_| lines.resumed())
        .cloned()
        .unwrap_or_default();
    loop {
        let (mut events, mut bytes, mut at_end) = (Vec::new(), 0, false);
        while events.len() < CHUNK_EVENTS && bytes < CHUNK_BYTES && !at_end {
            let condition = match lines.next(wire::is_whole)? {
                Some(Line::Bytes { bytes: line, .. }) => {
                    bytes += line.len() as u64;
                    wire::parse_line(line, depth, |record| {
                        cursor.resolver.push(record, job.context(), &mut events)
                    })
                }
                Some(Line::TooLong) => Condition::Damaged,
                None => {
                    at_end = true;
                    Condition::Sound
                }
            };
            cursor.skipped_lines += u64::from(condition == Condition::Damaged);
        }
        cursor.position = lines.position();
        let mut pending = cursor.resolver.pending();
        events
            .iter_mut()
            .chain(pending.iter_mut().map(|p| &mut p.event))
            .for_each(|event| prices.apply(event));
        if !send(Chunk {
            events,
            pending,
            cursor: cursor.clone(),
            bytes,
            restarted,
            at_end,
        }) || at_end
        {
            return Ok(());
        }
        restarted = false;
    }
}
