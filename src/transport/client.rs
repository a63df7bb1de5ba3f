//! The network transport. One HTTP client serves all three protocols, so TLS, proxies and
//! credentials behave alike in each.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, io, panic};

use ::http::HeaderMap;
use bytes::Bytes;
use tokio::runtime::Handle;
use url::Position;

use super::{
    Arrival, Cancel, Compression, Endpoint, Obstacle, Packing, Protocol, Proxy, Reply, Transport,
    credentials, grpc, http, is_loopback, network, tls,
};
use crate::model::EndpointId;

/// As Claude Code does with its headers helper.
const HEADERS_LAST: Duration = Duration::from_mins(29);
/// Under the 4 MiB that gRPC servers and Loki take by default.
const MOST_REQUEST_BYTES: usize = 3 << 20;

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
    Tls(rustls::Error),
    #[error("cannot set up the HTTP client: {}", network::root_cause(.0))]
    Http(reqwest::Error),
}

impl From<rustls::Error> for ClientError {
    fn from(error: rustls::Error) -> Self {
        Self::Tls(error)
    }
}

pub struct Client {
    connection: Arc<Connection>,
    runtime: Handle,
    cancel: Cancel,
}

impl Client {
    /// `runtime` needs a worker thread of its own, which makes the requests.
    pub fn new(endpoint: Endpoint, runtime: Handle, cancel: Cancel) -> Result<Self, ClientError> {
        let connection = Connection {
            http: http_client(&endpoint)?,
            endpoint,
            cached: Mutex::default(),
        };
        Ok(Self {
            connection: Arc::new(connection),
            runtime,
            cancel,
        })
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.connection.endpoint.fmt(f)
    }
}

impl Transport for Client {
    fn id(&self) -> EndpointId {
        EndpointId::of(&self.connection.endpoint.url[..Position::AfterPath])
    }

    fn packing(&self) -> Packing {
        let endpoint = &self.connection.endpoint;
        Packing {
            json: endpoint.protocol == Protocol::HttpJson,
            // tonic compresses a gRPC message itself.
            gzip: endpoint.compression == Compression::Gzip && endpoint.protocol != Protocol::Grpc,
            most_bytes: MOST_REQUEST_BYTES,
        }
    }

    fn send(&mut self, body: Bytes, meanwhile: &mut dyn FnMut()) -> Reply {
        let export = self.connection.clone().export(body);
        let export = self.cancel.clone().unless_cancelled(export);
        let mut task = self.runtime.spawn(export);
        meanwhile();
        // Not left to the task, whose thread may be stuck in a read of the token's file.
        let outcome = self.runtime.block_on(async {
            tokio::select! {
                biased;
                outcome = &mut task => outcome,
                () = self.cancel.cancelled() => Ok(None),
            }
        });
        match outcome {
            Ok(Some(reply)) => reply,
            Err(error) if error.is_panic() => panic::resume_unwind(error.into_panic()),
            Ok(None) | Err(_) => Reply::Unavailable {
                reason: network::NO_ANSWER.to_owned(),
                arrival: Arrival::Possible,
                overloaded: false,
                retry_after: None,
            },
        }
    }

    fn time_limit(&self) -> Duration {
        self.connection.endpoint.timeout
    }
}

/// What a request's task shares with its client.
struct Connection {
    endpoint: Endpoint,
    http: reqwest::Client,
    /// The last headers that were not refused, and when they were read.
    cached: Mutex<Option<(Instant, HeaderMap)>>,
}

impl Connection {
    async fn export(self: Arc<Self>, body: Bytes) -> Reply {
        let cached = self.cached().take();
        if let Some((read, headers)) = cached.filter(|(read, _)| read.elapsed() < HEADERS_LAST) {
            let reply = self.post(body.clone(), &headers).await;
            // The token may have been rotated, so a refusal is worth one try with fresh ones.
            if !refuses_credentials(&reply) {
                *self.cached() = Some((read, headers));
                return reply;
            }
        }
        let headers = match credentials::headers(&self.endpoint.credentials).await {
            Ok(headers) => headers,
            Err(error) => return Reply::blocked(error.to_string(), Arrival::Never),
        };
        let reply = self.post(body, &headers).await;
        if !refuses_credentials(&reply) {
            *self.cached() = Some((Instant::now(), headers));
        }
        reply
    }

    async fn post(&self, body: Bytes, headers: &HeaderMap) -> Reply {
        if self.endpoint.protocol == Protocol::Grpc {
            grpc::export(&self.http, &self.endpoint, headers, body).await
        } else {
            http::export(&self.http, &self.endpoint, headers, body).await
        }
    }

    fn cached(&self) -> MutexGuard<'_, Option<(Instant, HeaderMap)>> {
        self.cached.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn refuses_credentials(reply: &Reply) -> bool {
    matches!(reply, Reply::Blocked { obstacle, .. } if *obstacle == Obstacle::Credentials)
}

fn http_client(endpoint: &Endpoint) -> Result<reqwest::Client, ClientError> {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("kimi-otel/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(endpoint.timeout);
    builder = if endpoint.protocol == Protocol::Grpc {
        builder.http2_prior_knowledge()
    } else {
        builder.http1_only()
    };
    if is_loopback(&endpoint.url) {
        // A proxy would carry plain-text credentials off this machine.
        builder = builder.no_proxy();
    } else if let Some(proxy) = &endpoint.proxy {
        builder = match proxy.url() {
            Some(url) => {
                builder.proxy(reqwest::Proxy::all(url.clone()).map_err(ClientError::Http)?)
            }
            None => builder.no_proxy(),
        };
    }
    let mut hops = endpoint
        .proxy
        .iter()
        .filter_map(Proxy::url)
        .chain([&endpoint.url]);
    builder = if hops.all(|url| url.scheme() == "http") {
        // Spares reading the system's trust store.
        builder.tls_certs_only([])
    } else {
        builder.tls_backend_preconfigured(tls::config(endpoint)?)
    };
    builder.build().map_err(ClientError::Http)
}
