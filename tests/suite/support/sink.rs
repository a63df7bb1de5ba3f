//! An OTLP endpoint on loopback, for all three protocols, that can misbehave.

use std::convert::Infallible;
use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use kimi_otel::model::Signal;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use super::Received;

pub const TOKEN: &str = "sink-token-91c4";

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Mood {
    #[default]
    Accepting,
    Status(u16),
    /// 404, or `UNIMPLEMENTED`, for all but these.
    Only(&'static [Signal]),
    /// 413 for more bytes than this.
    Limit(usize),
    /// 400 for a request that has this text in it.
    Refusing(&'static str),
    /// 400 for more data points than this, as Google Cloud answers.
    MostPoints(usize),
    /// It stores the request, and answers 503.
    LosingReplies,
    /// The same, only for a request that has this text in it.
    LosingRepliesTo(&'static str),
    PartlyRejecting,
    RedirectingTo(String),
    /// This very answer in any protocol, as a proxy gives it: a status, headers and a body.
    Answering(u16, &'static [(&'static str, &'static str)], &'static [u8]),
}

#[derive(Debug, Default)]
pub struct Log {
    pub mood: Mood,
    /// The `Authorization` header that it demands, if any.
    pub demands: Option<String>,
    /// Of every request, accepted or not.
    pub headers: Vec<HeaderMap>,
    pub bodies: Vec<Vec<u8>>,
    pub received: Received,
}

pub struct Sink {
    pub url: String,
    log: Arc<Mutex<Log>>,
    _runtime: Runtime,
}

impl Sink {
    pub fn start(tls: Option<TlsAcceptor>) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!(
            "{}://{}",
            if tls.is_some() { "https" } else { "http" },
            listener.local_addr().unwrap()
        );
        let log = Arc::<Mutex<Log>>::default();
        let service = TowerToHyperService::new(
            Router::new()
                .fallback(answer)
                .layer(DefaultBodyLimit::disable())
                .with_state(log.clone()),
        );
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (tls, service, server) = (
                    tls.clone(),
                    service.clone(),
                    auto::Builder::new(TokioExecutor::new()),
                );
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => {
                            server
                                .serve_connection(TokioIo::new(tls.accept(socket).await?), service)
                                .await
                        }
                        None => server.serve_connection(TokioIo::new(socket), service).await,
                    }
                });
            }
        });
        Self {
            url,
            log,
            _runtime: runtime,
        }
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }

    pub fn set(&self, mood: Mood) {
        self.log().mood = mood;
    }

    pub fn received(&self) -> Received {
        self.log().received.clone()
    }

    /// What has arrived since the last time.
    pub fn take(&self) -> Received {
        std::mem::take(&mut self.log().received)
    }
}

fn points_in(signal: Signal, protobuf: &[u8]) -> usize {
    let mut received = Received::default();
    received.add_protobuf(signal, protobuf);
    received.points.len()
}

async fn answer(
    State(log): State<Arc<Mutex<Log>>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut log = log.lock().unwrap();
    log.headers.push(headers.clone());
    let header = |name| {
        headers
            .get(name)
            .map(|value| value.to_str().unwrap().to_owned())
    };
    let (is_grpc, is_json) = (
        headers["content-type"] == "application/grpc",
        headers["content-type"] == "application/json",
    );
    let signal = [("logs", Signal::Logs), ("metrics", Signal::Metrics)]
        .into_iter()
        .find(|(name, _)| uri.path().contains(name));
    let signal = signal.map_or(Signal::Traces, |(_, signal)| signal);
    let status = match &log.mood {
        _ if log.demands.is_some() && log.demands != header("authorization") => 401,
        Mood::RedirectingTo(url) => {
            return (
                StatusCode::TEMPORARY_REDIRECT,
                [("location", format!("{url}{uri}"))],
            )
                .into_response();
        }
        Mood::Answering(status, headers, body) => {
            let response = headers
                .iter()
                .fold(Response::builder(), |response, (name, value)| {
                    response.header(*name, *value)
                });
            return response.status(*status).body(Body::from(*body)).unwrap();
        }
        Mood::Status(status) => *status,
        Mood::Only(signals) if !signals.contains(&signal) => 404,
        Mood::Limit(bytes) if body.len() > *bytes => 413,
        Mood::Refusing(text) if memchr::memmem::find(&body, text.as_bytes()).is_some() => 400,
        Mood::MostPoints(most) if points_in(signal, &body) > *most => 400,
        _ => 200,
    };
    if status != 200 {
        // As some gateways do, it quotes the credentials and the address.
        let words = format!(
            "too large or unwelcome: {} at {uri}",
            header("authorization").unwrap_or_default()
        );
        let code = [(400, "3"), (401, "16"), (404, "12"), (413, "8")]
            .into_iter()
            .find(|(http, _)| *http == status);
        let grpc = [
            ("grpc-status", code.map_or("14", |(_, code)| code)),
            ("grpc-message", &words),
        ];
        return if is_grpc {
            grpc.into_response()
        } else {
            (StatusCode::from_u16(status).unwrap(), words.clone()).into_response()
        };
    }
    let mut message = body[if is_grpc { 5 } else { 0 }..].to_vec();
    if header("content-encoding")
        .or(header("grpc-encoding"))
        .is_some()
    {
        let compressed = std::mem::take(&mut message);
        flate2::read::GzDecoder::new(&compressed[..])
            .read_to_end(&mut message)
            .unwrap();
    }
    if is_json {
        log.received.add_json(&message)
    } else {
        log.received.add_protobuf(signal, &message)
    }
    let is_lost = match log.mood {
        Mood::LosingRepliesTo(text) => memchr::memmem::find(&message, text.as_bytes()).is_some(),
        _ => log.mood == Mood::LosingReplies,
    };
    log.bodies.push(message);
    if is_lost {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    let reply: &[u8] = if log.mood == Mood::PartlyRejecting {
        b"\x0a\x0b\x08\x02\x12\x07too old"
    } else {
        b""
    };
    if !is_grpc {
        return reply.into_response();
    }
    let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
    let framed = Full::new(Bytes::from(
        [&[0, 0, 0, 0, reply.len() as u8], reply].concat(),
    ));
    Response::new(Body::new(
        framed.with_trailers(async { Some(Ok::<_, Infallible>(trailers)) }),
    ))
}
