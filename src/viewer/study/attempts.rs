//! A session's captured attempts, and what each is to its calls. No page reaches any other capture.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::Study;
use super::join::{self, Recorded, Role};
use crate::model::{Detail, Event, Millis, Name, Origin, Uid};
use crate::tap::{Attempt, AttemptId, CaptureError, Captures, Protocol};
use crate::viewer::transcript::{Captured, Purpose, Session};

/// The wire does not say when a review or a prediction began.
const LONGEST_SIDE_CALL: Duration = Duration::from_mins(10);

pub struct Listed {
    pub id: AttemptId,
    pub attempt: Attempt,
    pub role: Role,
}

#[derive(Default)]
pub struct Attempts {
    /// `None` if nothing has ever been captured.
    captures: Option<Captures>,
    /// Why the captures cannot be listed.
    pub problem: Option<String>,
    /// Oldest first.
    listed: Vec<Listed>,
    /// Each call's attempts in `listed`. The last is the one that was answered.
    of_call: HashMap<Uid, Vec<usize>>,
}

/// Why a page has no capture to show.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NoCapture {
    #[error("Nothing has been captured.")]
    NeverTapped,
    #[error(
        "This request has no capture: it was made without `kimi-otel tap`, or its capture has expired or been removed."
    )]
    Absent,
    #[error(
        "No capture is surely this call's: it has none, or it looks like another call of its time."
    )]
    Uncertain,
    #[error("Its capture cannot be read ({0}).")]
    Unreadable(String),
}

impl NoCapture {
    /// `None` if some of the session's calls may have one.
    pub fn in_all_of(session: &Session<'_>) -> Option<Self> {
        let Some(captures) = session.captures() else {
            return Some(Self::NeverTapped);
        };
        let has_none = candidates(captures, session).is_ok_and(|all| all.is_empty());
        has_none.then_some(Self::Absent)
    }

    /// Why a call is rebuilt, for those who use `tap`.
    pub fn note(&self) -> Option<String> {
        let is_news = !matches!(self, Self::NeverTapped);
        is_news.then(|| format!("{self} It is rebuilt from the wire."))
    }
}

impl Attempts {
    pub(super) fn of(study: &Study, session: &Session<'_>) -> Self {
        let Some(captures) = session.captures() else {
            return Self::default();
        };
        let mut attempts = Self {
            captures: Some(captures.clone()),
            ..Self::default()
        };
        match candidates(captures, session) {
            Ok(candidates) => attempts.sort_out(candidates, study, session),
            Err(error) => attempts.problem = Some(error.to_string()),
        }
        attempts
    }

    fn sort_out(
        &mut self,
        candidates: Vec<(AttemptId, Attempt)>,
        study: &Study,
        session: &Session<'_>,
    ) {
        if candidates.is_empty() {
            return;
        }
        let is_here = |attempt: &Attempt| attempt.session.as_ref() == Some(&session.id);
        let with_certainty: Vec<_> = (candidates.iter())
            .map(|(_, attempt)| (attempt, attempt.names_session && is_here(attempt)))
            .collect();
        let roles = join::roles(&recorded(study), &with_certainty);
        for ((id, attempt), role) in candidates.into_iter().zip(roles) {
            let listed = Listed { id, attempt, role };
            if let Role::Answered(uid) | Role::Repeated(uid) = role {
                self.of_call.entry(uid).or_default().push(self.listed.len());
            } else if !is_here(&listed.attempt) || !may_be_listed(&listed.attempt, study, session) {
                continue;
            }
            self.listed.push(listed);
        }
    }

    pub fn get(&self, id: AttemptId) -> Option<&Listed> {
        self.listed.iter().find(|listed| listed.id == id)
    }

    /// Oldest first. The last is the one that was answered.
    pub fn of_call(&self, uid: Uid) -> impl DoubleEndedIterator<Item = &Listed> {
        let places = self.of_call.get(&uid).into_iter().flatten();
        places.map(|at| &self.listed[*at])
    }

    pub fn has_call(&self, uid: Uid) -> bool {
        self.of_call.contains_key(&uid)
    }

    pub(super) fn without_usage(&self) -> impl DoubleEndedIterator<Item = &Listed> {
        (self.listed.iter()).filter(|listed| !matches!(listed.role, Role::Answered(_)))
    }

    pub fn answer_to(&self, event: &Event) -> Result<Captured, NoCapture> {
        if let Some(listed) = self.of_call(event.uid()).next_back() {
            return self.load(listed);
        }
        let began = event.call().map_or(event.time, |call| call.span.start);
        let may_be_it = |Listed { attempt, role, .. }: &Listed| {
            *role == Role::Uncertain
                && attempt.started <= event.time
                && attempt.ended() + join::WRITTEN_WITHIN >= began
        };
        Err(match (&self.captures, &self.problem) {
            (None, _) => NoCapture::NeverTapped,
            (_, Some(problem)) => NoCapture::Unreadable(problem.clone()),
            _ if self.listed.iter().any(may_be_it) => NoCapture::Uncertain,
            _ => NoCapture::Absent,
        })
    }

    pub fn load(&self, listed: &Listed) -> Result<Captured, NoCapture> {
        let captures = self.captures.as_ref().ok_or(NoCapture::NeverTapped)?;
        let capture = (captures.load(listed.id))
            .map_err(|error| NoCapture::Unreadable(error.to_string()))?
            // A new file gives out the same ids again.
            .filter(|capture| capture.attempt.started == listed.attempt.started);
        Captured::new(listed.id, capture.ok_or(NoCapture::Absent)?)
            .ok_or_else(|| NoCapture::Unreadable("its request is not JSON".to_owned()))
    }
}

/// A request that names no session is filed under one that its process had. It may be another's,
/// even an excluded one's.
fn may_be_listed(attempt: &Attempt, study: &Study, session: &Session<'_>) -> bool {
    let is_during = |(_, event): &(Origin, Event)| match &event.detail {
        Detail::Turn(turn) => {
            event.time <= attempt.started && (turn.outcome.is_none() || attempt.started <= turn.end)
        }
        _ => false,
    };
    let is_likely = || attempt.protocol == Protocol::Title || study.events.iter().any(is_during);
    attempt.names_session || !session.has_exclusions && is_likely()
}

/// The session's own attempts, those of no known session, and those that a fork's sources made before it.
fn candidates(
    captures: &Captures,
    session: &Session<'_>,
) -> Result<Vec<(AttemptId, Attempt)>, CaptureError> {
    let mut all = captures.list(Some(&session.id))?;
    all.extend(captures.list(None)?);
    for (source, forked) in session.sources() {
        let earlier = captures.list(Some(source))?.into_iter();
        all.extend(earlier.filter(|(_, attempt)| attempt.started <= forked));
    }
    all.sort_by_key(|(id, attempt)| (attempt.started, *id));
    Ok(all)
}

/// Every call of the session's wires, inherited or not, and whether or not its content is shown.
fn recorded(study: &Study) -> Vec<Recorded<'_>> {
    let notes = study.notes.calls.iter().filter(|note| !note.is_copy);
    let noted: HashSet<_> = notes.clone().map(|note| note.uid).collect();
    let unshown = (study.events.iter()).filter(|(_, event)| !noted.contains(&event.uid()));
    let all = (notes.map(|note| (note.origin(), note.event(), note.purpose)))
        .chain(unshown.map(|(origin, event)| (origin, event, Purpose::Other)));
    let mut last_steps = HashMap::<&Name, Millis>::new();
    let calls = all.filter_map(|(origin, event, purpose)| {
        let call = event.call()?;
        let last_step = last_steps.entry(&origin.agent).or_default();
        let long_ago = event.time - LONGEST_SIDE_CALL;
        let earliest = match purpose {
            _ if call.step.is_some() => call.span.start,
            Purpose::Compaction => call.span.start,
            Purpose::Prediction => long_ago.max(*last_step),
            Purpose::Step | Purpose::Review | Purpose::Other => long_ago,
        };
        // Before 2.11, a step's span is only that of its last attempt.
        let turn = event.turn.as_ref().and_then(|turn| study.event(turn.id));
        let first_tried = turn.map_or(earliest, |(_, turn)| turn.time.max(*last_step));
        if purpose == Purpose::Step {
            *last_step = call.span.end;
        }
        Some(Recorded {
            uid: event.uid(),
            call,
            is_review: purpose == Purpose::Review,
            earliest,
            latest: event.time,
            first_tried: first_tried.min(earliest),
        })
    });
    calls.collect()
}
