//! The main job: [`Ingest`] moves wires into the journal, and a [`Courier`] for each signal moves
//! the journal to an endpoint. Both take the time as an argument and never sleep; [`Bridge`] adds
//! the threads and the clock.

mod counter_feed;
mod courier;
mod crew;
mod follow;
mod ingest;
mod record_feed;
mod run;

use std::time::Duration;

pub use self::courier::{Courier, Step, Totals};
pub use self::crew::Delivery;
pub use self::ingest::{Ingest, Observer, Scope};
pub use self::run::{Bridge, Outcome, Progress, Stopper, Transports};
use crate::counters::{Labelling, Temporality};
use crate::otlp::Labels;
use crate::read::Reading;
use crate::signal::Selection;

#[derive(Clone, Debug)]
pub struct Settings {
    pub reading: Reading,
    pub selection: Selection,
    pub labels: Labels,
    pub metric_interval: Duration,
    pub temporality: Temporality,
    pub session_ids_in_metrics: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            reading: Reading::default(),
            selection: Selection::default(),
            labels: Labels::default(),
            metric_interval: Duration::from_mins(1),
            temporality: Temporality::default(),
            session_ids_in_metrics: true,
        }
    }
}

impl Settings {
    fn labelling(&self) -> Labelling {
        Labelling {
            session_ids: self.session_ids_in_metrics,
            project: self.reading.project_labels,
        }
    }
}
