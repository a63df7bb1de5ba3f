//! Sends Kimi Code's usage to any OpenTelemetry endpoint.
//!
//! ```text
//! homes ─▶ tail ─▶ wire ─▶ resolve ─▶ read ─┬─▶ journal ─▶ counters ─▶ otlp ─▶ endpoint
//!                                           └─▶ report
//! ```
//!
//! [`read::survey`] gives every event of some homes, with no state and no network.
//! [`bridge::Bridge`] is the main job. The library's interface may change in any release.

pub mod bridge;
pub mod cli;
pub mod config;
pub mod counters;
pub mod event;
pub mod journal;
pub mod name;
pub mod otlp;
mod platform;
pub mod price;
pub mod read;
pub mod report;
pub mod resolve;
mod setup;
pub mod signal;
pub mod tail;
mod text;
pub mod time;
pub mod transport;
mod viewer;
pub mod wire;
