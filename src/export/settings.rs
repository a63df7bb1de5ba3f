//! What a bridge is to do.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::counters::Temporality;
use crate::ingest::Reading;
use crate::model::{Selection, Signal};
use crate::policy::Labels;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub reading: Reading,
    pub destinations: Vec<Destination>,
}

/// What one destination gets. Where that is, and how, only its transports know.
#[derive(Clone, Debug)]
pub struct Destination {
    pub name: String,
    pub signals: BTreeSet<Signal>,
    pub selection: Selection,
    pub labels: Labels,
    pub metric_interval: Duration,
    pub temporality: Temporality,
    pub session_ids_in_metrics: bool,
}

impl Destination {
    /// The name of the one at the top of the configuration.
    pub const DEFAULT: &str = "default";
    /// The name of an `--endpoint` that the files do not have. It takes nothing from their queues.
    pub const GUEST: &str = "--endpoint";
}

impl Default for Destination {
    fn default() -> Self {
        Self {
            name: Self::DEFAULT.to_owned(),
            signals: BTreeSet::from([Signal::Logs, Signal::Metrics]),
            selection: Selection::default(),
            labels: Labels::default(),
            metric_interval: Duration::from_mins(1),
            temporality: Temporality::default(),
            session_ids_in_metrics: true,
        }
    }
}
