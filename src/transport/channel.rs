//! Lets tonic make a call with bytes that are already encoded, over our HTTP client.

use std::convert::Infallible;
use std::future::ready;
use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll};

use bytes::{Buf, BufMut, Bytes};
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use tonic::Status;
use tonic::body::Body;
use tonic::client::GrpcService;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::metadata::MetadataMap;
use url::Url;

use super::answer::Answer;

const STATUS_DETAILS: &str = "grpc-status-details-bin";

/// Carries one call.
#[derive(Clone, Copy)]
pub struct Channel<'a> {
    pub http: &'a reqwest::Client,
    pub url: &'a Url,
    pub headers: &'a HeaderMap,
    /// Set if the request was made. tonic turns a broken connection, a proxy's answer and a
    /// server's status all into a `Status`, and they call for different things.
    pub outcome: &'a OnceLock<reqwest::Result<Answer>>,
}

impl Channel<'_> {
    async fn carry(self, request: Request<Body>) -> Result<Response<Body>, Status> {
        let (parts, body) = request.into_parts();
        let mut url = self.url.clone();
        url.set_path(parts.uri.path());
        let request = self
            .http
            .post(url)
            .headers(self.headers.clone())
            .headers(parts.headers)
            .body(body.collect().await?.to_bytes());
        let outcome = Answer::to(request).await.map(|mut answer| {
            drop_malformed_details(&mut answer.headers);
            drop_malformed_details(&mut answer.trailers);
            answer
        });
        match self.outcome.get_or_init(|| outcome) {
            Ok(answer) => Ok(response(answer.clone())),
            Err(_) => Err(Status::unavailable("no answer")),
        }
    }
}

impl<'a> GrpcService<Body> for Channel<'a> {
    type ResponseBody = Body;
    type Error = Status;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, Status>> + Send + 'a>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        Box::pin(self.carry(request))
    }
}

/// tonic panics at details that are not base64.
fn drop_malformed_details(headers: &mut HeaderMap) {
    let metadata = MetadataMap::from_headers(headers.clone());
    let mut details = metadata.get_all_bin(STATUS_DETAILS).iter();
    if details.any(|details| details.to_bytes().is_err()) {
        headers.remove(STATUS_DETAILS);
    }
}

fn response(answer: Answer) -> Response<Body> {
    let trailers = ready(Some(Ok::<_, Infallible>(answer.trailers)));
    let body = Full::new(Bytes::from(answer.body)).with_trailers(trailers);
    let mut response = Response::new(Body::new(body));
    *response.status_mut() = answer.status;
    *response.headers_mut() = answer.headers;
    response
}

/// The codec for messages that are encoded and decoded elsewhere.
pub struct Encoded;

impl Codec for Encoded {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(message);
        Ok(())
    }
}

impl Decoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
