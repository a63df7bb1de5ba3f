//! The destinations that other programs on this machine already use. Their files are only read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toml::Value;
use url::Url;

use crate::config::{Environment, Key, Kind, Layer, parse_endpoint, parse_pairs};
use crate::model::Signal;
use crate::platform::{UserDirs, process, text};
use crate::transport::{Secret, is_loopback};

/// A destination, as the settings of a configuration file.
#[derive(Clone, Debug, Default)]
pub struct Offer {
    pub settings: BTreeMap<String, Value>,
    /// Those that its program sees, if they are not just the shell's.
    pub variables: Option<Environment>,
    /// What its server demands, where we know.
    token: Option<Secret>,
}

impl Offer {
    pub fn kikimimi(dirs: &UserDirs, environment: &Environment) -> Option<Self> {
        let dir = environment
            .get("KIKIMIMI_DIR")
            .map_or_else(|| dirs.home.join(".kikimimi"), PathBuf::from);
        let file = std::path::absolute(dir.join("config.json")).ok()?;
        let config = json(&file)?;
        let port = environment
            .get("KIKIMIMI_OTLP_PORT")
            .and_then(|port| port.parse().ok())
            .or(config["otlp_port"].as_u64());
        let token = config["otlp_token"]
            .as_str()
            .map(|token| Secret(token.to_owned()));
        let mut offer = Self {
            token,
            ..Self::default()
        };
        offer.set(
            "endpoint",
            format!("http://127.0.0.1:{}", port.unwrap_or(4318)),
        );
        offer.set("kikimimi_config", file.to_string_lossy().as_ref());
        // It discards metrics and traces, and cannot decompress.
        offer.set("compression", "none");
        offer.set("signals", vec!["logs"]);
        Some(offer)
    }

    /// The `OTEL_*` variables that describe a destination. Those that name a program stay with it.
    pub fn from_variables(variables: &Environment) -> Self {
        let mut offer = Self::default();
        for (key, value) in Layer::otel(variables).values() {
            let pairs = value
                .as_str()
                .and_then(parse_pairs)
                .filter(|_| key.ends_with("headers") || key == "resource_attributes");
            match (key, pairs) {
                ("signals" | "service_name" | "metric_interval", _) => {}
                ("resource_attributes", None) => tracing::warn!(
                    "OTEL_RESOURCE_ATTRIBUTES is not name=value pairs, separated by commas; it is ignored"
                ),
                (_, Some(mut pairs)) => {
                    pairs.retain(|name, _| {
                        !matches!(
                            name.as_str(),
                            "service.name" | "service.version" | "service.instance.id"
                        )
                    });
                    offer.set(key, pairs);
                }
                (_, None) => offer.set(key, value.clone()),
            }
        }
        offer
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.settings.insert(key.to_owned(), value.into());
    }

    /// The general endpoint, or else a signal's.
    pub fn endpoint(&self) -> Option<Url> {
        let (_, url) = self
            .settings
            .iter()
            .find(|(key, _)| key.ends_with("endpoint"))?;
        parse_endpoint(url.as_str()?).ok()
    }

    pub fn endpoint_of(&self, signal: Signal) -> Option<Url> {
        let own = self.settings.get(&format!("{signal}.endpoint"));
        parse_endpoint(own.or(self.settings.get("endpoint"))?.as_str()?).ok()
    }

    /// Whether it has a setting of such a kind, for any signal.
    pub fn has(&self, is_wanted: impl Fn(Kind) -> bool) -> bool {
        let keys = self.settings.keys();
        keys.filter_map(|key| Key::named(key.rsplit('.').next()?))
            .any(|key| is_wanted(key.kind))
    }

    /// Whether `other` leads to this server. Another program can have taken over its port.
    pub fn is_behind(&self, other: &Self) -> bool {
        let has = |token: &Secret| {
            other
                .settings
                .values()
                .any(|value| value.to_string().contains(&token.0))
        };
        self.is_same_server(other) && self.token.as_ref().is_none_or(has)
    }

    pub fn is_same_server(&self, other: &Self) -> bool {
        self.endpoint().zip(other.endpoint()).is_some_and(|(a, b)| {
            a.origin() == b.origin() || a.port() == b.port() && is_loopback(&a) && is_loopback(&b)
        })
    }
}

pub(super) fn json(path: &Path) -> Option<serde_json::Value> {
    let parsed = serde_json::from_str(&text::read(path).ok()?);
    parsed
        .inspect_err(|error| {
            tracing::warn!("{} is not JSON at line {}", path.display(), error.line())
        })
        .ok()
}

pub fn git_email() -> Option<String> {
    process::output_of("git", &["config", "--global", "--includes", "user.email"])
        .filter(|email| !email.is_empty())
}
