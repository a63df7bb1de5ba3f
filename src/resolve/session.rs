//! What happens to a session as a whole: its start, a fork, a compaction.

use std::time::Duration;

use super::Fold;
use crate::event::{Birth, Compaction, Detail, SessionStart};
use crate::wire::record;

/// A fork's marker and its `createdAt` are written within this time of each other.
const FORK_TAKES: Duration = Duration::from_mins(1);

impl Fold<'_> {
    pub(super) fn wire_created(&mut self) {
        self.state.birth = Birth::new(self.state.now.get());
        self.session_started(SessionStart::Fresh);
    }

    pub(super) fn forked(&mut self) {
        self.leave_turn();
        self.state.last_fork = Some(self.state.now);
        self.session_started(SessionStart::Fork);
    }

    /// The oldest releases write no marker, so a fork shows at its first own prompt.
    pub(super) fn notice_unmarked_fork(&mut self) {
        let Some(made) = self
            .context
            .forked_at
            .filter(|&made| made <= self.state.now)
        else {
            return;
        };
        if self
            .state
            .last_fork
            .is_none_or(|marked| marked + FORK_TAKES < made)
        {
            self.forked();
        }
    }

    fn session_started(&mut self, start: SessionStart) {
        if self.context.origin.is_main() {
            self.emit(
                self.print("session").and(<&str>::from(start)),
                Detail::Session(start),
            );
        }
    }

    pub(super) fn compaction_begin(&mut self, begin: record::Compaction) {
        self.forget_compaction_request();
        self.state.compaction = Some((
            self.state.now,
            Compaction {
                trigger: begin.source.0,
                ..Compaction::default()
            },
        ));
    }

    pub(super) fn compaction_applied(&mut self, applied: &record::Compaction) {
        if let Some((_, compaction)) = &mut self.state.compaction {
            (compaction.pre_tokens, compaction.post_tokens) =
                (applied.tokens_before.0, applied.tokens_after.0);
        }
    }

    pub(super) fn compaction_end(&mut self, success: bool) {
        self.forget_compaction_request();
        let (began, compaction) = self.state.compaction.take().unzip();
        let duration_ms = began.map(|began| self.state.now.since(began));
        let compaction = Compaction {
            success,
            duration_ms,
            ..compaction.unwrap_or_default()
        };
        self.emit(self.print("compaction"), Detail::Compaction(compaction));
    }
}
