//! Events and counters as OTLP requests, and the way to an endpoint. Kimi Code is not known here.

mod attributes;
mod envelope;
mod health;
mod json;
mod logs;
mod metrics;
mod protobuf;
mod request;
mod retry;
mod spans;

pub use self::envelope::{Envelope, Labels, Naming};
pub use self::health::health;
pub use self::json::to_json;
pub use self::metrics::points;
pub use self::request::{Request, probe, records};
pub use self::retry::{Pace, Verdict};
