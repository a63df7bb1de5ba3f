//! A session's start: fresh, or as a fork.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Emitter;
use crate::kimi::wire::record::Metadata;
use crate::model::{Detail, Millis, SessionStart, WireCreated};

/// A fork's marker and its `createdAt` are written within this time of each other.
const FORK_TAKES: Duration = Duration::from_mins(1);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SessionStarts {
    last_fork: Option<Millis>,
}

impl SessionStarts {
    /// Old releases repeat the record on each resume.
    pub fn metadata(&self, metadata: &Metadata, is_first: bool, out: &mut Emitter<'_>) {
        if !metadata.has_known_version() {
            out.stamps.losses.unknown_versions = 1;
        }
        if is_first {
            out.stamps.wire_created = WireCreated::new(out.now().get());
            started(SessionStart::Fresh, out);
        }
    }

    pub fn forked(&mut self, out: &mut Emitter<'_>) {
        self.last_fork = Some(out.now());
        started(SessionStart::Fork, out);
    }

    /// The oldest releases write no marker, so a fork shows at its first own prompt.
    pub fn is_unmarked_fork(&self, out: &Emitter<'_>) -> bool {
        let session = out.context.session;
        let forked_at = session.created.filter(|_| session.forked_from.is_some());
        forked_at.is_some_and(|made| {
            made <= out.now()
                && self
                    .last_fork
                    .is_none_or(|marked| marked + FORK_TAKES < made)
        })
    }
}

fn started(start: SessionStart, out: &mut Emitter<'_>) {
    if out.context.origin.is_main() {
        let fingerprint = out.fingerprint("session").and(<&str>::from(start));
        out.emit(fingerprint, Detail::Session(start));
    }
}
