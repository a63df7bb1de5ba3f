//! Attempts that failed: those that were retried, and the one that ended a turn.

use serde::{Deserialize, Serialize};

use super::{Emitter, Models};
use crate::kimi::error_kind::classified;
use crate::kimi::wire::record::{Retrying, TurnError};
use crate::model::{ApiError, ApiRetry, Detail, Millis, Name};

/// The attempts since the last reply. From 2.11 the wire records none, only the last failure.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attempts {
    count: u64,
    /// The latest one's failure had a record of its own.
    reported: bool,
    model: Option<Name>,
    duration_ms: Option<u64>,
}

impl Attempts {
    /// Before 0.40, a retry shows only as another request.
    pub fn began(&mut self, model: &Name, out: &mut Emitter<'_>) {
        let before = std::mem::take(self);
        if before.count > 0 && !before.reported {
            let failure = ApiError {
                model: before.model,
                attempt: Some(before.count),
                ..ApiError::default()
            };
            let retry = ApiRetry {
                failure,
                delay_ms: None,
            };
            out.emit(out.fingerprint("retry"), Detail::Retry(retry));
        }
        self.count = before.count + 1;
        self.model = Some(model.clone());
    }

    pub fn reset(&mut self) {
        *self = Self::default();
    }

    pub fn failed(&mut self, model: Option<&Name>, began: Option<Millis>, out: &Emitter<'_>) {
        self.model = model.cloned().or(self.model.take());
        self.duration_ms = began.map(|began| out.now().since(began));
    }

    pub fn retrying(&mut self, retrying: Retrying, models: &Models, out: &mut Emitter<'_>) {
        self.reported = true;
        let failure = ApiError {
            name: retrying.error_name.0,
            status: retrying.status_code.0,
            attempt: retrying.failed_attempt.0,
            ..self.last_failure(models, out)
        };
        let retry = ApiRetry {
            failure: classified(failure, retrying.error_message.0),
            delay_ms: retrying.delay_ms.0,
        };
        out.emit(out.fingerprint("retry"), Detail::Retry(retry));
    }

    /// A turn can also fail for reasons of its own, such as too many steps.
    pub fn turn_failed(&self, error: TurnError, models: &Models, out: &mut Emitter<'_>) {
        let details = error.details.0.unwrap_or_default();
        let starts = |name: &Option<Name>, prefix| {
            name.as_ref().is_some_and(|name| name.starts_with(prefix))
        };
        let is_providers = details.status_code.0.is_some()
            || starts(&error.code.0, "provider.")
            || starts(&error.name.0, "API");
        if is_providers {
            let failure = ApiError {
                name: error.name.0,
                code: error.code.0,
                status: details.status_code.0,
                request_id: details.request_id.0,
                ..self.last_failure(models, out)
            };
            let failure = classified(failure, error.message.0);
            out.emit(out.fingerprint("error"), Detail::Error(failure));
        }
    }

    fn last_failure(&self, models: &Models, out: &Emitter<'_>) -> ApiError {
        ApiError {
            model: self.model.clone().or_else(|| models.current(out.context)),
            attempt: (self.count > 0).then_some(self.count),
            duration_ms: self.duration_ms,
            ..ApiError::default()
        }
    }
}
