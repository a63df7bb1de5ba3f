//! Settings, from their five layers: flags, `KIMI_*`, the user's file, the machine's file, `OTEL_*`.
//!
//! A value is parsed only when a command needs it, so a variable that is meant for another program
//! cannot stop a command that ignores it.

mod destination;
mod keys;
mod layer;
mod settings;
mod value;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub use self::destination::parse_endpoint;
pub use self::layer::Layer;
use self::layer::{Entry, Source};
pub use self::value::{parse_moment, parse_pairs};
use crate::platform::{self, APP, UserDirs};
use crate::signal::Signal;

/// The process's variables, without those that are empty.
pub type Environment = BTreeMap<String, String>;

pub fn environment() -> Environment {
    let pairs = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    pairs
        .filter(|(_, value)| !value.trim().is_empty())
        .collect()
}

/// No message shows the value of a secret.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("{}, line {line}: {problem}", path.display())]
    Syntax {
        path: PathBuf,
        line: usize,
        problem: String,
    },
    #[error("{}: unknown key `{key}`; the keys are {known}", path.display())]
    UnknownKey {
        path: PathBuf,
        key: String,
        known: String,
    },
    #[error("{setting}: {problem}")]
    Invalid { setting: String, problem: String },
    #[error(
        "{0} is plain HTTP to another machine, so credentials are not sent to it; use https://, or --insecure"
    )]
    Insecure(String),
    #[error("there is no home directory; give {0}")]
    NoHome(&'static str),
}

#[derive(Debug)]
pub struct Config {
    /// Strongest first.
    layers: Vec<Layer>,
    pub dirs: Option<UserDirs>,
    /// Where the user's file is, or would be.
    pub path: Option<PathBuf>,
}

impl Config {
    /// `path` names the user's file, which must then exist.
    pub fn load(
        flags: Layer,
        path: Option<&Path>,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let dirs = UserDirs::find();
        let named = Self::named_path(path, environment);
        let user = match &named {
            Some(path) => Some(Layer::read(path)?),
            None => Self::default_path(dirs.as_ref())
                .map(|path| Layer::read_if_present(&path))
                .transpose()?
                .flatten(),
        };
        Ok(Self {
            path: named.or(Self::default_path(dirs.as_ref())),
            ..Self::with_user_layer(flags, user, environment)?
        })
    }

    pub fn with_user_layer(
        flags: Layer,
        user: Option<Layer>,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let machine = Layer::read_if_present(&platform::machine_config())?;
        let layers = [
            Some(flags),
            Some(Layer::kimi(environment)),
            user,
            machine,
            Some(Layer::otel(environment)),
        ];
        Ok(Self {
            layers: layers.into_iter().flatten().collect(),
            dirs: UserDirs::find(),
            path: None,
        })
    }

    pub fn named_path(flag: Option<&Path>, environment: &Environment) -> Option<PathBuf> {
        flag.map(Path::to_owned)
            .or_else(|| environment.get("KIMI_OTEL_CONFIG").map(PathBuf::from))
    }

    pub fn default_path(dirs: Option<&UserDirs>) -> Option<PathBuf> {
        dirs.map(|dirs| dirs.config.join(APP).join("config.toml"))
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    fn get(&self, key: &str) -> Option<&Entry> {
        self.layers.iter().find_map(|layer| layer.get(key))
    }

    fn get_for(&self, signal: Signal, key: &str) -> Option<&Entry> {
        self.layers
            .iter()
            .find_map(|layer| layer.get_for(signal, key))
    }

    /// Each setting with its value and source. Secrets are hidden.
    pub fn explain(&self) -> Vec<[String; 3]> {
        let mut rows = Vec::new();
        for key in keys::KEYS {
            let own = <Signal as strum::IntoEnumIterator>::iter()
                .map(|signal| format!("{signal}.{}", key.name));
            for name in std::iter::once(key.name.to_owned()).chain(own) {
                match self.get(&name) {
                    Some(entry) => {
                        rows.push([name, entry.shown(key), entry.source.describe(&entry.label)])
                    }
                    None if name == key.name && !key.default.is_empty() => {
                        rows.push([name, key.default.into(), "default".into()])
                    }
                    None => {}
                }
            }
        }
        rows
    }
}

impl Source {
    fn describe(&self, label: &str) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            _ => label.to_owned(),
        }
    }
}
