//! Keeps the journal up to date with the wires, one pass at a time.

use std::ops::ControlFlow;
use std::time::Duration;

use super::intake::Intake;
use super::moves::Moves;
use super::pass::{Observer, Pass};
use super::problems::Problems;
use super::release::{Readable, next_release};
use super::review::{note_sessions, recall_targets, relocate, review};
use super::wires::{Changes, Wires, stored_start};
use crate::ingest::{Plan, Planner, Reading, scan};
use crate::kimi::layout::WirePath;
use crate::model::{Fingerprint, Millis};
use crate::policy::Exclusions;
use crate::store::{SharedStore, Store, StoreError, Survives};

#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    Everything,
    /// Becomes `Everything` if one of them may be a fork or is gone, or if something held is due.
    Only(&'a [WirePath]),
}

pub struct Reader {
    store: SharedStore,
    reading: Reading,
    keeps_projects: bool,
    planner: Planner,
    /// Of the exclusions, when the stored sessions were last judged by them.
    reviewed: Fingerprint,
    wires: Wires,
    /// Empty unless there are exclusions.
    moves: Moves,
    problems: Problems,
    next_release: Option<Millis>,
}

impl Reader {
    /// Judges the stored sessions by `reading`. Their projects are erased unless `keeps_projects`.
    pub fn new(
        store: SharedStore,
        mut reading: Reading,
        keeps_projects: bool,
    ) -> Result<Self, StoreError> {
        let locked = store.lock();
        // Only a temporary state has another to learn from.
        reading.recall.take_if(|_| locked.is_owned());
        let mut planner = Planner::new(&reading);
        locked.read(|tx| recall_targets(tx, &mut planner.exclusions))?;
        review(&locked, &mut planner, &reading, keeps_projects)?;
        let known = locked.read(|tx| tx.known_wires())?;
        drop(locked);
        let mut reader = Self {
            moves: Moves::default(),
            store,
            reading,
            keeps_projects,
            reviewed: planner.exclusions.fingerprint(),
            planner,
            wires: Wires::new(known),
            problems: Problems::default(),
            // The first pass must be over everything.
            next_release: Some(Millis::EPOCH),
        };
        if !reader.exclusions().is_empty() {
            reader
                .moves
                .note(&scan(&reader.reading.distinct_homes()).wires);
            reader.notice_moves(Millis::EPOCH)?;
        }
        Ok(reader)
    }

    pub fn exclusions(&self) -> &Exclusions {
        &self.planner.exclusions
    }

    /// The wires that changed last, which are worth polling.
    pub fn polled(&self) -> &[WirePath] {
        &self.wires.polled
    }

    /// How many files and folders its passes could not read.
    pub fn unread(&self) -> usize {
        self.problems.count()
    }

    /// The machine was asleep, and Kimi Code with it, so that time is no part of any wait.
    pub fn slept(&mut self, time: Duration) -> Result<(), StoreError> {
        let extend = self.store.lock().write(Survives::Kill, |tx| {
            tx.extend_holds(time)
                .and_then(|()| next_release(tx, self.readable()))
        });
        extend.map(|next| self.next_release = next)
    }

    /// Says whether there may be something new to send, or breaks if the observer did.
    pub fn pass(
        &mut self,
        scope: Scope<'_>,
        now: Millis,
        observer: &mut dyn Observer,
    ) -> Result<ControlFlow<(), bool>, StoreError> {
        if self.moves.is_due(now) {
            self.notice_moves(now)?;
        }
        let is_due = self.next_release.is_some_and(|due| due <= now);
        let narrow = match scope {
            Scope::Only(paths) if !is_due => self.wires.changes_among(paths),
            _ => None,
        };
        let is_complete = narrow.is_none();
        let changes = match narrow {
            Some(changes) if changes.changed.is_empty() => return Ok(ControlFlow::Continue(false)),
            Some(changes) => {
                changes
                    .changed
                    .iter()
                    .for_each(|found| observer.changed(&found.path));
                changes
            }
            None => {
                let scan = scan(&self.reading.distinct_homes());
                observer.scanned(&scan);
                self.problems.note_scan(&scan);
                self.wires.changes_in(scan)
            }
        };
        if !self.exclusions().is_empty() {
            self.moves.note(&changes.changed);
        }
        let shared = self.store.clone();
        let store = shared.lock();
        let plan = self.plan(&store, &changes, now)?;
        let pass = Pass {
            store: &store,
            wires: &self.wires,
            readable: self.readable(),
            now,
            is_complete,
        };
        let Some(tally) = pass
            .run(&plan, &changes, observer)
            .map_err(|fault| store.error(fault))?
        else {
            return Ok(ControlFlow::Break(()));
        };
        self.problems.note_unreadable(&tally.unreadable);
        for (wire, stamp, live) in tally.finished {
            self.wires.finished(wire, stamp, live);
        }
        if is_complete {
            self.wires.tidy(&changes.gone);
        }
        if is_complete || tally.has_written || !plan.undecided.is_empty() {
            self.next_release = store.write(Survives::Kill, |tx| {
                self.problems
                    .save(tx)
                    .and_then(|()| next_release(tx, self.readable()))
            })?;
        }
        Ok(ControlFlow::Continue(tally.has_events))
    }

    /// Releases all that is held, for a machine that is about to vanish.
    pub fn release_all(&mut self, now: Millis) -> Result<(), StoreError> {
        let store = self.store.lock();
        let release = || {
            let mut intake = Intake::begin(&store, Survives::PowerLoss, now)?;
            intake.release(Millis::MAX, self.readable())?;
            intake.place_turns()?;
            intake.commit()
        };
        release().map_err(|fault| store.error(fault))
    }

    fn notice_moves(&mut self, now: Millis) -> Result<(), StoreError> {
        let wires = self.moves.changed(now);
        if wires.is_empty() {
            return Ok(());
        }
        let store = self.store.lock();
        let noted = store.write(Survives::PowerLoss, |tx| {
            relocate(tx, &mut self.planner, wires.into_iter(), |wire| {
                stored_start(tx, wire.id())
            })
        });
        noted.inspect_err(|_| self.moves.look_again())?;
        store.scrub()
    }

    fn readable(&self) -> Readable<'_> {
        Readable {
            homes: &self.wires.present_homes,
            exclusions: &self.planner.exclusions,
        }
    }

    fn plan(&mut self, store: &Store, changes: &Changes, now: Millis) -> Result<Plan, StoreError> {
        let plan = store.read(|tx| {
            let starts = self.wires.starts(tx, &changes.changed)?;
            self.planner.plan(starts, |session| tx.location(session))
        })?;
        // That a session is excluded must outlast anything.
        let survives = if plan.excluded.is_empty() {
            Survives::Kill
        } else {
            Survives::PowerLoss
        };
        store.write(survives, |tx| {
            note_sessions(tx, &plan, &self.planner.exclusions, now)
        })?;
        if !plan.excluded.is_empty() || self.planner.exclusions.fingerprint() != self.reviewed {
            review(store, &mut self.planner, &self.reading, self.keeps_projects)?;
            self.reviewed = self.planner.exclusions.fingerprint();
        }
        self.wires.note_plan(&plan, &changes.changed);
        self.problems.note_plan(&plan);
        Ok(plan)
    }
}
