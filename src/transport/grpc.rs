//! An OTLP/gRPC call, and the judgement of its status.

use std::sync::OnceLock;

use ::http::HeaderMap;
use ::http::uri::PathAndQuery;
use bytes::Bytes;
use tonic::client::Grpc;
use tonic::codec::CompressionEncoding;
use tonic::{Code, Request, Response, Status};
use tonic_types::StatusExt;

use super::answer::{Answer, MOST_REPLY_BYTES};
use super::channel::{Channel, Encoded};
use super::redact::Secrets;
use super::{Arrival, Compression, Endpoint, Reply, body, http, network};
use crate::model::Signal;

/// What gRPC servers take by default.
const MOST_MESSAGE_BYTES: usize = 4 << 20;

pub async fn export(
    http: &reqwest::Client,
    endpoint: &Endpoint,
    headers: &HeaderMap,
    message: Bytes,
) -> Reply {
    let (url, signal) = (&endpoint.url, endpoint.signal);
    let outcome = OnceLock::new();
    let channel = Channel {
        http,
        url,
        headers,
        outcome: &outcome,
    };
    let mut client = Grpc::new(channel)
        .accept_compressed(CompressionEncoding::Gzip)
        .max_encoding_message_size(MOST_MESSAGE_BYTES)
        .max_decoding_message_size(MOST_REPLY_BYTES);
    if endpoint.compression == Compression::Gzip {
        client = client.send_compressed(CompressionEncoding::Gzip);
    }
    let response = client
        .unary(Request::new(message), method(signal), Encoded)
        .await
        .map(Response::into_inner);
    let secrets = Secrets { url, headers };
    match (outcome.into_inner(), response) {
        (Some(Ok(answer)), response) => {
            judge(&answer, &response.unwrap_or_default(), signal, &secrets)
        }
        (Some(Err(error)), _) => network::judge(&error, endpoint.protocol),
        (None, Err(status)) if status.code() == Code::OutOfRange => {
            Reply::TooLarge(status.message().to_owned())
        }
        (None, _) => Reply::blocked("cannot encode a gRPC call".to_owned(), Arrival::Never),
    }
}

fn method(signal: Signal) -> PathAndQuery {
    PathAndQuery::from_static(match signal {
        Signal::Logs => "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
        Signal::Metrics => "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
        Signal::Traces => "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    })
}

/// The server's own status decides. After its `OK` the data is there, even if tonic could not
/// read a `message`, which is then empty.
fn judge(answer: &Answer, message: &[u8], signal: Signal, secrets: &Secrets) -> Reply {
    let status = Status::from_header_map(&answer.trailers)
        .or_else(|| Status::from_header_map(&answer.headers));
    let Some(status) = status else {
        return judge_proxy(answer, signal, secrets);
    };
    let code = status.code();
    let what = format!("gRPC {code:?}: {}", secrets.quote(status.message()));
    let retry_after = status
        .get_details_retry_info()
        .map(|info| info.retry_delay.unwrap_or_default());
    let unavailable = |reason, overloaded| Reply::Unavailable {
        reason,
        arrival: Arrival::Possible,
        overloaded,
        retry_after,
    };
    match code {
        Code::Ok => {
            let partial = body::partial_success(message).unwrap_or_default();
            Reply::Accepted {
                rejected: partial.rejected,
                message: secrets.quote(&partial.message),
            }
        }
        Code::Unavailable | Code::DeadlineExceeded => unavailable(what, true),
        // Without a time to retry, this is also the answer to a message that is too large.
        Code::ResourceExhausted | Code::OutOfRange
            if retry_after.is_none() && status.message().contains("large") =>
        {
            Reply::TooLarge(what)
        }
        Code::ResourceExhausted => unavailable(what, retry_after.is_none()),
        Code::Cancelled | Code::Aborted | Code::OutOfRange | Code::DataLoss => {
            unavailable(what, false)
        }
        Code::InvalidArgument => Reply::Refused(what),
        Code::Unauthenticated | Code::PermissionDenied => Reply::unauthorized(&what),
        Code::Unimplemented | Code::NotFound => Reply::no_pipeline(&what, signal),
        _ => Reply::blocked(format!("{what}; see the endpoint's log"), Arrival::Possible),
    }
}

/// An answer with no status came from a proxy or from an HTTP port. Neither has judged the data.
fn judge_proxy(answer: &Answer, signal: Signal, secrets: &Secrets) -> Reply {
    match http::judge(answer, signal, secrets) {
        Reply::Accepted { .. } | Reply::Refused(_) => Reply::blocked(
            "the answer is not gRPC; try --protocol http/protobuf".to_owned(),
            Arrival::Possible,
        ),
        reply => reply,
    }
}
