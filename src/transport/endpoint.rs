//! Where one signal goes, and how.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use opentelemetry_otlp::{
    OTEL_EXPORTER_OTLP_PROTOCOL_GRPC, OTEL_EXPORTER_OTLP_PROTOCOL_HTTP_JSON,
    OTEL_EXPORTER_OTLP_PROTOCOL_HTTP_PROTOBUF,
};
use url::{Host, Url};

use super::{Credential, Proxy, shown};
use crate::model::Signal;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub signal: Signal,
    /// For HTTP, with the signal's path. It may hold a key, so print it only through [`shown`].
    pub url: Url,
    pub protocol: Protocol,
    pub compression: Compression,
    pub timeout: Duration,
    /// Weakest first: a later one replaces a header of the same name.
    pub credentials: Vec<Credential>,
    pub ca_file: Option<PathBuf>,
    /// Without one, the system's settings apply. Loopback is always reached directly.
    pub proxy: Option<Proxy>,
    /// A certificate and its key, in PEM.
    pub client_identity: Vec<PathBuf>,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shown(&self.url))
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a supported value")]
pub struct Unsupported;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    HttpProtobuf,
    HttpJson,
    Grpc,
}

impl Protocol {
    pub fn default_endpoint(self) -> &'static str {
        if self == Self::Grpc {
            "http://localhost:4317"
        } else {
            "http://localhost:4318"
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::HttpProtobuf => OTEL_EXPORTER_OTLP_PROTOCOL_HTTP_PROTOBUF,
            Self::HttpJson => OTEL_EXPORTER_OTLP_PROTOCOL_HTTP_JSON,
            Self::Grpc => OTEL_EXPORTER_OTLP_PROTOCOL_GRPC,
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Protocol {
    type Err = Unsupported;

    fn from_str(text: &str) -> Result<Self, Unsupported> {
        [Self::HttpProtobuf, Self::HttpJson, Self::Grpc]
            .into_iter()
            .find(|protocol| protocol.name().eq_ignore_ascii_case(text))
            .ok_or(Unsupported)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Compression {
    #[default]
    None,
    Gzip,
}

impl FromStr for Compression {
    type Err = Unsupported;

    fn from_str(text: &str) -> Result<Self, Unsupported> {
        let text = text.to_ascii_lowercase();
        match text.parse() {
            Ok(opentelemetry_otlp::Compression::Gzip) => Ok(Self::Gzip),
            // The specification has this value, and the crate does not.
            Err(_) if text == "none" => Ok(Self::None),
            _ => Err(Unsupported),
        }
    }
}
