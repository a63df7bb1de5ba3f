//! A session's calls. Its name is only ever compared with those on disk, never joined to a path.

use std::collections::HashSet;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use super::Exchange;
use super::replay::{Stop, replay};
use crate::ingest::{self, Job, Plan, Reading};
use crate::kimi::SessionInfo;
use crate::kimi::layout::is_absence;
use crate::kimi::wire::Depth;
use crate::model::{Event, Name, Origin, Uid};
use crate::platform::text;
use crate::policy::Prices;

#[derive(Debug, thiserror::Error)]
pub enum TranscriptError {
    #[error("there is no session {0} here; it may be deleted, excluded, or on another machine")]
    NoSession(Name),
    #[error(
        "there is no call {0} here; its session may be deleted, excluded, or on another machine"
    )]
    NoCall(Uid),
    #[error(transparent)]
    Unreadable(#[from] ingest::Unreadable),
}

pub struct Session<'r> {
    pub id: Name,
    /// Its own wires, after those that may have a prior claim to their records.
    jobs: Vec<Job>,
    pub prices: &'r Prices,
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

pub fn title(session_dir: &Path) -> Option<String> {
    let file = Some(SessionInfo::file(session_dir)).filter(|file| is_inside(file, session_dir))?;
    let state: serde_json::Value = serde_json::from_str(&text::read(&file).ok()?).ok()?;
    state["title"]
        .as_str()
        .filter(|title| !title.is_empty())
        .map(|title| title.chars().take(200).collect())
}

/// False for a link that leads out of the folder.
fn is_inside(file: &Path, dir: &Path) -> bool {
    file.canonicalize()
        .ok()
        .zip(dir.canonicalize().ok())
        .is_some_and(|(file, dir)| file.starts_with(dir) && file.is_file())
}

impl<'r> Session<'r> {
    pub fn find(reading: &'r Reading, id: &str) -> Result<Self, TranscriptError> {
        let mut plan = Plan::of_homes(reading);
        plan.narrow_to(id);
        plan.jobs
            .retain(|job| is_inside(job.path.file(), job.path.session_dir()));
        let session = Self {
            id: Name::new(id),
            jobs: plan.jobs,
            prices: &reading.prices,
        };
        if session.own_jobs().next().is_some() {
            Ok(session)
        } else {
            Err(TranscriptError::NoSession(session.id))
        }
    }

    /// The main agent's first.
    fn own_jobs(&self) -> impl Iterator<Item = &Job> {
        let own = self.jobs.iter().filter(|job| job.origin.session == self.id);
        own.clone()
            .filter(|job| job.origin.is_main())
            .chain(own.filter(|job| !job.origin.is_main()))
    }

    pub fn title(&self) -> Option<String> {
        title(self.own_jobs().next()?.path.session_dir())
    }

    /// The events that are counted in this session: not those that a fork inherited.
    pub fn events(&self, depth: Depth, mut each: impl FnMut(&Origin, &Event)) {
        ingest::survey_jobs(&self.jobs, depth, |origin, event| {
            if origin.session == self.id {
                each(origin, event);
            }
        });
    }

    pub fn exchange(&self, uid: Uid) -> Result<Exchange, TranscriptError> {
        let found = self.replay(|stop| {
            if stop.event.uid() == uid {
                ControlFlow::Break(stop.exchange())
            } else {
                ControlFlow::Continue(())
            }
        });
        found?.ok_or(TranscriptError::NoCall(uid))
    }

    /// Agent by agent. The inner error is the first that `each` gave.
    pub fn exchanges(
        &self,
        mut each: impl FnMut(&Exchange) -> io::Result<()>,
    ) -> Result<io::Result<()>, TranscriptError> {
        let mut counted = HashSet::new();
        self.events(Depth::Calls, |_, event| _ = counted.insert(event.uid()));
        let failure = self.replay(|stop| {
            match counted
                .remove(&stop.event.uid())
                .then(|| each(&stop.exchange()))
            {
                Some(Err(error)) => ControlFlow::Break(error),
                _ => ControlFlow::Continue(()),
            }
        });
        Ok(failure?.map_or(Ok(()), Err))
    }

    fn replay<B>(
        &self,
        mut visit: impl FnMut(Stop<'_>) -> ControlFlow<B>,
    ) -> Result<Option<B>, TranscriptError> {
        for job in self.own_jobs() {
            match replay(job, self.prices, &mut visit) {
                Ok(ControlFlow::Break(value)) => return Ok(Some(value)),
                Err(error) if !is_absence(&error) => {
                    return Err(ingest::Unreadable::Wire(job.path.clone(), error).into());
                }
                _ => {}
            }
        }
        Ok(None)
    }
}
