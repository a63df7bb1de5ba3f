//! A pass over the wires: finds those that changed, reads them in claim order, and commits.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::event::Print;
use crate::journal::{Intake, Journal, JournalError, KnownWire, SharedJournal};
use crate::read::{self, Plan, Reading, Unreadable};
use crate::tail::Stamp;
use crate::time::Millis;
use crate::wire::Depth;
use crate::wire::layout::{self, WirePath, is_absence};

const MOST_RECENT: usize = 32;

#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    Everything,
    /// Becomes `Everything` if one of them is new or gone, or if something held is due.
    Only(&'a [WirePath]),
}

/// Follows a pass, and can cut it short. What was read until then is kept.
pub trait Observer {
    fn read(&mut self, bytes: u64, of: u64) -> ControlFlow<()>;

    /// A commit costs a sync, and a crash costs the reading since the last one.
    fn events_per_commit(&self) -> usize {
        16_384
    }
}

impl<F: FnMut(u64, u64) -> ControlFlow<()>> Observer for F {
    fn read(&mut self, bytes: u64, of: u64) -> ControlFlow<()> {
        self(bytes, of)
    }
}

pub struct Ingest {
    journal: SharedJournal,
    reading: Reading,
    /// As in the journal, and also the wires that are excluded or unreadable.
    known: HashMap<Print, KnownWire>,
    next_release: Option<Millis>,
    recent: Vec<WirePath>,
    /// By wire or home, to say each only once.
    unreadable: BTreeMap<Print, String>,
    /// Not read until something says whether their directory is excluded, which is normal for a moment.
    undecided: BTreeMap<Print, String>,
    warned_of_format: bool,
}

#[derive(Default)]
struct Survey {
    changed: Vec<(WirePath, Stamp)>,
    gone: Vec<Print>,
}

enum Halt {
    Asked,
    Failed(JournalError),
}

impl Ingest {
    pub fn new(journal: SharedJournal, reading: Reading) -> Result<Self, JournalError> {
        let (known, next_release) = {
            let journal = journal.lock();
            (journal.known_wires()?, journal.next_release()?)
        };
        let (recent, unreadable, undecided) = Default::default();
        Ok(Self {
            journal,
            reading,
            known,
            next_release,
            recent,
            unreadable,
            undecided,
            warned_of_format: false,
        })
    }

    /// The wires that changed last, which are worth polling.
    pub fn recent(&self) -> &[WirePath] {
        &self.recent
    }

    pub fn wire_count(&self) -> usize {
        self.known.len()
    }

    /// Says whether the journal changed, or breaks if the observer did.
    pub fn pass(
        &mut self,
        scope: Scope<'_>,
        now: Millis,
        observer: &mut dyn Observer,
    ) -> Result<ControlFlow<(), bool>, JournalError> {
        let is_due = self.next_release.is_some_and(|due| due <= now);
        let problems = self.unreadable.clone();
        let narrow = match scope {
            Scope::Only(wires) if !is_due => self.survey_only(wires),
            _ => None,
        };
        let is_complete = narrow.is_none();
        let survey = narrow.unwrap_or_else(|| self.survey_everything());
        let has_work = is_due || !survey.changed.is_empty() || !survey.gone.is_empty();
        let shared = self.journal.clone();
        let flow = if has_work {
            self.take_in(&shared.lock(), &survey, now, observer)?
        } else {
            ControlFlow::Continue(false)
        };
        for (_, problem) in self
            .unreadable
            .iter()
            .filter(|(id, problem)| problems.get(id) != Some(problem))
        {
            tracing::warn!("{problem}");
        }
        if is_complete || has_work {
            shared.lock().note_unreadable(
                &self
                    .unreadable
                    .values()
                    .chain(self.undecided.values())
                    .cloned()
                    .collect::<Vec<_>>(),
            )?;
        }
        Ok(flow)
    }

    /// Releases all that is held, for a machine that is about to vanish.
    pub fn release_all(&mut self, now: Millis) -> Result<(), JournalError> {
        let journal = self.journal.lock();
        let mut intake = journal.intake(now)?;
        intake.release(Millis::MAX)?;
        intake.commit()
    }

    /// `None` if all wires must be looked at. A new one may be a fork, whose source has to go first.
    fn survey_only(&mut self, wires: &[WirePath]) -> Option<Survey> {
        let mut survey = Survey::default();
        for path in wires {
            let known = self.known.get(&id(path));
            match (stamp(path), known) {
                (Ok(stamp), Some(known)) if known.stamp == Some(stamp.print()) => {}
                (Ok(stamp), Some(_)) => {
                    self.recent.retain(|recent| recent != path);
                    self.recent.insert(0, path.clone());
                    self.recent.truncate(MOST_RECENT);
                    survey.changed.push((path.clone(), stamp));
                }
                (Err(_), None) => {}
                _ => return None,
            }
        }
        Some(survey)
    }

    fn survey_everything(&mut self) -> Survey {
        self.unreadable.clear();
        let (mut wires, mut listed_whole) = (Vec::new(), HashSet::default());
        for home in self.reading.distinct_homes() {
            let listing = layout::list(&home);
            wires.extend(listing.wires);
            match listing.errors.first() {
                Some(error) => {
                    _ = self
                        .unreadable
                        .insert(Intake::home_id(&home), error.to_string())
                }
                None => _ = listed_whole.insert(Intake::home_id(&home)),
            }
        }
        // Only now that all are listed: whatever a listed fork copied is then within its source's stamp.
        let stamps: Vec<_> = wires.par_iter().with_min_len(128).map(stamp).collect();
        let (mut present, mut stamped) = (HashSet::default(), Vec::new());
        for (path, stamp) in wires.into_iter().zip(stamps) {
            if stamp.as_ref().is_err_and(is_absence) {
                continue;
            }
            present.insert(id(&path));
            match stamp {
                Ok(stamp) => stamped.push((path, stamp)),
                Err(error) => {
                    _ = self
                        .unreadable
                        .insert(id(&path), Unreadable::Wire(path, error).to_string())
                }
            }
        }
        stamped.sort_unstable_by_key(|(_, stamp)| Reverse(stamp.modified_nanos));
        self.recent = stamped
            .iter()
            .take(MOST_RECENT)
            .map(|(path, _)| path.clone())
            .collect();
        stamped.retain(|(path, stamp)| {
            self.known
                .get(&id(path))
                .is_none_or(|known| known.stamp != Some(stamp.print()))
        });
        let gone = self
            .known
            .iter()
            .filter(|(id, known)| listed_whole.contains(&known.home) && !present.contains(id));
        Survey {
            changed: stamped,
            gone: gone.map(|(id, _)| *id).collect(),
        }
    }

    /// Leaves out of the plan what is excluded, and notes it as known.
    fn plan(
        &mut self,
        journal: &Journal,
        changed: &[(WirePath, Stamp)],
    ) -> Result<Plan, JournalError> {
        let with_cursor = |(path, _): &(WirePath, Stamp)| {
            let cursor = if self.known.contains_key(&id(path)) {
                journal.cursor(id(path))?
            } else {
                None
            };
            Ok((path.clone(), cursor))
        };
        let plan = Plan::new(
            changed
                .iter()
                .map(with_cursor)
                .collect::<Result<Vec<_>, JournalError>>()?,
            &self.reading,
        );
        let excluded: HashSet<_> = plan.excluded.iter().map(id).collect();
        for (path, stamp) in changed {
            // With no stamp, a wire is tried again at each pass until it has been read.
            let stamp = excluded.contains(&id(path)).then(|| stamp.print());
            self.known.insert(
                id(path),
                KnownWire {
                    home: Intake::home_id(path.home()),
                    stamp,
                },
            );
            self.undecided.remove(&id(path));
            self.unreadable.remove(&id(path));
        }
        let why = |path| {
            format!("{path} is not read: no state.json says whether its directory is excluded")
        };
        self.undecided
            .extend(plan.undecided.iter().map(|path| (id(path), why(path))));
        Ok(plan)
    }

    fn take_in(
        &mut self,
        journal: &Journal,
        survey: &Survey,
        now: Millis,
        observer: &mut dyn Observer,
    ) -> Result<ControlFlow<(), bool>, JournalError> {
        let plan = self.plan(journal, &survey.changed)?;
        let sizes: u64 = survey.changed.iter().map(|(_, stamp)| stamp.size).sum();
        let total = sizes.saturating_sub(
            plan.jobs
                .iter()
                .flat_map(|job| &job.cursor)
                .map(|cursor| cursor.position.offset)
                .sum(),
        );

        let mut open = Some(journal.intake(now)?);
        let (mut bytes, mut uncommitted, mut finished) = (0, 0, Vec::new());
        let mut consume =
            |job: &read::Job, chunk: read::Chunk| -> Result<ControlFlow<()>, JournalError> {
                let mut intake = open.take().map_or_else(|| journal.intake(now), Ok)?;
                intake.store(job.path.home(), id(&job.path), &job.origin, &chunk)?;
                uncommitted += chunk.events.len() + 1;
                if uncommitted >= observer.events_per_commit() {
                    intake.commit()?;
                    uncommitted = 0;
                } else {
                    open = Some(intake);
                }
                if chunk.at_end {
                    finished.push((id(&job.path), chunk.cursor.position.stamp.print()));
                    report_losses(job, &chunk.cursor, &mut self.warned_of_format);
                }
                bytes += chunk.bytes;
                Ok(observer.read(bytes, total))
            };
        let outcome = read::read_all(
            &plan.jobs,
            Depth::Events,
            &self.reading.prices,
            |job, chunk| match consume(job, chunk) {
                Ok(ControlFlow::Continue(())) => Ok(()),
                Ok(ControlFlow::Break(())) => Err(Halt::Asked),
                Err(error) => Err(Halt::Failed(error)),
            },
        );
        let unreadable = match outcome {
            Ok(unreadable) => unreadable,
            Err(Halt::Failed(error)) => return Err(error),
            Err(Halt::Asked) => return open.map_or(Ok(()), Intake::commit).map(ControlFlow::Break),
        };

        let mut intake = open.map_or_else(|| journal.intake(now), Ok)?;
        survey
            .gone
            .iter()
            .try_for_each(|&wire| intake.forget(wire))?;
        intake.release(now)?;
        intake.commit()?;
        self.next_release = journal.next_release()?;
        for wire in &survey.gone {
            self.known.remove(wire);
            self.undecided.remove(wire);
        }
        for (wire, stamp) in finished {
            self.known
                .entry(wire)
                .and_modify(|known| known.stamp = Some(stamp));
        }
        for problem in unreadable {
            if let Unreadable::Wire(path, _) = &problem {
                self.unreadable.insert(id(path), problem.to_string());
            }
        }
        Ok(ControlFlow::Continue(true))
    }
}

fn report_losses(job: &read::Job, cursor: &read::Cursor, warned_of_format: &mut bool) {
    let (skipped, unread) = job.cursor.as_ref().map_or((0, 0), |before| {
        (before.skipped_lines, before.resolver.unread_steps())
    });
    if cursor.skipped_lines > skipped {
        tracing::warn!(
            "skipped {} damaged line(s) in {}",
            cursor.skipped_lines - skipped,
            job.path
        );
    }
    if cursor.resolver.unread_steps() > unread && !std::mem::replace(warned_of_format, true) {
        tracing::warn!(
            "{} has finished steps with {}",
            job.path,
            read::UNREAD_STEPS
        );
    }
}

fn id(path: &WirePath) -> Print {
    Print::of(path.file().as_os_str().as_encoded_bytes())
}

fn stamp(path: &WirePath) -> std::io::Result<Stamp> {
    Stamp::of(&path.file().metadata()?)
}
