//! The model behind each alias in a home's `config.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::name::Name;
use crate::text;

#[derive(Clone, Debug, Default)]
pub struct Aliases(BTreeMap<Name, Name>);

impl Aliases {
    /// Empty if the file is missing or broken. It holds API keys, so no error may quote it.
    pub fn read(home: &Path) -> Self {
        #[derive(Deserialize)]
        struct Config {
            models: BTreeMap<String, Entry>,
        }
        #[derive(Deserialize)]
        struct Entry {
            model: Option<String>,
        }
        let config =
            text::read(&home.join("config.toml")).ok().and_then(|text| toml::from_str::<Config>(&text).ok());
        let entries = config.into_iter().flat_map(|config| config.models);
        Self(
            entries
                .filter_map(|(alias, entry)| Some((Name::new(&alias), Name::new(&entry.model?))))
                .collect(),
        )
    }

    pub fn model(&self, alias: &str) -> Option<&Name> {
        self.0.get(alias)
    }
}
