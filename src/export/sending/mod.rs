//! From the journal to an endpoint. An [`Exporter`] takes requests from its `feed`, which is
//! `records` for logs and traces and `rounds` for metrics. `queues` prepares the journal for them.

mod counting;
mod exporter;
mod feed;
mod health;
mod late;
mod matching;
mod notes;
mod pages;
mod places;
mod queues;
mod records;
mod relabel;
mod resend;
mod rounds;
mod taking;
mod witness;

pub use self::exporter::{Exporter, Permit, Step};
pub use self::notes::Totals;
pub use self::queues::{Machine, Purpose, Route, open_exporters};
pub use self::resend::requeue;
