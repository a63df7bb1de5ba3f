//! The model and the provider behind each alias in a home's `config.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use url::Url;

use crate::model::{Fingerprint, Name, Served, provider};
use crate::platform::text;

#[derive(Clone, Debug, Default)]
pub struct Aliases {
    models: BTreeMap<Name, Served>,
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
            let served = Served {
                model: Name::new(entry.get("model")?.as_str()?),
                provider: provider_of(entry, &config),
            };
            Some((Name::new(alias), served))
        });
        Self {
            models: models.collect(),
            is_broken: false,
        }
    }

    pub fn model(&self, alias: &str) -> Option<&Name> {
        Some(&self.models.get(alias)?.model)
    }

    pub fn models(&self) -> impl Iterator<Item = &Served> {
        self.models.values()
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.models
            .iter()
            .fold(Fingerprint::default(), |all, (alias, served)| {
                all.and(&**alias)
                    .and(&*served.model)
                    .and(served.provider.as_deref().unwrap_or_default())
            })
    }

    /// An alias that names another model by now says nothing about who served `model`.
    pub fn provider(&self, alias: &str, model: &Name) -> Option<Name> {
        let served = self.models.get(alias)?;
        served.provider.clone().filter(|_| served.model == *model)
    }
}

/// Of the URL, which can hold a key or a private name, nothing is kept.
fn provider_of(model: &toml::Value, config: &toml::Table) -> Option<Name> {
    let of_provider = || {
        let providers = config.get("providers")?;
        providers
            .get(model.get("provider")?.as_str()?)?
            .get("base_url")
    };
    let url = Url::parse(model.get("base_url").or_else(of_provider)?.as_str()?).ok()?;
    provider::of_host(url.host_str()?)
}
