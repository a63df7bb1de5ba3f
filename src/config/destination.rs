//! A signal's endpoint, and which credentials may go to it.

use std::time::Duration;

use url::Url;

use super::layer::{Entry, Layer, Source};
use super::{Config, ConfigError};
use crate::signal::Signal;
use crate::transport::{Credential, Destination, Protocol, Secret};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const CREDENTIAL_KEYS: [&str; 5] = [
    "headers",
    "headers_command",
    "token_file",
    "kikimimi_config",
    "client_certificate",
];

impl Config {
    /// Whether anything names an endpoint for `signal`.
    pub fn has_endpoint(&self, signal: Signal) -> bool {
        self.endpoint_layer(signal).is_some()
    }

    pub fn endpoint(&self, signal: Signal) -> Result<Url, ConfigError> {
        url_of(self.endpoint_layer(signal), signal, self.protocol(signal)?)
    }

    fn endpoint_layer(&self, signal: Signal) -> Option<&Layer> {
        self.layers
            .iter()
            .find(|layer| layer.get_for(signal, "endpoint").is_some())
    }

    fn protocol(&self, signal: Signal) -> Result<Protocol, ConfigError> {
        self.get_for(signal, "protocol")
            .map_or(Ok(Protocol::default()), |entry| {
                entry.choice("http/protobuf, http/json, grpc")
            })
    }

    pub fn destination(&self, signal: Signal) -> Result<Destination, ConfigError> {
        let get = |key| self.get_for(signal, key);
        let (protocol, url, chosen) = (
            self.protocol(signal)?,
            self.endpoint(signal)?,
            self.endpoint_layer(signal),
        );
        let mut destination = Destination {
            signal,
            protocol,
            compression: get("compression")
                .map(|entry| entry.choice("none, gzip"))
                .transpose()?
                .unwrap_or_default(),
            timeout: get("timeout")
                .map(Entry::time_limit)
                .transpose()?
                .unwrap_or(DEFAULT_TIMEOUT),
            ca_file: get("ca_file").map(Entry::path).transpose()?,
            credentials: Vec::new(),
            client_identity: Vec::new(),
            url,
        };
        for layer in self.layers.iter().rev() {
            let is_own = || {
                url_of(Some(layer), signal, protocol)
                    .is_ok_and(|own| own.origin() == destination.url.origin())
            };
            let belongs = match layer.source {
                Source::Flags | Source::KimiVariables => true,
                Source::File(_) => is_own(),
                Source::OtelVariables
                    if chosen.is_some_and(|chosen| matches!(chosen.source, Source::File(_))) =>
                {
                    false
                }
                Source::OtelVariables => layer.get_for(signal, "endpoint").is_none() || is_own(),
            };
            if belongs {
                add_credentials(&mut destination, layer)?;
            } else if let Some(entry) = CREDENTIAL_KEYS
                .iter()
                .find_map(|key| layer.get_for(signal, key))
            {
                tracing::info!(
                    "{signal}: {} is not used, as it is meant for another endpoint",
                    entry.label
                );
            }
        }
        let is_exposed =
            destination.url.scheme() == "http" && !Destination::is_loopback(&destination.url);
        let has_secrets = !destination.credentials.is_empty() || destination.url.query().is_some();
        if is_exposed && has_secrets && !self.is_on("insecure")? {
            return Err(ConfigError::Insecure(destination.to_string()));
        }
        Ok(destination)
    }
}

fn add_credentials(destination: &mut Destination, layer: &Layer) -> Result<(), ConfigError> {
    let get = |key| layer.get_for(destination.signal, key);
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
    destination
        .credentials
        .extend(headers.chain(others.into_iter().flatten()));
    if !identity.is_empty() {
        destination.client_identity = identity;
    }
    Ok(())
}

/// A signal's own endpoint is used as given; the general one is a base for the signal's path.
fn url_of(layer: Option<&Layer>, signal: Signal, protocol: Protocol) -> Result<Url, ConfigError> {
    let parse =
        |entry: &Entry| parse_endpoint(&entry.text()?).map_err(|problem| entry.invalid(problem));
    if let Some(own) = layer.and_then(|layer| layer.get(&format!("{signal}.endpoint"))) {
        return parse(own);
    }
    let mut url = match layer.and_then(|layer| layer.get("endpoint")) {
        Some(entry) => parse(entry)?,
        None => {
            parse_endpoint(protocol.default_endpoint()).map_err(|problem| ConfigError::Invalid {
                setting: "the default endpoint".to_owned(),
                problem,
            })?
        }
    };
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
    Ok(url)
}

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
    let shown = crate::name::Name::new(text.split('?').next().unwrap_or_default());
    let has_scheme = text.contains("://");
    let url = if has_scheme {
        Url::parse(text)
    } else {
        Url::parse(&format!("http://{text}"))
    };
    match url {
        Err(error) => Err(format!(
            "`{shown}` is not a URL ({error}); write it like http://localhost:4318"
        )),
        Ok(url) if !matches!(url.scheme(), "http" | "https") => Err(format!(
            "`{shown}` must start with http:// or https://, also for gRPC"
        )),
        Ok(url) if !has_scheme && !Destination::is_loopback(&url) => {
            Err(format!("write https://{shown} or http://{shown}"))
        }
        Ok(url) => Ok(url),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    const OTEL_HEADERS: (&str, &str) = ("OTEL_EXPORTER_OTLP_HEADERS", "from-otel=a%20b");

    fn resolve(
        flag: Option<&str>,
        file: &str,
        variables: &[(&str, &str)],
    ) -> Result<Destination, ConfigError> {
        let mut flags = Layer::default();
        flags.flag("endpoint", "--endpoint", flag);
        let environment = variables
            .iter()
            .map(|&(name, value)| (name.into(), value.into()))
            .collect();
        let layers = vec![
            flags,
            Layer::kimi(&environment),
            Layer::parse(Path::new("c.toml"), file)?,
            Layer::otel(&environment),
        ];
        Config {
            layers,
            dirs: None,
            path: None,
        }
        .destination(Signal::Logs)
    }

    fn header(name: &str) -> [Credential; 1] {
        [Credential::Header(name.into(), Secret("a b".into()))]
    }

    #[test]
    fn an_endpoint_works_as_people_type_it() {
        for typed in [
            "localhost:4318",
            "http://localhost:4318/",
            "http://localhost:4318/v1/logs",
            "localhost:4318/v1/traces/",
        ] {
            assert_eq!(
                resolve(Some(typed), "", &[]).unwrap().to_string(),
                "http://localhost:4318/v1/logs"
            );
        }
        assert_eq!(
            resolve(Some("https://a.test/otlp"), "", &[])
                .unwrap()
                .to_string(),
            "https://a.test/otlp/v1/logs"
        );
        let own = [("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "https://b.test/in")];
        assert_eq!(
            resolve(None, "", &own).unwrap().to_string(),
            "https://b.test/in"
        );
        assert_eq!(
            resolve(None, "endpoint = 'https://c.test'", &own)
                .unwrap()
                .to_string(),
            "https://c.test/v1/logs"
        );
        assert!(
            resolve(Some("a.test:4318"), "", &[])
                .unwrap_err()
                .to_string()
                .contains("write https://a.test:4318")
        );
    }

    #[test]
    fn credentials_go_only_to_their_own_endpoint() {
        let file = "endpoint = 'https://file.test'\nheaders = { from-file = 'a b' }";
        assert_eq!(
            resolve(None, file, &[OTEL_HEADERS]).unwrap().credentials,
            header("from-file")
        );
        assert_eq!(
            resolve(Some("https://flag.test"), file, &[OTEL_HEADERS])
                .unwrap()
                .credentials,
            header("from-otel")
        );
        let elsewhere = [("OTEL_EXPORTER_OTLP_ENDPOINT", "https://otel.test")];
        assert_eq!(
            resolve(None, "token_file = 'token'", &elsewhere)
                .unwrap()
                .credentials,
            []
        );
        assert_eq!(
            resolve(Some("https://flag.test"), "", &[elsewhere[0], OTEL_HEADERS])
                .unwrap()
                .credentials,
            []
        );
    }

    #[test]
    fn plain_http_carries_credentials_only_to_loopback() {
        let token = [("KIMI_OTEL_TOKEN", "secret")];
        assert!(matches!(
            resolve(Some("http://a.test"), "", &token),
            Err(ConfigError::Insecure(_))
        ));
        assert!(matches!(
            resolve(Some("http://localhost.a.test"), "", &[OTEL_HEADERS]),
            Err(ConfigError::Insecure(_))
        ));
        assert!(resolve(Some("http://a.test"), "insecure = true", &token).is_ok());
        assert!(resolve(Some("http://[::1]:4318"), "", &token).is_ok());
    }

    #[test]
    fn no_error_shows_a_secret() {
        for file in [
            "headers = { a = \"secret }",
            "headers = 'secret'",
            "endpoint = 'https://me:secret@a.test'",
            "endpoint = 'ftp://a?k=secret'",
        ] {
            let error = resolve(None, file, &[]).unwrap_err().to_string();
            assert!(
                error.contains("c.toml") && !error.contains("secret"),
                "{error}"
            );
        }
    }
}
