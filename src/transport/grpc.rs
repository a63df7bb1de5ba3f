//! A unary gRPC call over HTTP/2, and the judgement of its status.

use tonic::{Code, Status};
use tonic_types::StatusExt;
use url::Url;

use super::{Answer, Compression, Reply, http};
use crate::journal::Fate;
use crate::signal::Signal;

/// A flag for compression, and a length.
const FRAME_HEADER: usize = 5;

pub fn method(endpoint: &Url, signal: Signal) -> Url {
    let service = match signal {
        Signal::Logs => "logs.v1.LogsService",
        Signal::Metrics => "metrics.v1.MetricsService",
        Signal::Traces => "trace.v1.TraceService",
    };
    let mut url = endpoint.clone();
    url.set_path(&format!("/opentelemetry.proto.collector.{service}/Export"));
    url
}

pub fn frame(message: &[u8], compression: Compression) -> Vec<u8> {
    [
        &[u8::from(compression == Compression::Gzip)],
        &(message.len() as u32).to_be_bytes()[..],
        message,
    ]
    .concat()
}

pub fn judge(answer: &Answer, signal: Signal, quote: &dyn Fn(&str) -> String) -> Reply {
    let Some(status) = Status::from_header_map(&answer.headers) else {
        // A proxy answered in the server's place.
        return match http::judge(answer, signal, quote) {
            Reply::Accepted { .. } | Reply::Refused(_) => Reply::blocked(
                "the answer is not gRPC; try --protocol http/protobuf".to_owned(),
                Fate::MayHaveArrived,
            ),
            reply => reply,
        };
    };
    let what = format!("gRPC {:?}: {}", status.code(), quote(status.message()));
    let retry_after = status
        .get_details_retry_info()
        .map(|info| info.retry_delay.unwrap_or_default());
    let unavailable = |reason, overloaded| Reply::Unavailable {
        reason,
        fate: Fate::MayHaveArrived,
        overloaded,
        retry_after,
    };
    match status.code() {
        Code::Ok => http::accepted(&message(&answer.body), quote).unwrap_or(Reply::Accepted {
            rejected: 0,
            message: String::new(),
        }),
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
        _ => Reply::blocked(
            format!("{what}; see the endpoint's log"),
            Fate::MayHaveArrived,
        ),
    }
}

/// A server may answer a compressed request with a compressed reply.
fn message(body: &[u8]) -> Vec<u8> {
    use std::io::Read;
    let payload = body.get(FRAME_HEADER..).unwrap_or_default();
    if body.first() != Some(&1) {
        return payload.to_vec();
    }
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(payload)
        .take(1 << 20)
        .read_to_end(&mut plain)
        .map_or_else(|_| Vec::new(), |_| plain)
}
