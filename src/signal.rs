//! The three kinds of telemetry, and the choice of what to send.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use crate::event::EventName;
use crate::time::Millis;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Signal {
    Logs,
    Metrics,
    Traces,
}

/// What is left out stays in the journal, for a later run that selects it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    pub signals: BTreeSet<Signal>,
    pub events: BTreeSet<EventName>,
    pub since: Millis,
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            signals: [Signal::Logs, Signal::Metrics].into(),
            events: EventName::iter().collect(),
            since: Millis::EPOCH,
        }
    }
}
