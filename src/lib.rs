//! Sends Kimi Code's usage to any OpenTelemetry endpoint.
//!
//! ```text
//! homes ─▶ kimi ─▶ ingest ─┬─▶ store ─▶ export ─▶ encode ─▶ transport ─▶ endpoints
//!                          └─▶ report, viewer
//! ```
//!
//! [`ingest::survey`] gives every event of some homes, with no state and no network.
//! [`export::Bridge`] is the main job. The library's interface may change in any release.

pub mod cli;
pub mod config;
pub mod counters;
pub mod encode;
pub mod export;
pub mod ingest;
pub mod kimi;
pub mod model;
mod platform;
pub mod policy;
pub mod report;
mod setup;
pub mod store;
pub mod tap;
pub mod transport;
mod viewer;
