//! What to read, select and label, resolved from the layers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::tz::TimeZone;
use strum::IntoEnumIterator;

use super::layer::{Entry, Source};
use super::{Config, ConfigError};
use crate::bridge::Settings;
use crate::event::EventName;
use crate::otlp::{Labels, Naming};
use crate::platform::APP;
use crate::price::{Prices, Rates};
use crate::read::{Exclusions, Reading};
use crate::signal::Selection;

impl Config {
    /// The strongest layer's value for `key`, if any has one.
    fn parse<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&Entry) -> Result<T, ConfigError>,
    ) -> Result<Option<T>, ConfigError> {
        self.get(key).map(parse).transpose()
    }

    pub(super) fn is_on(&self, key: &str) -> Result<bool, ConfigError> {
        Ok(self.parse(key, Entry::switch)?.unwrap_or(false))
    }

    pub fn state_dir(&self) -> Result<PathBuf, ConfigError> {
        let default = || self.dirs.as_ref().map(|dirs| dirs.state.join(APP));
        self.parse("state_dir", Entry::path)?
            .or_else(default)
            .ok_or(ConfigError::NoHome("--state-dir"))
    }

    pub fn reading(&self) -> Result<Reading, ConfigError> {
        let default = || self.dirs.as_ref().map(|dirs| dirs.kimi_homes());
        // Exclusions add up, so that a user's list does not undo the machine's.
        let mut excluded = Vec::new();
        for entry in self.layers.iter().filter_map(|layer| layer.get("exclude")) {
            for path in entry.paths()? {
                if path.to_string_lossy().contains(['*', '$']) {
                    return Err(entry.invalid(
                        "patterns and variables are not supported; a directory covers all that is under it",
                    ));
                }
                if !path.exists() {
                    tracing::warn!(
                        "{}: one of the directories does not exist here; check its spelling",
                        entry.label
                    );
                }
                excluded.push(path);
            }
        }
        Ok(Reading {
            homes: self
                .parse("homes", Entry::paths)?
                .or_else(default)
                .ok_or(ConfigError::NoHome("--home"))?,
            exclusions: Exclusions::new(&excluded),
            project_labels: self.is_on("project_labels")?,
            prices: self.prices()?,
        })
    }

    fn prices(&self) -> Result<Prices, ConfigError> {
        let mut overrides = BTreeMap::new();
        for entry in self
            .layers
            .iter()
            .rev()
            .filter_map(|layer| layer.get("prices"))
        {
            for (model, rates) in entry
                .value
                .as_table()
                .ok_or_else(|| entry.invalid("expected tables such as [prices.\"my-model\"]"))?
            {
                let wrong = |problem: &str| {
                    entry.invalid(format!(
                        "{model}: {problem}; write [prices.\"MODEL\"], with the quotes, then input, output and cache_read in dollars per million tokens"
                    ))
                };
                let rates: Rates = rates
                    .clone()
                    .try_into()
                    .map_err(|error: toml::de::Error| wrong(error.message()))?;
                if !rates.is_valid() {
                    return Err(wrong("a price cannot be negative or infinite"));
                }
                overrides.insert(model.clone(), rates);
            }
        }
        Ok(Prices::new(overrides))
    }

    pub fn selection(&self) -> Result<Selection, ConfigError> {
        let default = Selection::default();
        let events = EventName::iter()
            .map(<&str>::from)
            .collect::<Vec<_>>()
            .join(", ");
        let signals = |entry: &Entry| {
            let signals: std::collections::BTreeSet<_> = entry.choices("logs, metrics, traces")?;
            if signals.is_empty() {
                Err(entry.invalid("no signal is left to send; give --signals"))
            } else {
                Ok(signals)
            }
        };
        Ok(Selection {
            signals: self.parse("signals", signals)?.unwrap_or(default.signals),
            events: self
                .parse("events", |entry| entry.choices(&events))?
                .unwrap_or(default.events),
            since: self
                .parse("since", |entry| entry.moment(&TimeZone::system()))?
                .unwrap_or(default.since),
        })
    }

    fn labels(&self) -> Result<Labels, ConfigError> {
        let naming: Naming = self
            .parse("naming", |entry| entry.choice("kimi-code, claude-code"))?
            .unwrap_or_default();
        let mut resource_attributes = BTreeMap::new();
        for entry in self
            .layers
            .iter()
            .rev()
            .filter_map(|layer| layer.get("resource_attributes"))
        {
            resource_attributes.extend(entry.pairs()?);
        }
        // Asking for Claude Code's names is stronger than any `OTEL_*` variable.
        let named = self
            .get("service_name")
            .filter(|entry| naming == Naming::KimiCode || entry.source != Source::OtelVariables);
        let service_name = named
            .map(Entry::text)
            .transpose()?
            .or((naming == Naming::ClaudeCode).then(|| naming.to_string()));
        Ok(Labels {
            naming,
            service_name,
            user_email: self.parse("user_email", Entry::text)?,
            organization_id: self.parse("organization_id", Entry::text)?,
            resource_attributes,
        })
    }

    pub fn settings(&self) -> Result<Settings, ConfigError> {
        let default = Settings::default();
        Ok(Settings {
            reading: self.reading()?,
            selection: self.selection()?,
            labels: self.labels()?,
            metric_interval: self
                .parse("metric_interval", Entry::duration)?
                .unwrap_or(default.metric_interval),
            temporality: self
                .parse("temporality", |entry| entry.choice("cumulative, delta"))?
                .unwrap_or(default.temporality),
            session_ids_in_metrics: self
                .parse("session_ids_in_metrics", Entry::switch)?
                .unwrap_or(default.session_ids_in_metrics),
        })
    }
}
