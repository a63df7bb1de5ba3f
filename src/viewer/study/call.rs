//! One call with the best that there is of it: its capture, or else what the wire can tell.

use super::{NoCapture, Study};
use crate::viewer::transcript::{CallNote, Captured, Comparison, Contents, Exchange};

pub struct OpenCall<'s> {
    study: &'s Study,
    note: &'s CallNote,
    pub rebuilt: Exchange,
    pub captured: Result<Captured, NoCapture>,
}

impl<'s> OpenCall<'s> {
    pub(super) fn of(study: &'s Study, note: &'s CallNote) -> std::io::Result<Self> {
        let rebuilt = study.notes.exchange(note)?;
        let captured = study.attempts.answer_to(note.event());
        Ok(Self {
            study,
            note,
            captured: captured.map(|captured| captured.with_origins_from(&rebuilt)),
            rebuilt,
        })
    }

    pub fn contents(&self) -> &dyn Contents {
        match &self.captured {
            Ok(captured) => captured,
            Err(_) => &self.rebuilt,
        }
    }

    pub fn fallback_note(&self) -> Option<String> {
        self.captured.as_ref().err()?.note()
    }

    /// `None` if there is no earlier request to compare it with.
    pub fn compared<T>(&self, look: impl FnOnce(&Comparison<'_>) -> T) -> Option<T> {
        let previous = self.note.previous.as_ref()?;
        if let Ok(after) = &self.captured
            && let Some(before) = self.study.attempts.of_call(previous.uid).next_back()
            && let Ok(before) = self.study.attempts.load(before)
        {
            return Some(look(&Comparison::captured(previous, &before, after)));
        }
        Comparison::rebuilt(previous, &self.rebuilt).map(|it| look(&it))
    }
}
