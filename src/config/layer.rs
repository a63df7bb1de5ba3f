//! The settings of one source, not yet parsed.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use strum::IntoEnumIterator;
use toml::Value;

use super::keys::{KEYS, Variable};
use super::{ConfigError, Environment};
use crate::signal::{Selection, Signal};
use crate::text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Source {
    #[default]
    Flags,
    KimiVariables,
    File(PathBuf),
    OtelVariables,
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
}

impl Layer {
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
        let mut layer = Self {
            source: Source::KimiVariables,
            ..Self::default()
        };
        for key in KEYS {
            if let Variable::Kimi(name) = key.variable {
                layer.variable(key.name.to_owned(), name.to_owned(), environment);
            }
        }
        layer
    }

    pub fn otel(environment: &Environment) -> Self {
        let mut layer = Self {
            source: Source::OtelVariables,
            ..Self::default()
        };
        for key in KEYS {
            match key.variable {
                Variable::Otel(name) => {
                    layer.variable(key.name.to_owned(), name.to_owned(), environment)
                }
                Variable::Exporter(end) => {
                    layer.variable(
                        key.name.to_owned(),
                        format!("OTEL_EXPORTER_OTLP_{end}"),
                        environment,
                    );
                    for signal in Signal::iter() {
                        let name = format!("OTEL_EXPORTER_OTLP_{signal}_{end}").to_uppercase();
                        layer.variable(format!("{signal}.{}", key.name), name, environment);
                    }
                }
                Variable::Kimi(_) | Variable::None => {}
            }
        }
        let exporters =
            |signal: &Signal| environment.get(&format!("OTEL_{signal}_EXPORTER").to_uppercase());
        if Signal::iter().any(|signal| exporters(&signal).is_some()) {
            let is_on = |signal: &Signal| match exporters(signal) {
                Some(list) => list
                    .split(',')
                    .any(|exporter| exporter.trim().eq_ignore_ascii_case("otlp")),
                None => Selection::default().signals.contains(signal),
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

    pub(super) fn read(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(
            path,
            &text::read(path).map_err(|error| ConfigError::Unreadable(path.to_owned(), error))?,
        )
    }

    pub(super) fn read_if_present(path: &Path) -> Result<Option<Self>, ConfigError> {
        match Self::read(path) {
            Err(ConfigError::Unreadable(_, error)) if error.kind() == ErrorKind::NotFound => {
                Ok(None)
            }
            layer => layer.map(Some),
        }
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, ConfigError> {
        // The error's own display would quote the line, which may hold a secret.
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let line = 1 + text
                .bytes()
                .take(error.span().map_or(0, |span| span.start))
                .filter(|&byte| byte == b'\n')
                .count();
            ConfigError::Syntax {
                path: path.to_owned(),
                line,
                problem: error.message().to_owned(),
            }
        })?;
        let mut layer = Self {
            source: Source::File(path.to_owned()),
            ..Self::default()
        };
        for (name, value) in table {
            match (name.parse::<Signal>(), value) {
                (Ok(signal), Value::Table(own)) => {
                    own.into_iter().try_for_each(|(name, value)| {
                        layer.file_key(path, Some(signal), &name, value)
                    })?;
                }
                (_, value) => layer.file_key(path, None, &name, value)?,
            }
        }
        Ok(layer)
    }

    fn file_key(
        &mut self,
        path: &Path,
        signal: Option<Signal>,
        name: &str,
        value: Value,
    ) -> Result<(), ConfigError> {
        let allowed = KEYS.iter().filter(|key| {
            key.is_for_files()
                && (signal.is_none() || matches!(key.variable, Variable::Exporter(_)))
        });
        let allowed: Vec<_> = allowed.map(|key| key.name).collect();
        let key = signal.map_or_else(|| name.to_owned(), |signal| format!("{signal}.{name}"));
        if !allowed.contains(&name) {
            let key = crate::name::printable(&key).collect();
            return Err(ConfigError::UnknownKey {
                path: path.to_owned(),
                key,
                known: allowed.join(", "),
            });
        }
        self.set(key.clone(), format!("`{key}` in {}", path.display()), value);
        Ok(())
    }

    fn variable(&mut self, key: String, name: String, environment: &Environment) {
        if let Some(value) = environment.get(&name) {
            self.set(key, name, value.trim().into());
        }
    }

    fn set(&mut self, key: String, label: String, value: Value) {
        self.entries.insert(
            key,
            Entry {
                value,
                source: self.source.clone(),
                label,
            },
        );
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
