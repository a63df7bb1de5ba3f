//! Settings, from their five layers: flags, `KIMI_*`, the user's file, the machine's file, `OTEL_*`.
//!
//! A value is parsed only when a command needs it, so a variable that is meant for another program
//! cannot stop a command that ignores it.

mod destinations;
mod endpoint;
mod explain;
mod file;
mod keys;
mod layer;
mod settings;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub use self::endpoint::parse_endpoint;
pub use self::file::{DESTINATIONS, check_name};
pub use self::keys::{Key, Kind};
pub use self::layer::Layer;
use self::layer::{Entry, Source};
pub use self::value::{parse_moment, parse_pairs, start_of};
use crate::model::Name;
use crate::platform::{self, APP, UserDirs};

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
    #[error("{} has lost all its settings, and may be half-written; if that is meant, restart kimi-otel", .0.display())]
    Emptied(PathBuf),
    #[error("there is no destination `{name}`; the configuration has {known}")]
    NoDestination { name: Name, known: String },
    #[error("{setting}: {problem}")]
    Invalid { setting: String, problem: String },
    #[error(
        "{0} is plain HTTP to another machine, so credentials are not sent to it; use https://, or --insecure (`insecure = true` in a named destination)"
    )]
    Insecure(String),
    #[error("there is no home directory; give {0}")]
    NoHome(&'static str),
}

#[derive(Clone, Debug)]
pub struct Config {
    /// Strongest first. A file that does not exist has an empty one.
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
        let user = match Self::named_path(path, environment) {
            Some(path) => Some(Layer::read(&path)?),
            None => Self::user_path(None, environment)
                .map(|path| Layer::read_if_present(&path))
                .transpose()?,
        };
        Self::with_user_layer(flags, user, environment)
    }

    pub fn with_user_layer(
        flags: Layer,
        user: Option<Layer>,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let machine = Layer::read_if_present(&platform::machine_config())?;
        Ok(Self::new(flags, user, Some(machine), environment))
    }

    /// Where the state is, as far as that can be known from files that may not load.
    pub fn find_state_dir(
        flags: Layer,
        path: Option<&Path>,
        environment: &Environment,
    ) -> Result<PathBuf, ConfigError> {
        let salvage = |path: PathBuf| Layer::salvage(&path, "state_dir");
        let user = Self::user_path(path, environment).and_then(salvage);
        Self::new(
            flags,
            user,
            salvage(platform::machine_config()),
            environment,
        )
        .state_dir()
    }

    fn new(
        flags: Layer,
        user: Option<Layer>,
        machine: Option<Layer>,
        environment: &Environment,
    ) -> Self {
        let path = user.as_ref().and_then(|layer| layer.source.path());
        let layers = [
            Some(flags),
            Some(Layer::kimi(environment)),
            user,
            machine,
            Some(Layer::otel(environment)),
        ];
        Self {
            layers: layers.into_iter().flatten().collect(),
            dirs: UserDirs::find(),
            path,
        }
    }

    /// As a service or a hook sees it.
    pub fn files_only(&self) -> Self {
        let mut config = self.clone();
        config.layers.retain(|layer| layer.source.is_file());
        config
    }

    /// The user's file and the machine's, whether they exist or not.
    pub fn files(&self) -> Vec<PathBuf> {
        let sources = self.layers.iter().map(|layer| &layer.source);
        sources.filter_map(Source::path).collect()
    }

    /// With the same flags and variables, and the files as they are now. One that has lost all its
    /// settings is an error, because an editor may be about to write it.
    pub fn reload(&self) -> Result<Self, ConfigError> {
        let layers = self.layers.iter().map(Layer::read_again);
        Ok(Self {
            layers: layers.collect::<Result<_, _>>()?,
            dirs: self.dirs.clone(),
            path: self.path.clone(),
        })
    }

    /// Where the user's file is, or would be.
    pub fn user_path(flag: Option<&Path>, environment: &Environment) -> Option<PathBuf> {
        Self::named_path(flag, environment)
            .or_else(|| Some(UserDirs::find()?.config.join(APP).join("config.toml")))
    }

    pub fn named_path(flag: Option<&Path>, environment: &Environment) -> Option<PathBuf> {
        flag.map(Path::to_owned)
            .or_else(|| environment.get("KIMI_OTEL_CONFIG").map(PathBuf::from))
    }

    fn get(&self, key: &str) -> Option<&Entry> {
        self.layers.iter().find_map(|layer| layer.get(key))
    }
}
