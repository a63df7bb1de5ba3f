//! The destinations that other programs on this machine already use. Their files are only read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use toml::Value;
use url::Url;

use crate::config::{Environment, Layer, parse_endpoint, parse_pairs};
use crate::platform::{self, UserDirs, text};
use crate::transport::{Protocol, Secret, is_loopback};

/// A destination, as the settings of a configuration file.
#[derive(Clone, Debug, Default)]
pub struct Offer {
    pub settings: BTreeMap<String, Value>,
    /// What its server demands, where we know.
    token: Option<Secret>,
}

impl Offer {
    pub fn claude_code(dirs: &UserDirs, environment: &Environment) -> Option<Self> {
        let dir = environment
            .get("CLAUDE_CONFIG_DIR")
            .map_or_else(|| dirs.home.join(".claude"), PathBuf::from);
        let (mut variables, mut helper) = (Environment::new(), None);
        // Managed settings are the stronger, so they come last.
        for settings in [
            dir.join("settings.json"),
            platform::claude_managed_settings(),
        ]
        .iter()
        .filter_map(|path| json(path))
        {
            let entries = settings["env"].as_object().into_iter().flatten();
            variables.extend(entries.map(|(name, value)| {
                (
                    name.clone(),
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned),
                )
            }));
            helper = settings["otelHeadersHelper"]
                .as_str()
                .map(str::to_owned)
                .or(helper);
        }
        variables.retain(|_, value| !value.trim().is_empty());
        let mut offer = Self::from_variables(&variables);
        if offer.endpoint().is_none()
            && variables
                .iter()
                .any(|(name, value)| name.ends_with("_EXPORTER") && value.contains("otlp"))
        {
            let is_grpc = offer.settings.get("protocol").and_then(Value::as_str) == Some("grpc");
            let protocol = if is_grpc {
                Protocol::Grpc
            } else {
                Protocol::default()
            };
            offer.set("endpoint", protocol.default_endpoint());
        }
        helper
            .into_iter()
            .for_each(|helper| offer.set("headers_command", helper));
        offer.endpoint().is_some().then_some(offer)
    }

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

fn json(path: &Path) -> Option<serde_json::Value> {
    let parsed = serde_json::from_str(&text::read(path).ok()?);
    parsed
        .inspect_err(|error| {
            tracing::warn!("{} is not JSON at line {}", path.display(), error.line())
        })
        .ok()
}

pub fn git_email() -> Option<String> {
    let output = Command::new("git")
        .args(["config", "--global", "--includes", "user.email"])
        .output()
        .ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        .filter(|email| !email.is_empty())
}
