//! A configuration file as a layer. Keys are checked here, and values where they are needed.

use std::io::{self, ErrorKind};
use std::path::Path;

use toml::{Table, Value};

use super::ConfigError;
use super::keys::{KEYS, Key, Kind};
use super::layer::{Layer, Source};
use crate::export::Destination;
use crate::model::{Name, Signal};
use crate::platform::text;

/// The table that holds the named destinations.
pub const DESTINATIONS: &str = "destinations";

impl Layer {
    pub(super) fn read(path: &Path) -> Result<Self, ConfigError> {
        Self::of_text(path, text::read(path))
    }

    /// A missing file sets nothing.
    pub(super) fn read_if_present(path: &Path) -> Result<Self, ConfigError> {
        Self::of_text(path, empty_if_missing(text::read(path)))
    }

    /// The layer as its source has it now.
    pub(super) fn read_again(&self) -> Result<Self, ConfigError> {
        let Source::File(path) = &self.source else {
            return Ok(self.clone());
        };
        let now = Self::of_text(path, empty_if_missing(text::read_file(path)))?;
        if now.is_empty() && !self.is_empty() {
            return Err(ConfigError::Emptied(path.clone()));
        }
        Ok(now)
    }

    /// Only the line that sets `key` at the top of a file that may be invalid elsewhere.
    pub(super) fn salvage(path: &Path, key: &str) -> Option<Self> {
        let text = text::read_file(path).ok()?;
        text.lines()
            .take_while(|line| !line.trim_start().starts_with('['))
            .filter_map(|line| Self::parse(path, line).ok())
            .find(|layer| layer.get(key).is_some())
    }

    fn of_text(path: &Path, text: io::Result<String>) -> Result<Self, ConfigError> {
        let text = text.map_err(|error| ConfigError::Unreadable(path.to_owned(), error))?;
        Self::parse(path, &text)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, ConfigError> {
        let mut table = parse_toml(path, text)?;
        let destinations = table.remove(DESTINATIONS);
        let mut layer = Self::of_table(path, "", table)?;
        let invalid = |key: &str, problem: &str| ConfigError::Invalid {
            setting: label(path, key),
            problem: problem.to_owned(),
        };
        let expect_table = |key: &str, value| match value {
            Value::Table(table) => Ok(table),
            _ => Err(invalid(key, "expected a table such as [destinations.NAME]")),
        };
        let destinations = destinations.map(|value| expect_table(DESTINATIONS, value));
        for (name, value) in destinations.transpose()?.unwrap_or_default() {
            check_name(&name).map_err(|problem| invalid(DESTINATIONS, &problem))?;
            let key = format!("{DESTINATIONS}.{name}");
            let own = Self::of_table(path, &format!("{key}."), expect_table(&key, value)?)?;
            layer.destinations.insert(name, own);
        }
        Ok(layer)
    }

    /// `prefix` leads to `table`, and is empty at the top of the file.
    fn of_table(path: &Path, prefix: &str, table: Table) -> Result<Self, ConfigError> {
        let mut layer = Self::new(Source::File(path.to_owned()));
        let mut add = |signal: Option<Signal>, name: String, value| {
            let is_allowed = |key: &&Key| match signal {
                Some(_) => key.is_per_signal(),
                None => key.is_for_files() && (prefix.is_empty() || key.kind != Kind::Shared),
            };
            let known = Key::named(&name);
            let key = signal.map_or_else(|| name.clone(), |signal| format!("{signal}.{name}"));
            let written = Name::new(&format!("{prefix}{key}"));
            if known.filter(is_allowed).is_some() {
                layer.set(key, label(path, &written), value);
                return Ok(());
            }
            if known.is_some_and(|key| key.kind == Kind::Shared) {
                return Err(ConfigError::Invalid {
                    setting: label(path, &written),
                    problem: format!(
                        "`{name}` serves all destinations and signals; move it to the top of the file"
                    ),
                });
            }
            let allowed = KEYS.iter().filter(is_allowed).map(|key| key.name);
            let tables = (prefix.is_empty() && signal.is_none()).then_some(DESTINATIONS);
            Err(ConfigError::UnknownKey {
                path: path.to_owned(),
                key: written.to_string(),
                known: allowed.chain(tables).collect::<Vec<_>>().join(", "),
            })
        };
        for (name, value) in table {
            match (name.parse::<Signal>(), value) {
                (Ok(signal), Value::Table(own)) => own
                    .into_iter()
                    .try_for_each(|(name, value)| add(Some(signal), name, value))?,
                (_, value) => add(None, name, value)?,
            }
        }
        Ok(layer)
    }
}

/// Whether a destination can be called so.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if name == Destination::DEFAULT {
        Err("`default` is the destination at the top of the file; choose another name".to_owned())
    } else if name.is_empty() || !name.chars().all(is_allowed) {
        Err("a destination's name has only letters, digits, - and _".to_owned())
    } else {
        Ok(())
    }
}

fn label(path: &Path, key: &str) -> String {
    format!("`{key}` in {}", path.display())
}

fn empty_if_missing(text: io::Result<String>) -> io::Result<String> {
    match text {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text,
    }
}

/// The parser's own error would quote the line, which may hold a secret.
fn parse_toml(path: &Path, text: &str) -> Result<Table, ConfigError> {
    text.parse().map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        ConfigError::Syntax {
            path: path.to_owned(),
            line: 1 + before.filter(|&byte| byte == b'\n').count(),
            problem: error.message().to_owned(),
        }
    })
}
