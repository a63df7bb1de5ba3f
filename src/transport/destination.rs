//! Where one signal goes, and how.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use strum::{Display, EnumString};
use url::{Host, Position, Url};

use super::Credential;
use crate::signal::Signal;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Protocol {
    #[default]
    #[strum(to_string = "http/protobuf")]
    HttpProtobuf,
    #[strum(to_string = "http/json")]
    HttpJson,
    #[strum(to_string = "grpc")]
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
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Compression {
    #[default]
    None,
    Gzip,
}

#[derive(Clone, Debug)]
pub struct Destination {
    pub signal: Signal,
    /// For HTTP, with the signal's path.
    pub url: Url,
    pub protocol: Protocol,
    pub compression: Compression,
    pub timeout: Duration,
    /// Weakest first: a later one replaces a header of the same name.
    pub credentials: Vec<Credential>,
    pub ca_file: Option<PathBuf>,
    /// A certificate and its key, in PEM.
    pub client_identity: Vec<PathBuf>,
}

impl Destination {
    pub fn is_loopback(url: &Url) -> bool {
        match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }
}

/// Without the query, where some services take a key.
impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.url[..Position::AfterPath].trim_end_matches('/'))
    }
}
