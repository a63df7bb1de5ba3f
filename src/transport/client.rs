//! The network transport. One HTTP client serves all three protocols, so TLS, proxies and
//! credentials behave alike in each.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, io};

use http::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap};
use http_body_util::BodyExt;
use reqwest::{Certificate, Identity};
use tokio::runtime::Handle;

use super::{
    Answer, Compression, Destination, Obstacle, Protocol, Reply, Transport, credentials, grpc,
    network,
};
use crate::journal::Fate;
use crate::otlp::to_json;

/// As Claude Code does with its headers helper.
const HEADERS_LAST: Duration = Duration::from_mins(29);
const MOST_REPLY_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error("{} holds no certificate in PEM form", .0.display())]
    Authority(PathBuf),
    #[error(
        "client_certificate and client_key must name a certificate and its private key, in PEM form"
    )]
    Identity,
    #[error("cannot set up TLS: {0}; install the system's CA certificates, or set ca_file")]
    Tls(String),
}

pub struct Client {
    destination: Destination,
    http: reqwest::Client,
    runtime: Handle,
    headers: Option<(Instant, HeaderMap)>,
}

impl Client {
    pub fn new(destination: Destination, runtime: Handle) -> Result<Self, ClientError> {
        Ok(Self {
            http: http_client(&destination)?,
            destination,
            runtime,
            headers: None,
        })
    }

    async fn export(&mut self, body: bytes::Bytes) -> Reply {
        let cached = self
            .headers
            .take()
            .filter(|(read, _)| read.elapsed() < HEADERS_LAST);
        if let Some((read, headers)) = cached {
            let reply = self.post(body.clone(), &headers).await;
            // The token may have been rotated, so a refusal is worth one try with fresh ones.
            if !matches!(
                reply,
                Reply::Blocked {
                    obstacle: Obstacle::Credentials,
                    ..
                }
            ) {
                self.headers = Some((read, headers));
                return reply;
            }
        }
        let headers = match credentials::headers(&self.destination.credentials).await {
            Ok(headers) => headers,
            Err(error) => return Reply::blocked(error.to_string(), Fate::NeverArrived),
        };
        let reply = self.post(body, &headers).await;
        if !matches!(
            reply,
            Reply::Blocked {
                obstacle: Obstacle::Credentials,
                ..
            }
        ) {
            self.headers = Some((Instant::now(), headers));
        }
        reply
    }

    async fn post(&self, body: bytes::Bytes, headers: &HeaderMap) -> Reply {
        let Destination {
            signal,
            protocol,
            compression,
            url,
            ..
        } = &self.destination;
        let (url, content_type, encoding_header) = match protocol {
            Protocol::HttpProtobuf => (
                url.clone(),
                "application/x-protobuf",
                CONTENT_ENCODING.as_str(),
            ),
            Protocol::HttpJson => (url.clone(), "application/json", CONTENT_ENCODING.as_str()),
            Protocol::Grpc => (
                grpc::method(url, *signal),
                "application/grpc",
                "grpc-encoding",
            ),
        };
        let mut request = self
            .http
            .post(url)
            .headers(headers.clone())
            .header(CONTENT_TYPE, content_type);
        if *protocol == Protocol::Grpc {
            request = request.header("te", "trailers");
        }
        if *compression == Compression::Gzip {
            request = request.header(encoding_header, "gzip");
        }
        let quote = |words: &str| credentials::redact(words, headers, &self.destination.url);
        match exchange(request.body(body)).await {
            Ok(answer) if *protocol == Protocol::Grpc => grpc::judge(&answer, *signal, &quote),
            Ok(answer) => super::http::judge(&answer, *signal, &quote),
            Err(error) => network::judge(&error.without_url(), *protocol),
        }
    }

    fn encode(&self, mut body: Vec<u8>) -> io::Result<Vec<u8>> {
        let Destination {
            signal,
            protocol,
            compression,
            ..
        } = self.destination;
        if protocol == Protocol::HttpJson {
            body = to_json(signal, &body)?;
        }
        if compression == Compression::Gzip {
            let mut encoder =
                flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(&body)?;
            body = encoder.finish()?;
        }
        Ok(if protocol == Protocol::Grpc {
            grpc::frame(&body, compression)
        } else {
            body
        })
    }
}

impl std::fmt::Display for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.destination.fmt(f)
    }
}

impl Transport for Client {
    fn send(&mut self, request: Vec<u8>) -> Reply {
        match self.encode(request) {
            Ok(body) => self.runtime.clone().block_on(self.export(body.into())),
            Err(error) => Reply::blocked(
                format!("cannot encode a request: {error}"),
                Fate::NeverArrived,
            ),
        }
    }

    fn most_bytes(&self) -> usize {
        // JSON is up to three times as long.
        if self.destination.protocol == Protocol::HttpJson {
            340 << 10
        } else {
            1020 << 10
        }
    }
}

async fn exchange(request: reqwest::RequestBuilder) -> reqwest::Result<Answer> {
    let (parts, mut frames) = http::Response::from(request.send().await?).into_parts();
    let mut answer = Answer {
        status: parts.status,
        headers: parts.headers,
        body: Vec::new(),
    };
    while answer.body.len() < MOST_REPLY_BYTES
        && let Some(frame) = frames.frame().await
    {
        match frame?.into_data() {
            Ok(data) => answer.body.extend(data),
            Err(frame) => answer
                .headers
                .extend(frame.into_trailers().unwrap_or_default()),
        }
    }
    Ok(answer)
}

fn http_client(destination: &Destination) -> Result<reqwest::Client, ClientError> {
    let read =
        |path: &PathBuf| fs::read(path).map_err(|error| ClientError::File(path.clone(), error));
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("kimi-otel/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(destination.timeout);
    builder = if destination.protocol == Protocol::Grpc {
        builder.http2_prior_knowledge()
    } else {
        builder.http1_only()
    };
    if Destination::is_loopback(&destination.url) {
        // A proxy would carry plain-text credentials off this machine.
        builder = builder.no_proxy();
    }
    if destination.url.scheme() == "http" {
        // Spares reading the system's trust store.
        builder = builder.tls_certs_only([]);
    } else if let Some(path) = &destination.ca_file {
        let authorities = Certificate::from_pem_bundle(&read(path)?)
            .ok()
            .filter(|all| !all.is_empty());
        builder = builder
            .tls_certs_merge(authorities.ok_or_else(|| ClientError::Authority(path.clone()))?);
    }
    if !destination.client_identity.is_empty() {
        let pem = destination
            .client_identity
            .iter()
            .map(read)
            .collect::<Result<Vec<_>, _>>()?
            .join(&b'\n');
        builder = builder.identity(Identity::from_pem(&pem).map_err(|_| ClientError::Identity)?);
    }
    builder
        .build()
        .map_err(|error| ClientError::Tls(network::root_cause(&error).to_string()))
}
