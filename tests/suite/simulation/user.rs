//! A user who keeps changing the settings of two destinations.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use kimi_otel::counters::Temporality;
use kimi_otel::export::{Destination, Settings};
use kimi_otel::model::{EventName, Millis, Naming, Selection, Signal};
use kimi_otel::policy::{Prices, Rates, Terms};

/// Each has a folder of this name, which is also in its sessions' ids and its project's name.
pub const CLIENTS: [&str; 3] = ["acme", "bolt", "core"];

/// Its price comes and goes, and is there in the end.
pub const LATE_MODEL: &str = "new-model";
/// A dollar for each token of output.
const LATE_RATES: Rates = Rates {
    input: 0.0,
    output: 1e6,
    cache_read: 0.0,
    cache_write: None,
};

pub struct User {
    pub settings: Settings,
    /// An exclusion, or turning labels off, has erased projects' names.
    pub has_erased: bool,
    /// Whether the second destination has session ids and projects.
    pub has_changed_ids: bool,
    has_late_price: bool,
    start: Millis,
    random: Rng,
}

impl User {
    /// The first destination gets every signal. The second gets calls with their projects.
    pub fn new(home: PathBuf, start: Millis, random: Rng) -> Self {
        let first = Destination {
            signals: [Signal::Logs, Signal::Metrics, Signal::Traces].into(),
            metric_interval: Duration::from_secs(3),
            ..Destination::default()
        };
        let mut user = Self {
            settings: Settings {
                destinations: vec![first],
                ..Settings::default()
            },
            has_erased: false,
            has_changed_ids: false,
            has_late_price: false,
            start,
            random,
        };
        user.settings.reading.homes = vec![home];
        if user.random.bool() {
            user.add_destination([Signal::Logs, Signal::Metrics].into());
        }
        user.change_labels();
        user
    }

    /// What came long before it would be history to its counters, so a late one has none.
    pub fn add_late_destination(&mut self) {
        if self.settings.destinations.len() == 1 {
            self.add_destination([Signal::Logs].into());
        }
    }

    fn add_destination(&mut self, signals: BTreeSet<Signal>) {
        let mut second = Destination {
            name: "second".to_owned(),
            signals,
            selection: Selection {
                events: [EventName::ApiRequest].into(),
                since: self.start + Duration::from_secs(30),
            },
            metric_interval: Duration::from_secs(7),
            session_ids_in_metrics: self.random.bool(),
            ..Destination::default()
        };
        second.labels.projects = true;
        self.settings.reading.project_labels = true;
        self.settings.destinations.push(second);
    }

    /// None of this may show in a repeat, or count anything twice.
    pub fn change_labels(&mut self) {
        let rates = Rates {
            input: 0.0,
            output: self.random.f64(),
            cache_read: 0.0,
            cache_write: None,
        };
        let mut prices = vec![("k3", rates)];
        if self.has_late_price || self.random.u8(..3) == 0 {
            prices.push((LATE_MODEL, LATE_RATES));
        }
        let own = |(model, rates): (&str, _)| (model.to_owned(), Terms::Rates(rates).into());
        self.settings.reading.prices = Prices::new(prices.into_iter().map(own).collect());
        for destination in &mut self.settings.destinations {
            let random = &mut self.random;
            match random.u8(..6) {
                0 => {
                    destination.labels.user_email = Some(format!("{}@example.com", random.u8(..2)))
                }
                1 => {
                    destination.labels.naming =
                        [Naming::KimiCode, Naming::ClaudeCode][random.usize(..2)]
                }
                2 => {
                    destination.temporality =
                        [Temporality::Cumulative, Temporality::Delta][random.usize(..2)]
                }
                4 if destination.name == "second" => {
                    destination.session_ids_in_metrics = random.bool();
                    destination.labels.projects = random.bool();
                    self.settings.reading.project_labels = destination.labels.projects;
                    self.has_erased |= !destination.labels.projects;
                    self.has_changed_ids = true;
                }
                3 if destination.name == "second" => {
                    destination.selection.since =
                        self.start + Duration::from_secs(random.u64(..200))
                }
                _ => {}
            }
        }
    }

    pub fn change_exclusions(&mut self) {
        let excluded = CLIENTS.iter().filter(|_| self.random.u8(..3) == 0);
        self.settings.reading.exclude = excluded
            .map(|client| format!("/clients/{client}"))
            .collect();
        self.has_erased |= self.is_excluding();
    }

    pub fn is_excluding(&self) -> bool {
        !self.settings.reading.exclude.is_empty()
    }

    /// False if there were none.
    pub fn lift_exclusions(&mut self) -> bool {
        !std::mem::take(&mut self.settings.reading.exclude).is_empty()
    }

    /// What no request may have now.
    pub fn secrets(&self) -> Vec<String> {
        let exclude = self.settings.reading.exclude.iter();
        exclude
            .map(|path| path.replace("/clients/", "of-"))
            .collect()
    }

    pub fn select_everything(&mut self) {
        self.lift_exclusions();
        self.add_late_destination();
        self.has_late_price = true;
        self.change_labels();
        for destination in &mut self.settings.destinations {
            destination.selection.since = Millis::EPOCH;
        }
    }
}
