//! Which destinations there are, and which layers speak for each.
//!
//! `default` has all layers. A named one has its own tables, and takes from the other layers only
//! what is sent.

use std::collections::{BTreeMap, BTreeSet};

use super::endpoint::{address, parse_entry, with_signal_path};
use super::file::DESTINATIONS;
use super::keys::{Key, Kind};
use super::layer::{Entry, Layer, Source};
use super::{Config, ConfigError};
use crate::export::Destination;
use crate::model::{Name, Signal};

/// The layers of one destination, strongest first.
pub(super) struct Stack<'c> {
    pub name: &'c str,
    /// For what is sent.
    pub content: Vec<&'c Layer>,
    /// For where it goes, and how.
    pub connection: Vec<&'c Layer>,
    /// Its signals that go elsewhere than `--endpoint` says.
    pub left_out: BTreeSet<Signal>,
}

impl Stack<'_> {
    pub fn is_default(&self) -> bool {
        self.name == Destination::DEFAULT
    }

    /// `key` may name a signal's own setting, which is always one of the connection.
    pub fn get(&self, key: &str) -> Option<&Entry> {
        let layers = match Key::named(key) {
            Some(key) if !key.kind.is_of_endpoint() => &self.content,
            _ => &self.connection,
        };
        layers.iter().find_map(|layer| layer.get(key))
    }

    pub fn parse<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&Entry) -> Result<T, ConfigError>,
    ) -> Result<Option<T>, ConfigError> {
        self.get(key).map(parse).transpose()
    }

    pub fn is_on(&self, key: &str) -> Result<bool, ConfigError> {
        Ok(self.parse(key, Entry::switch)?.unwrap_or(false))
    }

    pub fn invalid(&self, problem: String) -> ConfigError {
        let setting = match self.connection.first().map(|layer| &layer.source) {
            Some(Source::File(path)) => {
                format!("[{DESTINATIONS}.{}] in {}", self.name, path.display())
            }
            _ => format!("the destination `{}`", self.name),
        };
        ConfigError::Invalid { setting, problem }
    }

    /// A key in the query tells endpoints apart only if `flag` has one.
    fn goes_to(&self, signal: Signal, flag: &Entry) -> Result<bool, ConfigError> {
        let (own, typed) = (self.url(signal)?, parse_entry(flag)?);
        let completed = with_signal_path(typed.clone(), signal, self.protocol(signal)?);
        let is_same_key = typed.query().is_none() || typed.query() == own.query();
        Ok(is_same_key && [address(&typed), address(&completed)].contains(&address(&own)))
    }
}

impl Config {
    /// The destinations that the files have, whatever `--endpoint` says. `default` comes first.
    pub fn destination_names(&self) -> Vec<&str> {
        let files = || self.layers.iter().filter(|layer| layer.source.is_file());
        let named: BTreeSet<_> = files()
            .flat_map(|layer| layer.destinations.keys().map(String::as_str))
            .collect();
        let has_default = named.is_empty() || files().any(Layer::has_endpoint);
        let default = has_default.then_some(Destination::DEFAULT);
        default.into_iter().chain(named).collect()
    }

    /// The destinations that are sent to.
    pub fn names_in_use(&self) -> Result<Vec<&str>, ConfigError> {
        Ok(self.in_use()?.iter().map(|stack| stack.name).collect())
    }

    /// Whether `--endpoint` names an endpoint that the files do not have, although they have some.
    pub fn has_guest(&self) -> Result<bool, ConfigError> {
        let Some(flag) = self.flag("endpoint") else {
            return Ok(false);
        };
        let mut stacks = self.configured()?;
        for stack in &mut stacks {
            stack.connection.retain(|layer| layer.source.is_file());
        }
        stacks.retain(|stack| stack.connection.iter().any(|layer| layer.has_endpoint()));
        for stack in &stacks {
            for signal in stack.signals()? {
                if stack.goes_to(signal, flag)? {
                    return Ok(false);
                }
            }
        }
        Ok(!stacks.is_empty())
    }

    /// Whether anything sets `key` for `destination`.
    pub fn is_set(&self, destination: &str, key: &str) -> bool {
        self.stack(destination)
            .is_ok_and(|stack| stack.get(key).is_some())
    }

    pub(super) fn default_stack(&self) -> Stack<'_> {
        Stack {
            name: Destination::DEFAULT,
            content: self.layers.iter().collect(),
            connection: self.layers.iter().collect(),
            left_out: BTreeSet::new(),
        }
    }

    pub(super) fn stack(&self, name: &str) -> Result<Stack<'_>, ConfigError> {
        if name == Destination::DEFAULT {
            return Ok(self.default_stack());
        }
        let tables = self.layers.iter();
        let (names, tables): (Vec<&String>, Vec<&Layer>) = tables
            .filter_map(|layer| layer.destinations.get_key_value(name))
            .unzip();
        let name = names.first().ok_or_else(|| ConfigError::NoDestination {
            name: Name::new(name),
            known: self.destination_names().join(", "),
        })?;
        let (flags, inherited): (Vec<_>, Vec<_>) = self
            .layers
            .iter()
            .partition(|layer| layer.source == Source::Flags);
        Ok(Stack {
            name,
            content: [&flags[..], &tables, &inherited].concat(),
            connection: tables,
            left_out: BTreeSet::new(),
        })
    }

    pub(super) fn configured(&self) -> Result<Vec<Stack<'_>>, ConfigError> {
        let names = self.destination_names().into_iter();
        names.map(|name| self.stack(name)).collect()
    }

    /// `--endpoint` means that endpoint alone: as the named destination that has it, so that
    /// nothing is sent there twice, or else as `default`.
    pub(super) fn in_use(&self) -> Result<Vec<Stack<'_>>, ConfigError> {
        let Some(flag) = self.flag("endpoint") else {
            return self.configured();
        };
        let mut matching = Vec::new();
        for mut stack in self.configured()? {
            if stack.is_default() {
                continue;
            }
            for signal in stack.signals()? {
                if !stack.goes_to(signal, flag)? {
                    stack.left_out.insert(signal);
                }
            }
            if !stack.signals()?.is_empty() {
                matching.push(stack);
            }
        }
        if matching.is_empty() {
            matching.push(self.default_stack());
        }
        Ok(matching)
    }

    /// Each signal of a named destination needs an endpoint, and one that no other sends it to.
    pub(super) fn check_destinations(&self, stacks: &[Stack<'_>]) -> Result<(), ConfigError> {
        if stacks.iter().all(Stack::is_default) {
            return Ok(());
        }
        if !stacks.iter().any(Stack::is_default) {
            let keys = Key::names(Kind::is_of_endpoint).filter(|&key| key != "endpoint");
            for flag in keys.filter_map(|key| self.flag(key)) {
                tracing::warn!(
                    "{} is not used: a named destination takes that only from its own table",
                    flag.label
                );
            }
        }
        let mut taken = BTreeMap::new();
        for stack in stacks {
            for signal in stack.signals()? {
                if let Some(other) =
                    taken.insert((signal, address(&stack.url(signal)?)), stack.name)
                {
                    return Err(stack.invalid(format!(
                        "`{other}` sends {signal} to the same endpoint, which would count everything twice"
                    )));
                }
            }
        }
        Ok(())
    }

    fn flag(&self, key: &str) -> Option<&Entry> {
        self.get(key).filter(|entry| entry.source == Source::Flags)
    }
}
