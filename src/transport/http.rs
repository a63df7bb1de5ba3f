//! Judges an OTLP/HTTP reply.

use std::time::{Duration, SystemTime};

use http::header::{CONTENT_TYPE, RETRY_AFTER};
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceResponse;
use prost::Message;
use serde_json::Value;

use super::{Answer, Reply};
use crate::journal::Fate;
use crate::signal::Signal;

/// `quote` makes the server's words fit to show.
pub fn judge(answer: &Answer, signal: Signal, quote: &dyn Fn(&str) -> String) -> Reply {
    let header = |name| {
        answer
            .headers
            .get(name)
            .and_then(|value| value.to_str().ok())
    };
    let is_page = header(CONTENT_TYPE).is_some_and(|kind| kind.contains("html"));
    if answer.status.is_success() {
        if header(CONTENT_TYPE).is_some_and(|kind| kind.contains("grpc")) {
            return Reply::blocked(
                "this is a gRPC port; use --protocol grpc".to_owned(),
                Fate::NeverArrived,
            );
        }
        return accepted(&answer.body, quote).filter(|_| !is_page).unwrap_or_else(|| {
            let reason = "the answer is not OTLP, perhaps a sign-in page; check the endpoint and the network";
            Reply::blocked(reason.to_owned(), Fate::MayHaveArrived)
        });
    }
    let words = if is_page {
        String::new()
    } else {
        quote(&explanation(&answer.body))
    };
    let what = if words.is_empty() {
        format!("HTTP {}", answer.status)
    } else {
        format!("HTTP {}: {words}", answer.status)
    };
    let blocked = |cure: &str| Reply::blocked(format!("{what}; {cure}"), Fate::NeverArrived);
    match answer.status.as_u16() {
        code @ (408 | 429 | 502..=504) => {
            let retry_after = header(RETRY_AFTER).and_then(delay);
            Reply::Unavailable {
                reason: what,
                fate: Fate::MayHaveArrived,
                overloaded: code > 502,
                retry_after,
            }
        }
        // Go servers and nginx answer plain HTTP on a TLS port like this. The data is not at fault.
        400 if memchr::memmem::find(&answer.body, b"HTTP request").is_some()
            && memchr::memmem::find(&answer.body, b"HTTPS").is_some() =>
        {
            blocked("write the endpoint with https://")
        }
        400 | 422 => Reply::Refused(what),
        413 => Reply::TooLarge(what),
        401 | 403 => Reply::unauthorized(&what),
        404 | 405 | 501 => Reply::no_pipeline(&what, signal),
        415 | 505 => blocked("try another --protocol"),
        300..400 => blocked("redirects are not followed, so give the final URL"),
        _ => Reply::blocked(
            format!("{what}; see the endpoint's log"),
            Fate::MayHaveArrived,
        ),
    }
}

/// `None` if `body` is no export response. The three signals' responses have one shape.
pub fn accepted(body: &[u8], quote: &dyn Fn(&str) -> String) -> Option<Reply> {
    let (rejected, message) = match serde_json::from_slice(body) {
        Ok(Value::Object(response)) => {
            let partial = response
                .get("partialSuccess")
                .or(response.get("partial_success"))
                .and_then(Value::as_object);
            let field = |prefix| {
                partial
                    .and_then(|partial| partial.iter().find(|(key, _)| key.starts_with(prefix)))
                    .map(|(_, v)| v)
            };
            let rejected = field("rejected")
                .and_then(|count| count.as_u64().or_else(|| count.as_str()?.parse().ok()));
            (
                rejected.unwrap_or(0),
                field("error")
                    .and_then(Value::as_str)
                    .unwrap_or_default()
                    .to_owned(),
            )
        }
        _ if body.trim_ascii().is_empty() => Default::default(),
        _ => {
            let partial = ExportLogsServiceResponse::decode(body)
                .ok()?
                .partial_success
                .unwrap_or_default();
            (
                partial.rejected_log_records.try_into().unwrap_or(0),
                partial.error_message,
            )
        }
    };
    Some(Reply::Accepted {
        rejected,
        message: quote(&message),
    })
}

fn explanation(body: &[u8]) -> String {
    let from_json = || {
        Some(
            serde_json::from_slice::<Value>(body)
                .ok()?
                .get("message")?
                .as_str()?
                .to_owned(),
        )
    };
    let from_protobuf = || {
        Some(tonic_types::Status::decode(body).ok()?.message).filter(|message| !message.is_empty())
    };
    from_json()
        .or_else(from_protobuf)
        .unwrap_or_else(|| String::from_utf8_lossy(body).into_owned())
}

fn delay(retry_after: &str) -> Option<Duration> {
    let until_date = || {
        httpdate::parse_http_date(retry_after)
            .ok()?
            .duration_since(SystemTime::now())
            .ok()
    };
    retry_after
        .trim()
        .parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(status: u16, headers: &[(&'static str, &str)], body: &[u8]) -> Reply {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        judge(
            &Answer {
                status: status.try_into().unwrap(),
                headers,
                body: body.to_vec(),
            },
            Signal::Logs,
            &str::to_owned,
        )
    }

    #[test]
    fn success_is_an_empty_body_or_an_export_response() {
        for (status, body) in [(204, &b""[..]), (200, b"{}"), (200, b"\x0a\x00")] {
            assert_eq!(
                reply(status, &[], body),
                Reply::Accepted {
                    rejected: 0,
                    message: String::new()
                }
            );
        }
        for (status, kind, body) in [
            (200, "text/html", &b""[..]),
            (200, "", b"<html>"),
            (200, "", b"OK"),
            (302, "", b""),
        ] {
            assert!(
                matches!(
                    reply(status, &[("content-type", kind)], body),
                    Reply::Blocked { .. }
                ),
                "{body:?}"
            );
        }
    }

    #[test]
    fn a_partial_rejection_is_seen_in_either_encoding() {
        let json = br#"{"partialSuccess":{"rejectedLogRecords":"3","errorMessage":"old"}}"#;
        for body in [&json[..], b"\x0a\x07\x08\x03\x12\x03old"] {
            assert_eq!(
                reply(200, &[], body),
                Reply::Accepted {
                    rejected: 3,
                    message: "old".to_owned()
                }
            );
        }
    }

    #[test]
    fn only_a_fault_of_the_data_refuses_it() {
        assert!(
            matches!(reply(400, &[], b"too old"), Reply::Refused(reason) if reason.contains("too old"))
        );
        assert!(matches!(
            reply(400, &[], b"Client sent an HTTP request to an HTTPS server."),
            Reply::Blocked { .. }
        ));
        for status in [401, 403, 404, 415, 500] {
            assert!(
                matches!(reply(status, &[], b""), Reply::Blocked { .. }),
                "{status}"
            );
        }
        let throttled = reply(429, &[("retry-after", "7")], b"");
        assert!(
            matches!(throttled, Reply::Unavailable { retry_after: Some(wait), .. } if wait.as_secs() == 7)
        );
    }
}
