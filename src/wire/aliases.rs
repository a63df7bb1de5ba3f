//! The model behind each alias in a home's `config.toml`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Once;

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
            #[serde(default)]
            models: BTreeMap<String, Entry>,
        }
        #[derive(Deserialize)]
        struct Entry {
            model: Option<String>,
        }
        static WARNING: Once = Once::new();
        let path = home.join("config.toml");
        let config = text::read(&path).ok().and_then(|text| {
            let warn = || {
                tracing::warn!(
                    "{} is not valid, so calls that only it can name have the model `unknown`",
                    path.display()
                )
            };
            toml::from_str::<Config>(&text)
                .inspect_err(|_| WARNING.call_once(warn))
                .ok()
        });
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
