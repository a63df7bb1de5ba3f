//! Carries a request to an endpoint and says, as a [`Reply`], what became of it.

mod client;
mod credentials;
mod destination;
mod grpc;
mod http;
mod network;
mod stdout;

use std::time::Duration;

pub use self::client::{Client, ClientError};
pub use self::credentials::{Credential, Secret};
pub use self::destination::{Compression, Destination, Protocol};
pub use self::stdout::Stdout;
use crate::journal::Fate;
use crate::signal::Signal;

/// It displays as its endpoint, without credentials.
pub trait Transport: Send + std::fmt::Display {
    /// `request` is an export request in protobuf.
    fn send(&mut self, request: Vec<u8>) -> Reply;

    /// The largest request to make, in protobuf.
    fn most_bytes(&self) -> usize {
        1 << 20
    }

    /// False for a local reader, which has no use for our health and may take its time.
    fn is_endpoint(&self) -> bool {
        true
    }
}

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
        fate: Fate,
        overloaded: bool,
        retry_after: Option<Duration>,
    },
    /// Needs a person, and must lose nothing meanwhile.
    Blocked {
        reason: String,
        fate: Fate,
        obstacle: Obstacle,
    },
    TooLarge(String),
    /// The data itself was refused. Part of it may have been stored, so it is not bisected.
    Refused(String),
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

    fn blocked(reason: String, fate: Fate) -> Self {
        Self::Blocked {
            reason,
            fate,
            obstacle: Obstacle::Other,
        }
    }

    fn unauthorized(what: &str) -> Self {
        let reason =
            format!("{what}; check the token (--token-file, KIMI_OTEL_TOKEN) or the headers");
        Self::Blocked {
            reason,
            fate: Fate::NeverArrived,
            obstacle: Obstacle::Credentials,
        }
    }

    fn no_pipeline(what: &str, signal: Signal) -> Self {
        let reason = format!(
            "{what}; check the URL and that it has a pipeline for {signal}, or leave {signal} out of --signals"
        );
        Self::Blocked {
            reason,
            fate: Fate::NeverArrived,
            obstacle: Obstacle::NoPipeline,
        }
    }
}

/// A reply as it came, before it is judged.
struct Answer {
    status: ::http::StatusCode,
    /// With the trailers.
    headers: ::http::HeaderMap,
    body: Vec<u8>,
}
