//! A signal's endpoint, and which credentials may go to it.

use opentelemetry_otlp::OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT;
use url::{Position, Url};

use super::destinations::Stack;
use super::keys::{Key, Kind};
use super::layer::{Entry, Layer, Source};
use super::{Config, ConfigError};
use crate::model::{EndpointId, Signal};
use crate::transport::{Credential, Endpoint, Protocol, Proxy, Secret, is_loopback};

impl Config {
    pub fn endpoint(&self, destination: &str, signal: Signal) -> Result<Endpoint, ConfigError> {
        self.stack(destination)?.endpoint(signal)
    }

    /// Whether the settings and every endpoint in use are valid.
    pub fn check_sending(&self) -> Result<(), ConfigError> {
        for destination in self.settings()?.destinations {
            for signal in destination.signals {
                self.endpoint(&destination.name, signal)?;
            }
        }
        Ok(())
    }

    /// `None` if nothing names a valid one for `signal`.
    pub fn named_url(&self, destination: &str, signal: Signal) -> Option<Url> {
        let stack = self.stack(destination).ok()?;
        stack.endpoint_layer(signal).and(stack.url(signal).ok())
    }
}

impl Stack<'_> {
    fn get_for(&self, signal: Signal, key: &str) -> Option<&Entry> {
        let mut layers = self.connection.iter();
        layers.find_map(|layer| layer.get_for(signal, key))
    }

    fn endpoint_layer(&self, signal: Signal) -> Option<&Layer> {
        let mut layers = self.connection.iter().copied();
        layers.find(|layer| layer.get_for(signal, "endpoint").is_some())
    }

    pub fn url(&self, signal: Signal) -> Result<Url, ConfigError> {
        let layer = self.endpoint_layer(signal);
        if layer.is_none() && !self.is_default() {
            return Err(self.invalid(format!("it has no `endpoint` for {signal}")));
        }
        url_of(layer, signal, self.protocol(signal)?)
    }

    pub fn protocol(&self, signal: Signal) -> Result<Protocol, ConfigError> {
        self.get_for(signal, "protocol")
            .map_or(Ok(Protocol::default()), |entry| {
                entry.choice("http/protobuf, http/json, grpc")
            })
    }

    fn endpoint(&self, signal: Signal) -> Result<Endpoint, ConfigError> {
        let get = |key| self.get_for(signal, key);
        let mut endpoint = Endpoint {
            signal,
            protocol: self.protocol(signal)?,
            url: self.url(signal)?,
            compression: get("compression")
                .map(|entry| entry.choice("none, gzip"))
                .transpose()?
                .unwrap_or_default(),
            timeout: get("timeout")
                .map(Entry::time_limit)
                .transpose()?
                .unwrap_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT),
            ca_file: get("ca_file").map(Entry::path).transpose()?,
            proxy: self.parse("proxy", |entry| {
                let proxy = entry.text()?.parse::<Proxy>();
                proxy.map_err(|error| entry.invalid(error.to_string()))
            })?,
            credentials: Vec::new(),
            client_identity: Vec::new(),
        };
        for layer in self.connection.iter().rev() {
            let mut keys =
                Key::names(|kind| matches!(kind, Kind::Credential | Kind::ClientIdentity));
            if self.is_meant_for(layer, &endpoint) {
                add_credentials(&mut endpoint, layer)?;
            } else if let Some(entry) = keys.find_map(|key| layer.get_for(signal, key)) {
                tracing::info!(
                    "{signal}: {} is not used, as it is meant for another endpoint",
                    entry.label
                );
            }
        }
        let is_exposed = endpoint.url.scheme() == "http" && !is_loopback(&endpoint.url);
        let has_secrets = !endpoint.credentials.is_empty() || endpoint.url.query().is_some();
        if is_exposed && has_secrets && !self.is_on("insecure")? {
            return Err(ConfigError::Insecure(endpoint.to_string()));
        }
        Ok(endpoint)
    }

    /// Whether the credentials in `layer` may go to `endpoint`.
    fn is_meant_for(&self, layer: &Layer, endpoint: &Endpoint) -> bool {
        let signal = endpoint.signal;
        let names_one = layer.get_for(signal, "endpoint").is_some();
        let is_own = || {
            url_of(Some(layer), signal, endpoint.protocol)
                .is_ok_and(|own| own.origin() == endpoint.url.origin())
        };
        match layer.source {
            Source::Flags | Source::KimiVariables => true,
            // The user's table adds a token to a destination of the machine's file.
            Source::File(_) if !self.is_default() && !layer.has_endpoint() => true,
            Source::File(_) => is_own(),
            Source::OtelVariables => {
                let chosen = self.endpoint_layer(signal);
                !chosen.is_some_and(|chosen| chosen.source.is_file()) && (!names_one || is_own())
            }
        }
    }
}

fn add_credentials(endpoint: &mut Endpoint, layer: &Layer) -> Result<(), ConfigError> {
    let get = |key| layer.get_for(endpoint.signal, key);
    let (text, path) = (
        |key| get(key).map(Entry::text).transpose(),
        |key| get(key).map(Entry::path).transpose(),
    );
    let headers = get("headers")
        .map(Entry::pairs)
        .transpose()?
        .unwrap_or_default();
    let headers = headers
        .into_iter()
        .map(|(name, value)| Credential::Header(name, Secret(value)));
    let others = [
        text("headers_command")?.map(|script| Credential::Command(Secret(script))),
        path("kikimimi_config")?.map(Credential::Kikimimi),
        path("token_file")?.map(Credential::TokenFile),
        text("token")?.map(|token| Credential::Token(Secret(token))),
    ];
    let identity: Vec<_> = [path("client_certificate")?, path("client_key")?]
        .into_iter()
        .flatten()
        .collect();
    endpoint
        .credentials
        .extend(headers.chain(others.into_iter().flatten()));
    if !identity.is_empty() {
        endpoint.client_identity = identity;
    }
    Ok(())
}

/// A signal's own endpoint is used as given; the general one is a base for the signal's path.
fn url_of(layer: Option<&Layer>, signal: Signal, protocol: Protocol) -> Result<Url, ConfigError> {
    if let Some(own) = layer.and_then(|layer| layer.get(&format!("{signal}.endpoint"))) {
        return parse_entry(own);
    }
    let base = match layer.and_then(|layer| layer.get("endpoint")) {
        Some(entry) => parse_entry(entry)?,
        None => {
            parse_endpoint(protocol.default_endpoint()).map_err(|problem| ConfigError::Invalid {
                setting: "the default endpoint".to_owned(),
                problem,
            })?
        }
    };
    Ok(with_signal_path(base, signal, protocol))
}

pub(super) fn with_signal_path(mut url: Url, signal: Signal, protocol: Protocol) -> Url {
    let path = url.path().trim_end_matches('/');
    let base = ["/v1/logs", "/v1/metrics", "/v1/traces"]
        .iter()
        .find_map(|end| path.strip_suffix(end))
        .unwrap_or(path);
    let path = if protocol == Protocol::Grpc {
        String::new()
    } else {
        format!("{base}/v1/{signal}")
    };
    url.set_path(&path);
    url
}

/// Equal for two spellings of one endpoint.
pub(super) fn address(url: &Url) -> EndpointId {
    EndpointId::of(&url[..Position::AfterPath])
}

pub(super) fn parse_entry(entry: &Entry) -> Result<Url, ConfigError> {
    parse_endpoint(&entry.text()?).map_err(|problem| entry.invalid(problem))
}

/// An error quotes no more than the host, since a key can be anywhere else in `text`.
pub fn parse_endpoint(text: &str) -> Result<Url, String> {
    if text
        .split(['?', '#'])
        .next()
        .is_some_and(|address| address.contains('@'))
    {
        return Err(
            "a URL must not hold a user or password; give them as an Authorization header"
                .to_owned(),
        );
    }
    let has_scheme = text.contains("://");
    let url = if has_scheme {
        Url::parse(text)
    } else {
        Url::parse(&format!("http://{text}"))
    };
    match url {
        Err(error) => Err(format!(
            "it is not a URL ({error}); write it like http://localhost:4318"
        )),
        Ok(url) if !matches!(url.scheme(), "http" | "https") => {
            Err("it must start with http:// or https://, also for gRPC".to_owned())
        }
        Ok(url) if !has_scheme && !is_loopback(&url) => {
            let host = &url[Position::BeforeHost..Position::AfterPort];
            let rest = if &url[Position::BeforePath..] == "/" {
                ""
            } else {
                "/…"
            };
            Err(format!("write https://{host}{rest} or http://{host}{rest}"))
        }
        Ok(url) => Ok(url),
    }
}
