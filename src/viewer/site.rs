//! What each address answers, and what is kept from one request to the next.

use maud::Markup;

use super::overview::Overview;
use super::pages::{self, Query, Raw, Rows};
use super::study::{RecentStudies, Role, Tree};
use super::transcript::{self, Session, TranscriptError};
use crate::ingest::{Families, Reading};
use crate::model::{Millis, SpanId, Uid};
use crate::tap::{AttemptId, Captures};

pub enum Answer {
    Page(Markup),
    Text(Vec<u8>),
    Elsewhere(String),
    NotFound(String),
}

/// Gives the settings if they have changed since it was last asked, and removes the captures that
/// they do not allow.
pub type NewSettings = Box<dyn FnMut() -> Option<Reading> + Send>;

pub struct Site {
    new_settings: NewSettings,
    reading: Reading,
    captures: Option<Captures>,
    families: Families,
    overview: Overview,
    studies: RecentStudies,
}

impl Site {
    pub fn new(reading: Reading, captures: Option<Captures>, new_settings: NewSettings) -> Self {
        Self {
            new_settings,
            captures,
            reading: with_projects(reading),
            families: Families::default(),
            overview: Overview::default(),
            studies: RecentStudies::default(),
        }
    }

    /// Before each answer, so that none shows a session that has just been excluded.
    pub fn take_up_settings(&mut self) {
        if let Some(reading) = (self.new_settings)() {
            (self.reading, self.overview) = (with_projects(reading), Overview::default());
            self.studies = RecentStudies::default();
        }
    }

    pub fn front(&mut self, query: &Query) -> Answer {
        let mut health = self.overview.update(&mut self.families, &self.reading);
        health.notices.extend(self.reading.no_home_warning());
        Answer::Page(pages::front(&self.overview, &health, query))
    }

    pub fn session(&mut self, id: &str, query: &Query) -> Result<Answer, TranscriptError> {
        let session = Session::find(
            &self.reading,
            self.captures.as_ref(),
            &mut self.families,
            id,
        )?;
        with_rows(&session, &mut self.studies, |rows| {
            Answer::Page(pages::session(&session, rows, query))
        })
    }

    /// A call is shown in the session that it is counted in, which changes when a fork's source is deleted.
    pub fn call(&mut self, id: &str, uid: Uid, query: &Query) -> Result<Answer, TranscriptError> {
        if let Ok(session) = Session::find(
            &self.reading,
            self.captures.as_ref(),
            &mut self.families,
            id,
        ) {
            let answer = with_rows(&session, &mut self.studies, |rows| {
                let elsewhere = || {
                    Some(Answer::Elsewhere(pages::call_url(
                        rows.study.elsewhere.get(&uid)?,
                        uid,
                    )))
                };
                pages::call(&session, rows, uid, query)
                    .map(Answer::Page)
                    .or_else(elsewhere)
            })?;
            if let Some(answer) = answer {
                return Ok(answer);
            }
        }
        let owner = transcript::session_of(&self.reading, uid)?;
        if owner == id {
            return Err(TranscriptError::NoCall(uid));
        }
        Ok(Answer::Elsewhere(pages::call_url(&owner, uid)))
    }

    pub fn tool(&mut self, id: &str, tool: SpanId) -> Result<Answer, TranscriptError> {
        let session = match Session::find(
            &self.reading,
            self.captures.as_ref(),
            &mut self.families,
            id,
        ) {
            // The oldest fork has the first claim to what the session held.
            Err(TranscriptError::NoSession(_, forks)) if !forks.is_empty() => {
                return Ok(Answer::Elsewhere(pages::tool_url(&forks[0], tool)));
            }
            found => found?,
        };
        with_rows(&session, &mut self.studies, |rows| {
            match (
                pages::tool(&session, rows, tool),
                rows.study.owner_of_tool(tool),
            ) {
                (Some(page), _) => Answer::Page(page),
                (None, Some(owner)) => Answer::Elsewhere(pages::tool_url(owner, tool)),
                (None, None) => Answer::NotFound("This session has no such tool call.".to_owned()),
            }
        })
    }

    /// The page of a captured attempt, or one of its bodies. It must be among the session's own.
    pub fn request(
        &mut self,
        id: &str,
        attempt: AttemptId,
        raw: Option<Raw>,
        query: &Query,
    ) -> Result<Answer, TranscriptError> {
        let session = Session::find(
            &self.reading,
            self.captures.as_ref(),
            &mut self.families,
            id,
        )?;
        with_rows(&session, &mut self.studies, |rows| {
            let attempts = &rows.study.attempts;
            let Some(listed) = attempts.get(attempt) else {
                let why = "This session has no such capture; it may have expired or been removed.";
                return Answer::NotFound(why.to_owned());
            };
            if let (Role::Answered(uid), None) = (listed.role, raw) {
                return Answer::Elsewhere(pages::call_url(id, uid));
            }
            match (attempts.load(listed), raw) {
                (Err(why), _) => Answer::NotFound(why.to_string()),
                (Ok(captured), None) => {
                    Answer::Page(pages::request(&session, rows, listed, &captured, query))
                }
                (Ok(captured), Some(raw)) => raw.of(captured).map_or_else(
                    || Answer::NotFound("The response holds no JSON.".to_owned()),
                    Answer::Text,
                ),
            }
        })
    }

    /// Changes when a session's files or the captures do. An excluded session has none.
    pub fn version(&mut self, id: &str) -> Result<Answer, TranscriptError> {
        let session = Session::find(
            &self.reading,
            self.captures.as_ref(),
            &mut self.families,
            id,
        )?;
        Ok(Answer::Text(session.page_version().to_string().into()))
    }
}

/// The pages name projects, whatever the destinations are sent.
fn with_projects(reading: Reading) -> Reading {
    Reading {
        project_labels: true,
        ..reading
    }
}

fn with_rows<T>(
    session: &Session<'_>,
    studies: &mut RecentStudies,
    make: impl FnOnce(&Rows<'_>) -> T,
) -> Result<T, TranscriptError> {
    let study = studies.of(session)?;
    let tree = Tree::of(study, Millis::now());
    Ok(make(&Rows {
        session: &session.id,
        study,
        tree: &tree,
    }))
}
