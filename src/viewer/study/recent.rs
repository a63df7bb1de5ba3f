//! The studies of the sessions that were opened last, so that their other pages read no wire again.

use std::collections::VecDeque;

use super::Study;
use crate::model::Fingerprint;
use crate::viewer::transcript::{Session, TranscriptError};

const MOST_SESSIONS: usize = 8;
/// Of all but the latest study, which is kept at any size. An event takes about a kilobyte.
const MOST_EVENTS: usize = 20_000;

/// The latest first. They hold prices, so they must go when the settings change.
#[derive(Default)]
pub struct RecentStudies(VecDeque<(Fingerprint, Study)>);

impl RecentStudies {
    pub fn of(&mut self, session: &Session<'_>) -> Result<&Study, TranscriptError> {
        let at = (self.0.iter()).position(|(_, study)| study.session == session.id);
        let version = session.version();
        // A wire that could not be read can mend with no change to its stamp.
        let current = (at.and_then(|at| self.0.remove(at)))
            .filter(|(known, study)| *known == version && study.health.unreadable.is_empty());
        self.make_room();
        let mut study = match current {
            Some((_, study)) => study,
            None => Study::of(session)?,
        };
        study.take_up_captures(session);
        self.0.push_front((version, study));
        Ok(&self.0[0].1)
    }

    fn make_room(&mut self) {
        let mut events = 0;
        self.0.truncate(MOST_SESSIONS - 1);
        self.0.retain(|(_, study)| {
            events += study.events.len() + study.elsewhere.len();
            events <= MOST_EVENTS
        });
    }
}
