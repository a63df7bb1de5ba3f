//! What to read, select and label, resolved from the layers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use strum::IntoEnumIterator;

use super::destinations::Stack;
use super::layer::{Entry, Source};
use super::{Config, ConfigError};
use crate::export::{Destination, Settings, StateDir};
use crate::ingest::Reading;
use crate::kimi::homes;
use crate::model::{EventName, Naming, Selection, Signal};
use crate::platform::{APP, is_windows_path};
use crate::policy::{Labels, Prices, Schedule};

impl Config {
    pub fn settings(&self) -> Result<Settings, ConfigError> {
        let stacks = self.in_use()?;
        self.check_destinations(&stacks)?;
        let destinations = stacks.iter().map(Stack::destination);
        Ok(Settings {
            reading: self.reading()?,
            destinations: destinations.collect::<Result<_, _>>()?,
        })
    }

    /// What one destination gets, whatever the others say.
    pub fn destination(&self, name: &str) -> Result<Destination, ConfigError> {
        self.stack(name)?.destination()
    }

    pub fn state_dir(&self) -> Result<PathBuf, ConfigError> {
        let entry = self.get("state_dir").or(self.get("default_state_dir"));
        let named = entry.map(Entry::path).transpose()?;
        named
            .or_else(|| Some(self.dirs.as_ref()?.state.join(APP)))
            .ok_or(ConfigError::NoHome("--state-dir"))
    }

    pub fn homes(&self) -> Result<Vec<PathBuf>, ConfigError> {
        let named = self.get("homes").map(homes_of).transpose()?;
        named
            .or_else(|| self.dirs.as_ref().map(homes::defaults))
            .ok_or(ConfigError::NoHome("--home"))
    }

    pub fn reading(&self) -> Result<Reading, ConfigError> {
        // A destination that `--endpoint` leaves out must not lose its labels meanwhile.
        let mut project_labels = false;
        for stack in self.configured()?.iter().chain(&self.in_use()?) {
            project_labels |= stack.is_on("project_labels")?;
        }
        Ok(Reading {
            homes: self.homes()?,
            exclude: self.exclude()?,
            project_labels,
            prices: self.prices()?,
            recall: self
                .state_dir()
                .ok()
                .map(|dir| Arc::new(StateDir(dir)) as _),
        })
    }

    pub fn tap_max_age(&self) -> Result<Option<Duration>, ConfigError> {
        self.get("tap_max_age").map(Entry::age).transpose()
    }

    pub fn tap_max_size(&self) -> Result<Option<u64>, ConfigError> {
        self.get("tap_max_size").map(Entry::size).transpose()
    }

    /// Exclusions add up, so that a user's list does not undo the machine's.
    fn exclude(&self) -> Result<Vec<String>, ConfigError> {
        let mut excluded = Vec::new();
        for entry in self.layers.iter().filter_map(|layer| layer.get("exclude")) {
            for written in entry.list()? {
                excluded.push(excluded_directory(entry, written)?);
                // Windows puts it on the current drive, where a session of WSL never was.
                if cfg!(windows) && written.starts_with('/') && !is_windows_path(written) {
                    excluded.push(written.to_string());
                }
            }
        }
        Ok(excluded)
    }

    pub fn prices(&self) -> Result<Prices, ConfigError> {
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
                        "{model}: {problem}; write [prices.\"MODEL\"], with the quotes, then input, output and cache_read in dollars per million tokens, or like = \"OTHER-MODEL\""
                    ))
                };
                let schedule =
                    Schedule::parse(rates).map_err(|problem| wrong(&problem.to_string()))?;
                overrides.insert(model.clone(), schedule);
            }
        }
        Ok(Prices::new(overrides))
    }
}

fn homes_of(entry: &Entry) -> Result<Vec<PathBuf>, ConfigError> {
    // A running bridge looks for homes every second.
    if entry.list()?.iter().any(|home| home.contains("**")) {
        return Err(entry.invalid("`**` is not supported; write a `*` for each level of folders"));
    }
    entry.paths()
}

fn excluded_directory(entry: &Entry, written: &str) -> Result<String, ConfigError> {
    let is_windows = is_windows_path(written);
    // A share's name can end in `$`, as `\\wsl$` does.
    if written.contains('*') || written.contains('$') && !is_windows {
        return Err(entry.invalid(
            "patterns and variables are not supported; a directory covers all that is under it",
        ));
    }
    if is_windows {
        return Ok(written.to_owned());
    }
    let path = entry.resolve(Path::new(written));
    if !path.exists() {
        tracing::warn!(
            "{}: one of the directories does not exist here; check its spelling",
            entry.label
        );
    }
    let path = path::absolute(&path).unwrap_or(path);
    Ok(path.to_string_lossy().into_owned())
}

impl Stack<'_> {
    fn destination(&self) -> Result<Destination, ConfigError> {
        let default = Destination::default();
        Ok(Destination {
            name: self.name.to_owned(),
            signals: self.signals()?,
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

    pub fn signals(&self) -> Result<BTreeSet<Signal>, ConfigError> {
        let chosen = self.parse("signals", |entry| {
            let signals: BTreeSet<_> = entry.choices("logs, metrics, traces")?;
            if signals.is_empty() {
                return Err(entry.invalid("no signal is left to send; give --signals"));
            }
            Ok(signals)
        })?;
        Ok(&chosen.unwrap_or_else(|| Destination::default().signals) - &self.left_out)
    }

    fn selection(&self) -> Result<Selection, ConfigError> {
        let default = Selection::default();
        let events: Vec<&str> = EventName::iter().map(Into::into).collect();
        Ok(Selection {
            events: self
                .parse("events", |entry| entry.choices(&events.join(", ")))?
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
        for layer in self.content.iter().rev() {
            if let Some(entry) = layer.get("resource_attributes") {
                match entry.pairs() {
                    // The specification discards the whole variable, and goes on.
                    Err(error) if entry.source == Source::OtelVariables => {
                        tracing::warn!("{error}; it is ignored");
                    }
                    pairs => resource_attributes.extend(pairs?),
                }
            }
        }
        // Asking for Claude Code's names is stronger than any `OTEL_*` variable.
        let service_name = self
            .get("service_name")
            .filter(|entry| naming == Naming::KimiCode || entry.source != Source::OtelVariables);
        Ok(Labels {
            naming,
            service_name: label(service_name)?
                .or((naming == Naming::ClaudeCode).then(|| naming.to_string())),
            user_id: label(self.get("user_id"))?,
            user_email: label(self.get("user_email"))?,
            organization_id: label(self.get("organization_id"))?,
            resource_attributes,
            projects: self.is_on("project_labels")?,
        })
    }
}

/// An empty one is none, which is how a destination declines what it would inherit.
fn label(entry: Option<&Entry>) -> Result<Option<String>, ConfigError> {
    let text = entry.map(Entry::text).transpose()?;
    Ok(text.filter(|text| !text.is_empty()))
}
