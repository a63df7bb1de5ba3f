//! A session's calls. Its name is only ever compared with those on disk, never joined to a path.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use super::note_writer::NoteWriter;
use super::replay::{Stop, replay};
use super::source::Wire;
use super::{Exchange, Notes, title};
use crate::ingest::{self, Families, Health, Job, Reading};
use crate::kimi::layout::is_absence;
use crate::kimi::wire::Depth;
use crate::model::{Event, Fingerprint, Millis, Name, Origin, Uid, WireId};
use crate::tap::{Captures, Revision};
use crate::viewer::costs::Costs;

#[derive(Debug, thiserror::Error)]
pub enum TranscriptError {
    /// With the forks that were made of it.
    #[error("there is no session {0} here; it may be deleted, excluded, or on another machine")]
    NoSession(Name, Vec<Name>),
    #[error(
        "there is no call {0} here; its session may be deleted, excluded, or on another machine"
    )]
    NoCall(Uid),
    #[error(transparent)]
    Unreadable(#[from] ingest::Unreadable),
}

pub struct Session<'r> {
    pub id: Name,
    /// Of its files, before they were read.
    stamp: Fingerprint,
    pub costs: Costs<'r>,
    pub has_exclusions: bool,
    /// `None` if nothing has been captured.
    captures: Option<&'r Captures>,
    /// Of the captures, before they were read. `None` if they cannot be.
    pub revision: Option<Revision>,
    /// Its own wires, among those that may have a claim to their records.
    jobs: Vec<Job>,
    /// The wires that are links out of their session's folder. They are counted, and not shown.
    outside: HashSet<WireId>,
}

/// The session that a call is counted in.
pub fn session_of(reading: &Reading, uid: Uid) -> Result<Name, TranscriptError> {
    let mut found = None;
    ingest::survey(reading, Depth::Calls, |origin, event| {
        found = found
            .take()
            .or_else(|| (event.uid() == uid).then(|| origin.session.clone()))
    });
    found.ok_or(TranscriptError::NoCall(uid))
}

/// False for a link that leads out of the folder.
pub(super) fn is_inside(file: &Path, dir: &Path) -> bool {
    file.canonicalize()
        .ok()
        .zip(dir.canonicalize().ok())
        .is_some_and(|(file, dir)| file.starts_with(dir) && file.is_file())
}

impl<'r> Session<'r> {
    pub fn find(
        reading: &'r Reading,
        captures: Option<&'r Captures>,
        families: &mut Families,
        id: &str,
    ) -> Result<Self, TranscriptError> {
        let family = families.of_session(reading, id);
        let (stamp, jobs) = family
            .map(|family| (family.stamp, family.plan(reading).jobs))
            .unwrap_or_default();
        let outside = jobs
            .iter()
            .filter(|job| !is_inside(job.path.file(), job.path.session_dir()));
        let revision = captures
            .map_or(Ok(Revision::default()), Captures::revision)
            .ok();
        let session = Self {
            has_exclusions: !reading.exclude.is_empty(),
            captures: captures.filter(|_| revision != Some(Revision::default())),
            revision,
            id: Name::new(id),
            stamp,
            costs: Costs(&reading.prices),
            outside: outside.map(|job| job.path.id()).collect(),
            jobs,
        };
        if session.own_jobs().next().is_some() {
            return Ok(session);
        }
        let forks = session.forks();
        Err(TranscriptError::NoSession(session.id, forks))
    }

    /// The main agent's first.
    fn jobs_of<'s>(&'s self, session: &'s Name) -> impl Iterator<Item = &'s Job> {
        let own = self.jobs.iter().filter(move |job| {
            job.origin.session == *session && !self.outside.contains(&job.path.id())
        });
        own.clone()
            .filter(|job| job.origin.is_main())
            .chain(own.filter(|job| !job.origin.is_main()))
    }

    pub fn own_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs_of(&self.id)
    }

    /// Of this session or a related one. `None` if that is not here.
    pub fn title_of(&self, session: &Name) -> Option<String> {
        let job = self.jobs_of(session).next()?;
        Some(title(job).unwrap_or(session.to_string()))
    }

    pub fn title(&self) -> String {
        self.title_of(&self.id).unwrap_or_default()
    }

    pub fn forked_from(&self) -> Option<&Name> {
        self.own_jobs().next()?.session.forked_from.as_ref()
    }

    /// The sessions whose calls it may have inherited, each with the time of the fork that was made of it.
    pub fn sources(&self) -> Vec<(&Name, Millis)> {
        let (mut sources, mut fork) = (Vec::<(&Name, Millis)>::new(), &self.id);
        while let Some(info) = self.jobs_of(fork).next().map(|job| &job.session)
            && let Some((source, forked)) = info.forked_from.as_ref().zip(info.created)
            && *source != self.id
            && sources.iter().all(|(known, _)| *known != source)
        {
            sources.push((source, forked));
            fork = source;
        }
        sources
    }

    pub fn captures(&self) -> Option<&Captures> {
        self.captures
    }

    /// Changes when its files or the captures do.
    pub fn page_version(&self) -> u64 {
        self.stamp.0 ^ self.revision.map_or(1, |it| it.0.cast_unsigned())
    }

    pub fn forks(&self) -> Vec<Name> {
        let is_fork = |job: &&Job| job.session.forked_from.as_ref() == Some(&self.id);
        let forks = self.jobs.iter().filter(is_fork);
        let mut forks: Vec<_> = forks.map(|job| job.origin.session.clone()).collect();
        forks.dedup();
        forks
    }

    /// The events of this session and the related ones, each with the session that it is counted in.
    pub fn survey(&self, depth: Depth, each: impl FnMut(&Origin, &Event)) -> Health {
        let mut health = ingest::survey_jobs(&self.jobs, depth, each);
        health.notices.extend(self.unshown());
        health
    }

    pub fn unshown(&self) -> impl Iterator<Item = String> {
        let is_unshown =
            |job: &&Job| job.origin.session == self.id && self.outside.contains(&job.path.id());
        self.jobs.iter().filter(is_unshown).map(|job| {
            format!("the wire of {} is a link out of the session's folder, so its calls are counted but their content is not shown", job.origin.agent)
        })
    }

    /// Changes with all that its wires are read by, but for the settings.
    pub fn version(&self) -> Fingerprint {
        self.jobs.iter().fold(self.stamp, |version, job| {
            let wire = job.path.id();
            (version.and_number(wire.0)).and_number(self.outside.contains(&wire).into())
        })
    }

    pub fn notes(&self) -> Result<Notes, TranscriptError> {
        let mut notes = Notes::default();
        for job in self.own_jobs() {
            let wire = Wire::at(job.path.file());
            let mut writer = NoteWriter::new(&mut notes, job, &wire);
            self.replay::<()>(job, &wire, |stop| {
                writer.take(&stop);
                ControlFlow::Continue(())
            })?;
            writer.finish();
        }
        notes.set_copies_aside();
        Ok(notes)
    }

    /// Reads no further than that call.
    pub fn exchange(&self, uid: Uid) -> Result<Exchange, TranscriptError> {
        let visit = |stop: Stop<'_>| {
            let wanted = stop.event().filter(|event| event.uid() == uid);
            (wanted.and_then(|_| stop.exchange()))
                .map_or(ControlFlow::Continue(()), ControlFlow::Break)
        };
        let mut found =
            (self.own_jobs()).map(|job| self.replay(job, &Wire::at(job.path.file()), visit));
        found
            .find_map(Result::transpose)
            .unwrap_or(Err(TranscriptError::NoCall(uid)))
    }

    fn replay<B>(
        &self,
        job: &Job,
        wire: &Arc<Wire>,
        visit: impl FnMut(Stop<'_>) -> ControlFlow<B>,
    ) -> Result<Option<B>, TranscriptError> {
        match replay(job, wire, self.costs, visit) {
            Ok(found) => Ok(found),
            Err(error) if is_absence(&error) => Ok(None),
            Err(error) => Err(ingest::Unreadable::Wire(job.path.clone(), error).into()),
        }
    }
}
