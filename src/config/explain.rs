//! Each setting with its value and its source, for `doctor`. No secret is shown.

use strum::IntoEnumIterator;
use toml::Value;

use super::file::DESTINATIONS;
use super::keys::{KEYS, Key};
use super::layer::{Entry, Source};
use super::{Config, parse_endpoint};
use crate::export::Destination;
use crate::model::{Signal, printable};
use crate::transport::{self, Proxy};

impl Config {
    /// Rows of key, value and source. A named destination has rows only for its own tables.
    pub fn explain(&self) -> Vec<[String; 3]> {
        let has_default = self
            .names_in_use()
            .map_or(true, |names| names.contains(&Destination::DEFAULT));
        let mut rows = Vec::new();
        for key in KEYS {
            if key.kind.is_of_endpoint() && !has_default {
                continue;
            }
            if self.get(key.name).is_none() && !key.default.is_empty() {
                rows.push([key.name, key.default, "default"].map(str::to_owned));
            }
            rows.extend(rows_of(key, "", |name| self.get(name)));
        }
        for stack in self.configured().unwrap_or_default() {
            if !stack.is_default() {
                let prefix = format!("{DESTINATIONS}.{}.", stack.name);
                let own = |name: &str| stack.connection.iter().find_map(|table| table.get(name));
                rows.extend(KEYS.iter().flat_map(|key| rows_of(key, &prefix, own)));
            }
        }
        rows
    }
}

/// The general setting, and those of single signals.
fn rows_of<'c>(
    key: &Key,
    prefix: &str,
    get: impl Fn(&str) -> Option<&'c Entry>,
) -> Vec<[String; 3]> {
    let own = Signal::iter().map(|signal| format!("{signal}.{}", key.name));
    let row = |name: String| {
        let entry = get(&name)?;
        let source = match &entry.source {
            Source::File(path) => path.display().to_string(),
            _ => entry.label.clone(),
        };
        Some([format!("{prefix}{name}"), shown(key, entry), source])
    };
    let names = std::iter::once(key.name.to_owned()).chain(own);
    names.filter_map(row).collect()
}

fn shown(key: &Key, entry: &Entry) -> String {
    let text = match &entry.value {
        _ if key.is_secret() => "(hidden)".to_owned(),
        value if key.name == "proxy" => value
            .as_str()
            .and_then(|url| url.parse::<Proxy>().ok())
            .map_or("(not valid)".to_owned(), |proxy| proxy.to_string()),
        value if key.name == "endpoint" => value
            .as_str()
            .and_then(|url| parse_endpoint(url).ok())
            .map_or("(not valid)".to_owned(), |url| transport::shown(&url)),
        Value::Table(table) if key.name == "prices" => {
            table.keys().cloned().collect::<Vec<_>>().join(", ")
        }
        other => entry
            .list()
            .map_or_else(|_| other.to_string(), |items| items.join(", ")),
    };
    printable(&text).collect()
}
