//! Decides what becomes of each call that was seen, and keeps count of what went wrong.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::frames::Place;
use super::{AttemptId, Capture, CaptureError, Captures, Limits, Protocol, exclusions};
use crate::ingest::Reading;
use crate::model::{Millis, Name};
use crate::policy::Verdict;

/// Calls wait in memory while the configuration settles, but not for ever.
const MOST_HELD: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub reading: Reading,
    pub limits: Limits,
}

/// Gives the settings as they are now.
pub type CurrentSettings = Box<dyn FnMut() -> Result<Settings, NoSettings>>;

#[derive(Debug, thiserror::Error)]
pub enum NoSettings {
    #[error("the configuration keeps changing")]
    Unsettled,
    #[error("{0}")]
    Invalid(String),
}

pub enum Kept {
    As(AttemptId),
    Excluded,
    TooLarge,
}

/// Why a call is not kept. Each can pass, so it is tried again.
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("there are exclusions, and nothing says where their session works")]
    Undecided,
    #[error("the exclusions are not known: {0}")]
    Settings(#[from] NoSettings),
    #[error(transparent)]
    Storage(#[from] CaptureError),
}

pub struct Keeper {
    captures: Captures,
    current: CurrentSettings,
    unsettled_since: Option<Instant>,
    /// The exclusions that all stored captures have passed.
    applied: Option<Vec<String>>,
    sessions: BTreeSet<Name>,
    was_damaged: bool,
}

impl Keeper {
    pub fn new(captures: Captures, current: CurrentSettings) -> Self {
        Self {
            captures,
            current,
            unsettled_since: None,
            applied: None,
            sessions: BTreeSet::new(),
            was_damaged: false,
        }
    }

    /// `stored` is what an earlier call returned for the same attempt.
    pub fn keep(
        &mut self,
        capture: &Capture,
        stored: Option<AttemptId>,
        process: u32,
        place: &Place,
    ) -> Result<Kept, Obstacle> {
        self.with_settings(|keeper, settings| {
            if stored.is_none() && !keeper.is_allowed(capture, &settings.reading, place)? {
                return Ok(Kept::Excluded);
            }
            if !keeper.captures.has_room_for(capture, settings.limits)? {
                return Ok(Kept::TooLarge);
            }
            let id = match stored {
                Some(id) => keeper.captures.update(id, capture).map(|()| id)?,
                None => keeper.captures.add(capture, process)?,
            };
            // It is stored, so it must not be tried again. `tidy` meets the fault, if that lasts.
            let _ = keeper.captures.trim(settings.limits, Millis::now());
            Ok(Kept::As(id))
        })
    }

    /// Also judges the sessions of this run again, since one can have moved after its last request.
    pub fn tidy(&mut self) -> Result<(), Obstacle> {
        self.with_settings(|keeper, settings| {
            let (captures, sessions) = (&keeper.captures, keeper.sessions.iter().cloned());
            captures.remove_excluded(&settings.reading, &Vec::from_iter(sessions))?;
            Ok(captures.trim(settings.limits, Millis::now())?)
        })
    }

    /// Applies the limits, and any new exclusions.
    pub fn trim(&mut self) -> Result<(), Obstacle> {
        self.with_settings(|keeper, settings| {
            Ok(keeper.captures.trim(settings.limits, Millis::now())?)
        })
    }

    pub fn settings(&mut self) -> Result<Settings, NoSettings> {
        let settings = (self.current)();
        let since = self.unsettled_since.unwrap_or_else(Instant::now);
        self.unsettled_since = matches!(settings, Err(NoSettings::Unsettled)).then_some(since);
        settings
    }

    /// Whether calls are to wait for the configuration to settle.
    pub fn is_holding(&mut self) -> bool {
        self.settings().is_err()
            && self
                .unsettled_since
                .is_some_and(|since| since.elapsed() < MOST_HELD)
    }

    pub fn notice(&self) -> Option<String> {
        let file = self.captures.file();
        let notice = || format!("{} was damaged, and was begun anew", file.display());
        self.was_damaged.then(notice)
    }

    fn with_settings<T>(
        &mut self,
        work: impl Fn(&mut Self, &Settings) -> Result<T, Obstacle>,
    ) -> Result<T, Obstacle> {
        let settings = self.settings()?;
        let once = |keeper: &mut Self| {
            if keeper.applied.as_ref() != Some(&settings.reading.exclude) {
                keeper.captures.tidy(&settings)?;
                keeper.applied = Some(settings.reading.exclude.clone());
            }
            work(keeper, &settings)
        };
        match once(self) {
            // A copy that was put aside would be out of reach of `forget` and the limits.
            Err(Obstacle::Storage(error)) if error.is_damage() => {
                self.captures.discard()?;
                self.was_damaged = true;
                once(self)
            }
            result => result,
        }
    }

    fn is_allowed(
        &mut self,
        capture: &Capture,
        reading: &Reading,
        place: &Place,
    ) -> Result<bool, Obstacle> {
        let Some(session) = &capture.attempt.session else {
            // These never name a session, so they are not worth a warning.
            let is_usual =
                capture.attempt.protocol == Protocol::Title || capture.request.is_empty();
            return match reading.exclude.is_empty() {
                false if !is_usual => Err(Obstacle::Undecided),
                is_allowed => Ok(is_allowed),
            };
        };
        self.sessions.insert(session.clone());
        match exclusions::judge(&self.captures, reading, session, place)? {
            Verdict::Allowed => Ok(true),
            Verdict::Undecided => Err(Obstacle::Undecided),
            Verdict::Excluded => {
                let sessions = std::slice::from_ref(session);
                self.captures.remove_with_unnamed(sessions)?;
                Ok(false)
            }
        }
    }
}
