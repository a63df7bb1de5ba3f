//! What each address answers, and what is kept from one request to the next.

use maud::Markup;

use super::overview::Overview;
use super::pages::{self, Query};
use super::study::{Study, Tree, Wanted};
use super::transcript::{self, Session, TranscriptError};
use crate::ingest::{Families, Reading};
use crate::model::{Millis, SpanId, Uid};

pub enum Answer {
    Page(Markup),
    Text(String),
    Elsewhere(String),
    NotFound(&'static str),
}

pub struct Site {
    reading: Reading,
    families: Families,
    overview: Overview,
}

impl Site {
    pub fn new(reading: Reading) -> Self {
        Self {
            reading,
            families: Families::default(),
            overview: Overview::default(),
        }
    }

    pub fn front(&mut self, query: &Query) -> Answer {
        let mut health = self.overview.update(&mut self.families, &self.reading);
        health.notices.extend(self.reading.no_home_warning());
        Answer::Page(pages::front(&self.overview, &health, query))
    }

    pub fn session(&mut self, id: &str, query: &Query) -> Result<Answer, TranscriptError> {
        let session = Session::find(&self.reading, &mut self.families, id)?;
        let study = Study::of(&session, Wanted::LargestContext)?;
        let tree = Tree::of(&study, Millis::now());
        Ok(Answer::Page(pages::session(&session, &study, &tree, query)))
    }

    /// A call is shown in the session that it is counted in, which changes when a fork's source is deleted.
    pub fn call(&mut self, id: &str, uid: Uid, query: &Query) -> Result<Answer, TranscriptError> {
        let related = match Session::find(&self.reading, &mut self.families, id) {
            Ok(session) => {
                let study = Study::of(&session, Wanted::Call(uid))?;
                let tree = Tree::of(&study, Millis::now());
                if let Some(page) = pages::call(&session, &study, &tree, query) {
                    return Ok(Answer::Page(page));
                }
                study.elsewhere.get(&uid).cloned()
            }
            Err(_) => None,
        };
        let owner = related.map_or_else(|| transcript::session_of(&self.reading, uid), Ok)?;
        if owner == id {
            return Err(TranscriptError::NoCall(uid));
        }
        Ok(Answer::Elsewhere(pages::call_url(&owner, uid)))
    }

    pub fn tool(&mut self, id: &str, tool: SpanId) -> Result<Answer, TranscriptError> {
        let session = match Session::find(&self.reading, &mut self.families, id) {
            // The oldest fork has the first claim to what the session held.
            Err(TranscriptError::NoSession(_, forks)) if !forks.is_empty() => {
                return Ok(Answer::Elsewhere(pages::tool_url(&forks[0], tool)));
            }
            found => found?,
        };
        let study = Study::of(&session, Wanted::Nothing)?;
        let tree = Tree::of(&study, Millis::now());
        let page = pages::tool(&session, &study, &tree, tool);
        Ok(page.map_or(
            Answer::NotFound("This session has no such tool call."),
            Answer::Page,
        ))
    }

    /// Changes when a session's files do.
    pub fn version(&mut self, id: &str) -> Answer {
        match self.families.of_session(&self.reading, id) {
            Some(family) => Answer::Text(family.stamp.0.to_string()),
            None => Answer::NotFound("There is no such session."),
        }
    }
}
