//! Reads wires from their cursors to their ends, in chunks of bounded size.

use std::io;

use serde::{Deserialize, Serialize};

use super::tail::{self, Line, Lines, Position};
use super::{Job, Start, Unreadable};
use crate::kimi::SessionInfo;
use crate::kimi::layout::{WirePath, is_absence};
use crate::kimi::resolve::{Pending, Resolver};
use crate::kimi::wire::{self, Condition, Depth, peek};
use crate::model::{Event, Losses};

const CHUNK_EVENTS: usize = 512;
const CHUNK_BYTES: u64 = 16 << 20;
/// Stands for the code that reads wires. A cursor of any other build is not decoded.
const READER_BUILD: &[u8] = env!("READER_BUILD").as_bytes();

/// All that is needed to go on reading a wire. It is only a cache: without it the wire is read
/// again, and identity drops what is known.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cursor {
    pub position: Position,
    resolver: Resolver,
    skipped_lines: u64,
}

impl Cursor {
    pub fn losses(&self) -> Losses {
        Losses {
            skipped_lines: self.skipped_lines,
            ..self.resolver.losses()
        }
    }

    /// `None` for a cursor that must stay in memory.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        if self.resolver.has_unproven_text() {
            return None;
        }
        postcard::to_extend(self, READER_BUILD.to_vec()).ok()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes.strip_prefix(READER_BUILD)?).ok()
    }
}

#[derive(Debug)]
pub struct Chunk {
    pub events: Vec<Event>,
    pub pending: Vec<Pending>,
    /// Just after the records that gave `events`.
    pub cursor: Cursor,
    pub bytes: u64,
    /// The wire has been read before, and this is the first chunk of a new reading.
    pub restarted: bool,
    pub at_end: bool,
}

/// Reads in parallel and consumes in order. Returns the wires that could not be read.
pub fn read_all<E>(
    jobs: &[Job],
    depth: Depth,
    mut consume: impl FnMut(&Job, Chunk) -> Result<(), E>,
) -> Result<Vec<Unreadable>, E> {
    let mut unreadable = Vec::new();
    let work =
        |job: &Job, buffer: &mut Vec<u8>, send: &mut dyn FnMut(io::Result<Chunk>) -> bool| {
            if let Err(error) = read_wire(job, depth, buffer, |chunk| send(Ok(chunk))) {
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
    buffer: &mut Vec<u8>,
    mut send: impl FnMut(Chunk) -> bool,
) -> io::Result<()> {
    let mut lines = Lines::open(job.path.file(), job.start.position(), buffer)?;
    let mut restarted = !matches!(job.start, Start::New) && !lines.resumed();
    let mut cursor = job
        .start
        .cursor()
        .filter(|_| lines.resumed())
        .cloned()
        .unwrap_or_default();
    loop {
        let (mut events, mut bytes, mut at_end) = (Vec::new(), 0, false);
        while events.len() < CHUNK_EVENTS && bytes < CHUNK_BYTES && !at_end {
            match lines.next(wire::is_whole)? {
                Some(Line::Bytes { bytes: line, .. }) => {
                    bytes += line.len() as u64;
                    let condition = wire::parse_line(line, depth, |record| {
                        cursor.resolver.push(record, job.context(), &mut events);
                    });
                    cursor.skipped_lines += u64::from(condition == Condition::Damaged);
                }
                Some(Line::TooLong) => cursor.skipped_lines += 1,
                None => at_end = true,
            }
        }
        cursor.position = lines.position();
        let chunk = Chunk {
            events,
            pending: cursor.resolver.pending(),
            cursor: cursor.clone(),
            bytes,
            restarted,
            at_end,
        };
        if !send(chunk) || at_end {
            return Ok(());
        }
        restarted = false;
    }
}

/// Whether a new wire is certainly no copy, so that it can be read before all others are caught
/// up. `None` if its first line or its session's `state.json` is not there yet.
pub fn is_original(path: &WirePath) -> Option<bool> {
    let info = SessionInfo::read(path.session_dir());
    info.created?;
    let mut buffer = Vec::new();
    let mut lines = Lines::open(path.file(), None, &mut buffer).ok()?;
    Some(match lines.next(wire::is_whole).ok()?? {
        Line::Bytes { bytes, .. } => {
            peek::created(bytes).is_some_and(|created| info.is_original(created))
        }
        Line::TooLong => false,
    })
}
