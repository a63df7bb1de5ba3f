//! The model behind each alias in a home's `config.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::model::Name;
use crate::platform::text;

#[derive(Clone, Debug, Default)]
pub struct Aliases {
    models: BTreeMap<Name, Name>,
    /// The file is there, and is not TOML. It holds API keys, so no error may quote it.
    pub is_broken: bool,
}

impl Aliases {
    pub fn file(home: &Path) -> PathBuf {
        home.join("config.toml")
    }

    pub fn read(home: &Path) -> Self {
        let text = text::read_file(&Self::file(home)).unwrap_or_default();
        let Ok(config) = text.parse::<toml::Table>() else {
            return Self {
                is_broken: true,
                ..Self::default()
            };
        };
        let entries = config
            .get("models")
            .and_then(toml::Value::as_table)
            .into_iter()
            .flatten();
        let models = entries.filter_map(|(alias, entry)| {
            Some((Name::new(alias), Name::new(entry.get("model")?.as_str()?)))
        });
        Self {
            models: models.collect(),
            is_broken: false,
        }
    }

    pub fn model(&self, alias: &str) -> Option<&Name> {
        self.models.get(alias)
    }
}
