//! The three kinds of telemetry, and the choice of what to send.

use std::collections::BTreeSet;

use serde::Serialize;
use strum::{Display, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use super::{EventName, Millis};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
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

/// A use of an event that is delivered on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Counters,
    Spans,
    Log(EventName),
    /// The log record of a cost that its call went without.
    Adjustment,
    /// The same cost, for the counter.
    LateCost,
}

impl Stream {
    pub fn is_late(self) -> bool {
        matches!(self, Self::Adjustment | Self::LateCost)
    }

    pub fn signal(self) -> Signal {
        match self {
            Self::Counters | Self::LateCost => Signal::Metrics,
            Self::Spans => Signal::Traces,
            Self::Log(_) | Self::Adjustment => Signal::Logs,
        }
    }
}

/// What is left out stays in the journal, for a later run that selects it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    pub events: BTreeSet<EventName>,
    pub since: Millis,
}

impl Selection {
    pub fn nothing() -> Self {
        Self {
            events: BTreeSet::new(),
            since: Millis::MAX,
        }
    }

    pub fn has(&self, stream: Stream) -> bool {
        match stream {
            Stream::Log(name) => self.events.contains(&name),
            Stream::Adjustment => self.events.contains(&EventName::ApiRequest),
            Stream::Counters | Stream::LateCost | Stream::Spans => true,
        }
    }
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            events: EventName::iter().collect(),
            since: Millis::EPOCH,
        }
    }
}
