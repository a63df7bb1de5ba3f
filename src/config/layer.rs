//! The settings of one source, not yet parsed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use strum::IntoEnumIterator;
use toml::Value;

use super::Environment;
use super::keys::{KEYS, Variable};
use crate::export::Destination;
use crate::model::Signal;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Source {
    #[default]
    Flags,
    KimiVariables,
    File(PathBuf),
    OtelVariables,
}

impl Source {
    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    pub fn path(&self) -> Option<PathBuf> {
        match self {
            Self::File(path) => Some(path.clone()),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub value: Value,
    pub source: Source,
    /// The setting as the user wrote it: a flag, a variable, or a key in a file.
    pub label: String,
}

/// The default is an empty layer of flags.
#[derive(Clone, Debug, Default)]
pub struct Layer {
    pub(super) source: Source,
    /// A signal's own setting is under a key such as `logs.endpoint`.
    entries: BTreeMap<String, Entry>,
    /// A file's `[destinations.NAME]`.
    pub(super) destinations: BTreeMap<String, Layer>,
}

impl Layer {
    pub(super) fn new(source: Source) -> Self {
        Self {
            source,
            ..Self::default()
        }
    }

    /// Sets `key` from `flag`, if that was given.
    pub fn flag(&mut self, key: &str, flag: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.set(key.to_owned(), flag.to_owned(), value.into());
        }
    }

    /// The keys and values that a file would need to say the same.
    pub fn values(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.entries
            .iter()
            .map(|(key, entry)| (key.as_str(), &entry.value))
    }

    pub fn kimi(environment: &Environment) -> Self {
        let mut layer = Self::new(Source::KimiVariables);
        for key in KEYS {
            if let Some(Variable::Kimi(name)) = key.variable {
                layer.variable(key.name.to_owned(), name.to_owned(), environment);
            }
        }
        layer
    }

    pub fn otel(environment: &Environment) -> Self {
        let mut layer = Self::new(Source::OtelVariables);
        for key in KEYS {
            match key.variable {
                Some(Variable::Otel(name)) => {
                    layer.variable(key.name.to_owned(), name.to_owned(), environment)
                }
                Some(Variable::Exporter(name)) => {
                    layer.variable(key.name.to_owned(), name.to_owned(), environment);
                    for signal in Signal::iter() {
                        let own = name.replace("_OTLP_", &format!("_OTLP_{signal}_"));
                        let key = format!("{signal}.{}", key.name);
                        layer.variable(key, own.to_uppercase(), environment);
                    }
                }
                Some(Variable::Kimi(_)) | None => {}
            }
        }
        let exporters =
            |signal: &Signal| environment.get(&format!("OTEL_{signal}_EXPORTER").to_uppercase());
        if Signal::iter().any(|signal| exporters(&signal).is_some()) {
            let is_on = |signal: &Signal| match exporters(signal) {
                Some(list) => list
                    .split(',')
                    .any(|exporter| exporter.trim().eq_ignore_ascii_case("otlp")),
                None => Destination::default().signals.contains(signal),
            };
            let signals: Vec<&str> = Signal::iter().filter(is_on).map(Into::into).collect();
            layer.set(
                "signals".to_owned(),
                "OTEL_{LOGS,METRICS,TRACES}_EXPORTER".to_owned(),
                signals.into(),
            );
        }
        layer
    }

    fn variable(&mut self, key: String, name: String, environment: &Environment) {
        if let Some(value) = environment.get(&name) {
            self.set(key, name, value.trim().into());
        }
    }

    pub(super) fn set(&mut self, key: String, label: String, value: Value) {
        self.entries.insert(
            key,
            Entry {
                value,
                source: self.source.clone(),
                label,
            },
        );
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.destinations.is_empty()
    }

    /// For any signal.
    pub(super) fn has_endpoint(&self) -> bool {
        Signal::iter().any(|signal| self.get_for(signal, "endpoint").is_some())
    }

    pub(super) fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.get(key)
    }

    /// A signal's own setting takes the place of the general one.
    pub(super) fn get_for(&self, signal: Signal, key: &str) -> Option<&Entry> {
        self.get(&format!("{signal}.{key}"))
            .or_else(|| self.get(key))
    }
}
