//! Log records or spans, oldest first.

use std::time::Duration;

use super::Settings;
use super::courier::Feed;
use crate::journal::{Fate, JournalError, Outgoing, Sealing, SharedJournal};
use crate::otlp::{self, Envelope, Request};
use crate::signal::Signal;
use crate::time::Millis;

/// `resend` queues from another process, which cannot wake us.
const LOOK_AGAIN: Duration = Duration::from_secs(5);

pub struct RecordFeed {
    signal: Signal,
    journal: SharedJournal,
    settings: Settings,
    sealing: Sealing,
    /// The one last used.
    envelope: (u32, Envelope),
    taken: Vec<Outgoing>,
    /// How many of `taken` are in the request.
    sent: usize,
    bytes_per_item: usize,
}

impl RecordFeed {
    pub fn new(
        signal: Signal,
        journal: &SharedJournal,
        settings: &Settings,
        envelope: &Envelope,
    ) -> Result<Self, JournalError> {
        let id = journal.lock().register_envelope(envelope)?;
        Ok(Self {
            signal,
            journal: journal.clone(),
            settings: settings.clone(),
            sealing: Sealing {
                envelope: id,
                link: settings.selection.signals.contains(&Signal::Traces),
            },
            envelope: (id, envelope.clone()),
            taken: Vec::new(),
            sent: 0,
            bytes_per_item: 1,
        })
    }
}

impl Feed for RecordFeed {
    fn next(
        &mut self,
        most_items: usize,
        most_bytes: usize,
        _: Millis,
    ) -> Result<Option<Request>, JournalError> {
        let Settings {
            selection, reading, ..
        } = &self.settings;
        let limit = most_items.min(most_bytes / self.bytes_per_item).max(1);
        self.taken = self.journal.lock().take(
            self.signal,
            selection,
            &reading.exclusions,
            self.sealing,
            limit,
        )?;
        let Some(id) = self.taken.first().map(|item| item.envelope) else {
            return Ok(None);
        };
        if id != self.envelope.0 {
            self.envelope = (id, self.journal.lock().envelope(id)?);
        }
        let request = otlp::records(
            &self.envelope.1,
            self.taken.iter().take_while(|item| item.envelope == id),
            most_bytes,
        );
        self.sent = request.items;
        self.bytes_per_item = request.body.len().div_ceil(request.items.max(1));
        Ok(Some(request))
    }

    fn settle(&mut self, fate: Fate, _: Millis) -> Result<(), JournalError> {
        let taken = std::mem::take(&mut self.taken);
        let fates =
            std::iter::repeat_n(fate, self.sent).chain(std::iter::repeat(Fate::NeverArrived));
        self.journal.lock().settle(taken.iter().zip(fates))
    }

    fn rest(&self, _: Millis) -> Duration {
        LOOK_AGAIN
    }
}
