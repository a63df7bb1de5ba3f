//! Carries a request to an endpoint and says, as a [`Reply`], what became of it.
//!
//! The caller encodes a request as the transport's [`Packing`] says. A [`Client`] adds the
//! credentials and hands it to `http` or `grpc`, which judge the answer; `network` judges the lack
//! of one. [`Pace`] and [`Narrowing`] say what to send next.

mod answer;
mod body;
mod cancel;
mod channel;
mod client;
mod credentials;
mod endpoint;
mod grpc;
mod http;
mod narrowing;
mod network;
mod pace;
mod packing;
mod proxy;
mod redact;
mod reply;
mod stdout;
mod tls;
mod verifier;

use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;

use crate::model::EndpointId;

pub use self::cancel::Cancel;
pub use self::client::{Client, ClientError};
pub use self::credentials::{Credential, Secret};
pub use self::endpoint::{Compression, Endpoint, Protocol, Unsupported, is_loopback};
pub use self::narrowing::Narrowing;
pub use self::pace::{Limits, Pace, Size};
pub use self::packing::Packing;
pub use self::proxy::{InvalidProxy, Proxy};
pub use self::redact::shown;
pub use self::reply::{Arrival, Obstacle, Reply};
pub use self::stdout::Stdout;

/// It displays as its endpoint, without credentials.
pub trait Transport: Send + Display {
    fn id(&self) -> EndpointId;

    fn packing(&self) -> Packing;

    /// `body` comes from [`Packing::pack`]. `meanwhile` is called exactly once, on this thread, so
    /// that the caller can make its next request while this one is in flight.
    fn send(&mut self, body: Bytes, meanwhile: &mut dyn FnMut()) -> Reply;

    /// How long a request may wait for its answer.
    fn time_limit(&self) -> Duration;

    /// False for a local reader, which has no use for our health and may take its time.
    fn is_endpoint(&self) -> bool {
        true
    }
}
