//! The bridge's health, as `status` shows it and as the `kimi_otel.*` gauges send it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use strum::IntoEnumIterator;

use super::Destination;
use crate::kimi::Aliases;
use crate::model::{FormatChange, Losses, Millis, ModelSource, Served, Signal, Tokens};
use crate::policy::Prices;
use crate::store::{CallTally, Contents, HomeStatus, Host, QueueStatus};

pub type Signals = BTreeMap<Signal, SignalStatus>;

#[derive(Debug, Serialize)]
pub struct Status {
    pub homes: Vec<HomeStatus>,
    pub wires: u64,
    pub unreadable: Vec<String>,
    pub calls: u64,
    pub calls_by_model_source: BTreeMap<&'static str, u64>,
    /// By today's prices.
    pub unpriced_calls: u64,
    pub held_calls: u64,
    pub skipped_lines: u64,
    pub unread_steps: u64,
    pub format_changes: BTreeMap<&'static str, u64>,
    #[serde(skip)]
    pub losses: Losses,
    pub set_aside: u64,
    /// Why the running bridge has kept its old settings.
    pub config_problem: Option<String>,
    /// Those of the destination `default`.
    pub signals: Signals,
    /// Those of the last run.
    pub destinations: BTreeMap<String, Signals>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SignalStatus {
    pub endpoint: Option<String>,
    pub held: u64,
    pub queued: u64,
    pub refused: u64,
    pub rejected: u64,
    /// The calls that it has got as log records, or that have raised its counters.
    pub calls: u64,
    /// Those of them whose cost waits for a price.
    pub unpriced_calls: u64,
    #[serde(serialize_with = "as_iso")]
    pub last_success: Option<Millis>,
    pub last_error: Option<String>,
    #[serde(serialize_with = "as_iso")]
    pub last_error_time: Option<Millis>,
}

fn as_iso<S: serde::Serializer>(time: &Option<Millis>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(|time| time.iso().to_string())
        .serialize(serializer)
}

impl Status {
    pub fn new(contents: Contents, prices: &Prices) -> Self {
        let calls = |is_counted: &dyn Fn(&CallTally) -> bool| {
            let counted = contents.calls.iter().filter(|tally| is_counted(tally));
            counted.map(|tally| tally.calls).sum()
        };
        let sources = ModelSource::iter().map(<&str>::from);
        let homes = contents.homes.iter().map(|home| Path::new(&home.path));
        let aliases = Vec::from_iter(homes.map(Aliases::read));
        let is_unpriced = |tally: &CallTally| {
            let served = served(tally, &aliases);
            prices
                .of(&served, Tokens::default(), tally.day)
                .cost
                .is_none()
        };
        let mut destinations = BTreeMap::<_, Signals>::new();
        for queue in &contents.queues {
            let signals = destinations.entry(queue.destination.clone()).or_default();
            signals.insert(queue.signal, SignalStatus::new(queue, contents.held_calls));
        }
        let losses = contents.losses;
        Self {
            wires: contents.homes.iter().map(|home| home.wires).sum(),
            calls: calls(&|_| true),
            calls_by_model_source: sources
                .map(|source| (source, calls(&|tally| tally.model_source == source)))
                .collect(),
            unpriced_calls: calls(&is_unpriced),
            held_calls: contents.held_calls,
            skipped_lines: losses.skipped_lines,
            unread_steps: losses.unread_steps,
            format_changes: FormatChange::iter()
                .map(|sign| (sign.into(), losses.count(sign)))
                .collect(),
            losses,
            set_aside: contents.set_aside,
            signals: destinations
                .get(Destination::DEFAULT)
                .or(destinations.get(Destination::GUEST))
                .cloned()
                .unwrap_or_default(),
            destinations,
            homes: contents.homes,
            unreadable: contents.unreadable,
            config_problem: contents.config_problem,
        }
    }

    /// Each with its destination.
    pub fn queues(&self) -> impl Iterator<Item = (&str, Signal, &SignalStatus)> {
        self.destinations.iter().flat_map(|(name, signals)| {
            signals
                .iter()
                .map(move |(signal, status)| (name.as_str(), *signal, status))
        })
    }
}

/// As a late price would take it.
fn served(tally: &CallTally, homes: &[Aliases]) -> Served {
    let provider = match &tally.host {
        Host::Provider(id) => Some(id.clone()),
        Host::Alias(alias) => homes
            .iter()
            .find_map(|home| home.provider(alias, &tally.model)),
    };
    Served {
        model: tally.model.clone(),
        provider,
    }
}

impl SignalStatus {
    fn new(queue: &QueueStatus, held_calls: u64) -> Self {
        let (last_error_time, last_error) = queue.state.last_error.clone().unzip();
        Self {
            endpoint: queue.state.endpoint_shown.clone(),
            held: held_calls + queue.waiting,
            queued: queue.queued,
            refused: queue.refused,
            rejected: queue.state.rejected,
            // A call that `resend` brought here only at a second attempt was not counted.
            calls: queue.state.calls.max(queue.unpriced),
            unpriced_calls: queue.unpriced,
            last_success: queue.state.last_success,
            last_error,
            last_error_time,
        }
    }
}
