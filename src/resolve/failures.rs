//! Attempts that failed: those that were retried, and the one that ended a turn.

use serde::{Deserialize, Serialize};

use super::Fold;
use crate::event::{ApiError, ApiRetry, Detail};
use crate::name::Name;
use crate::wire::record::{Retrying, TurnError};

/// The attempts since the last reply. From 2.11 the wire records none, only the last failure.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attempts {
    count: u64,
    /// The latest one's failure had a record of its own.
    reported: bool,
    model: Option<Name>,
    duration_ms: Option<u64>,
}

impl Fold<'_> {
    /// Before 0.40, a retry shows only as another request.
    pub(super) fn attempt_began(&mut self, model: &Name) {
        let before = std::mem::take(&mut self.state.attempts);
        if before.count > 0 && !before.reported {
            let failure = ApiError {
                model: before.model,
                attempt: Some(before.count),
                ..ApiError::default()
            };
            self.emit(
                self.print("retry"),
                Detail::Retry(ApiRetry {
                    failure,
                    delay_ms: None,
                }),
            );
        }
        self.state.attempts = Attempts {
            count: before.count + 1,
            model: Some(model.clone()),
            ..Attempts::default()
        };
    }

    pub(super) fn attempt_succeeded(&mut self) {
        self.state.attempts = Attempts::default();
    }

    pub(super) fn attempt_failed(&mut self, model: Option<&Name>) {
        let state = &mut *self.state;
        state.attempts.model = model.cloned().or(state.attempts.model.take());
        state.attempts.duration_ms = state
            .calls
            .last_attempt()
            .map(|began| state.now.since(began));
    }

    pub(super) fn retrying(&mut self, retrying: Retrying) {
        self.state.attempts.reported = true;
        let failure = ApiError {
            name: retrying.error_name.0,
            status: retrying.status_code.0,
            attempt: retrying.failed_attempt.0,
            ..self.last_failure()
        };
        self.emit(
            self.print("retry"),
            Detail::Retry(ApiRetry {
                failure,
                delay_ms: retrying.delay_ms.0,
            }),
        );
    }

    /// A turn can also fail for reasons of its own, such as too many steps.
    pub(super) fn turn_failed(&mut self, error: TurnError) {
        let details = error.details.unwrap_or_default();
        let starts = |name: &Option<Name>, prefix| {
            name.as_ref().is_some_and(|name| name.starts_with(prefix))
        };
        if details.status_code.0.is_some()
            || starts(&error.code.0, "provider.")
            || starts(&error.name.0, "API")
        {
            let failure = ApiError {
                name: error.name.0,
                code: error.code.0,
                status: details.status_code.0,
                request_id: details.request_id.0,
                ..self.last_failure()
            };
            self.emit(self.print("error"), Detail::Error(failure));
        }
    }

    fn last_failure(&self) -> ApiError {
        let attempts = &self.state.attempts;
        ApiError {
            model: attempts.model.clone().or_else(|| self.current_model()),
            attempt: (attempts.count > 0).then_some(attempts.count),
            duration_ms: attempts.duration_ms,
            ..ApiError::default()
        }
    }
}
