//! Reads the wires of a plan in its order, and commits as seldom as is safe.

use std::ops::ControlFlow;

use super::intake::Intake;
use super::problems::Problems;
use super::release::Readable;
use super::wires::{Changes, Live, Wires};
use crate::ingest::{Chunk, Job, Plan, Scan, Unreadable, read_all};
use crate::kimi::layout::WirePath;
use crate::kimi::wire::Depth;
use crate::model::{Fingerprint, Millis, WireId};
use crate::store::{Fault, Store, Survives};

/// A pass over this much is worth the syncs that it takes to store it in bulk.
const BULK_BYTES: u64 = 32 << 20;

/// Follows a pass, and can cut it short. What was read until then is kept.
pub trait Observer {
    fn read(&mut self, bytes: u64, of: u64) -> ControlFlow<()>;

    fn scanned(&mut self, _: &Scan) {}

    /// Of a pass over some wires, those that have new bytes.
    fn changed(&mut self, _: &WirePath) {}

    /// A commit costs a sync, and a crash costs the reading since the last one.
    fn events_per_commit(&self) -> usize {
        32_768
    }
}

impl<F: FnMut(u64, u64) -> ControlFlow<()>> Observer for F {
    fn read(&mut self, bytes: u64, of: u64) -> ControlFlow<()> {
        self(bytes, of)
    }
}

pub struct Pass<'a> {
    pub store: &'a Store,
    pub wires: &'a Wires,
    pub readable: Readable<'a>,
    pub now: Millis,
    /// It is over all wires, so it saves every cursor and releases what is due.
    pub is_complete: bool,
}

#[derive(Default)]
pub struct Tally {
    /// The wires that were read to their ends, with their stamps.
    pub finished: Vec<(WireId, Fingerprint, Option<Live>)>,
    pub unreadable: Vec<Unreadable>,
    pub has_written: bool,
    pub has_events: bool,
}

enum Halt {
    Asked,
    Failed(Fault),
}

impl<'a> Pass<'a> {
    /// `None` if the observer cut it short.
    pub fn run(
        &self,
        plan: &Plan,
        changes: &Changes,
        observer: &mut dyn Observer,
    ) -> Result<Option<Tally>, Fault> {
        match bytes_to_read(plan, changes) {
            total @ BULK_BYTES.. if self.is_complete => self
                .store
                .in_bulk(|| self.read(plan, changes, total, observer)),
            total => self.read(plan, changes, total, observer),
        }
    }

    fn read(
        &self,
        plan: &Plan,
        changes: &Changes,
        total: u64,
        observer: &mut dyn Observer,
    ) -> Result<Option<Tally>, Fault> {
        let (mut open, mut tally) = (None, Tally::default());
        let (mut bytes, mut uncommitted) = (0, 0);
        let outcome = read_all(&plan.jobs, Depth::Events, |job, chunk| {
            bytes += chunk.bytes;
            uncommitted += chunk.events.len() + 1;
            self.take(job, chunk, &mut open, &mut tally)
                .map_err(Halt::Failed)?;
            if uncommitted >= observer.events_per_commit() {
                commit(open.take(), &mut tally).map_err(Halt::Failed)?;
                uncommitted = 0;
            }
            observer
                .read(bytes, total)
                .continue_value()
                .ok_or(Halt::Asked)
        });
        tally.unreadable = match outcome {
            Ok(unreadable) => unreadable,
            Err(Halt::Failed(fault)) => return Err(fault),
            Err(Halt::Asked) => return commit(open, &mut tally).map(|()| None),
        };
        if self.is_complete {
            let intake = self.intake(&mut open, Survives::PowerLoss, &mut tally)?;
            changes
                .gone
                .iter()
                .try_for_each(|wire| intake.drop_wire(*wire))?;
            intake.release(self.now, self.readable)?;
            tally.has_events = true;
        } else if tally.has_written {
            self.intake(&mut open, Survives::Kill, &mut tally)?;
        }
        open.as_ref().map(Intake::place_turns).transpose()?;
        commit(open, &mut tally).map(|()| Some(tally))
    }

    fn take(
        &self,
        job: &Job,
        mut chunk: Chunk,
        open: &mut Option<Intake<'a>>,
        tally: &mut Tally,
    ) -> Result<(), Fault> {
        let wire = job.path.id();
        let is_saved =
            self.is_complete || tally.has_written || !self.wires.is_quiet(wire, &job.start, &chunk);
        if is_saved {
            // What is only held is still in its wire after a power cut, with the cursor before it.
            let is_final = self.is_complete || !chunk.events.is_empty();
            let survives = if is_final {
                Survives::PowerLoss
            } else {
                Survives::Kill
            };
            self.intake(open, survives, tally)?.store(job, &mut chunk)?;
        }
        if chunk.at_end {
            Problems::note_skipped_lines(job, chunk.cursor.losses());
            let stamp = chunk.cursor.position.stamp.fingerprint();
            let is_active = !self.is_complete || self.wires.is_polled(&job.path);
            tally
                .finished
                .push((wire, stamp, is_active.then(|| Live::after(chunk, is_saved))));
        }
        Ok(())
    }

    /// The open one, if its commit survives as much.
    fn intake<'i>(
        &self,
        open: &'i mut Option<Intake<'a>>,
        survives: Survives,
        tally: &mut Tally,
    ) -> Result<&'i mut Intake<'a>, Fault> {
        let is_weaker = |intake: &mut Intake<'_>| {
            intake.survives == Survives::Kill && survives != Survives::Kill
        };
        commit(open.take_if(is_weaker), tally)?;
        tally.has_written = true;
        let intake = open
            .take()
            .map_or_else(|| Intake::begin(self.store, survives, self.now), Ok)?;
        Ok(open.insert(intake))
    }
}

fn commit(intake: Option<Intake<'_>>, tally: &mut Tally) -> Result<(), Fault> {
    tally.has_events |= intake.as_ref().is_some_and(Intake::has_events);
    intake.map_or(Ok(()), Intake::commit)
}

fn bytes_to_read(plan: &Plan, changes: &Changes) -> u64 {
    let sizes: u64 = changes.changed.iter().map(|found| found.stamp.size).sum();
    let positions = plan.jobs.iter().filter_map(|job| job.start.position());
    sizes.saturating_sub(positions.map(|position| position.offset).sum())
}
