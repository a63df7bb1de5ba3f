//! What became of a request, in the same terms for every protocol.

use std::time::Duration;

use crate::model::Signal;

/// Each reason is ready to show: it says what happened and, where we know, what to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// Not to be sent again, even if some items were `rejected`: the reply never says which.
    Accepted {
        rejected: u64,
        message: String,
    },
    /// Likely to pass by itself.
    Unavailable {
        reason: String,
        arrival: Arrival,
        overloaded: bool,
        retry_after: Option<Duration>,
    },
    /// Needs a person, and must lose nothing meanwhile.
    Blocked {
        reason: String,
        arrival: Arrival,
        obstacle: Obstacle,
    },
    TooLarge(String),
    /// The data itself was refused, and the caller bisects it to find the items at fault. Part of
    /// it may have been stored.
    Refused(String),
}

/// Whether a request that was not accepted could be at the endpoint all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Possible,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Credentials,
    NoPipeline,
    Other,
}

impl Reply {
    pub fn reason(&self) -> &str {
        match self {
            Self::Accepted {
                message: reason, ..
            }
            | Self::Unavailable { reason, .. }
            | Self::Blocked { reason, .. }
            | Self::TooLarge(reason)
            | Self::Refused(reason) => reason,
        }
    }

    pub(super) fn blocked(reason: String, arrival: Arrival) -> Self {
        Self::Blocked {
            reason,
            arrival,
            obstacle: Obstacle::Other,
        }
    }

    pub(super) fn unauthorized(what: &str) -> Self {
        let reason =
            format!("{what}; check the token (--token-file, KIMI_OTEL_TOKEN) or the headers");
        Self::Blocked {
            reason,
            arrival: Arrival::Never,
            obstacle: Obstacle::Credentials,
        }
    }

    pub(super) fn no_pipeline(what: &str, signal: Signal) -> Self {
        let reason = format!(
            "{what}; check the URL and that it has a pipeline for {signal}, or leave {signal} out of --signals"
        );
        Self::Blocked {
            reason,
            arrival: Arrival::Never,
            obstacle: Obstacle::NoPipeline,
        }
    }
}
