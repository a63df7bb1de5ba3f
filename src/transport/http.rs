//! An OTLP/HTTP request, and the judgement of its answer.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};

use super::answer::Answer;
use super::redact::Secrets;
use super::{Arrival, Compression, Endpoint, Protocol, Reply, body, network};
use crate::model::Signal;

pub async fn export(
    http: &reqwest::Client,
    endpoint: &Endpoint,
    headers: &HeaderMap,
    body: Bytes,
) -> Reply {
    let content_type = if endpoint.protocol == Protocol::HttpJson {
        "application/json"
    } else {
        "application/x-protobuf"
    };
    let mut all_headers = headers.clone();
    all_headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    if endpoint.compression == Compression::Gzip {
        all_headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
    let url = &endpoint.url;
    match Answer::to(http.post(url.clone()).headers(all_headers).body(body)).await {
        Ok(answer)
            if answer.status.is_success() && answer.header(CONTENT_TYPE).contains("grpc") =>
        {
            let reason = "this is a gRPC port; use --protocol grpc";
            Reply::blocked(reason.to_owned(), Arrival::Never)
        }
        Ok(answer) => judge(&answer, endpoint.signal, &Secrets { url, headers }),
        Err(error) => network::judge(&error, endpoint.protocol),
    }
}

pub fn judge(answer: &Answer, signal: Signal, secrets: &Secrets) -> Reply {
    let is_page = body::is_page(&answer.body, answer.header(CONTENT_TYPE));
    if answer.status.is_success() {
        let partial = body::partial_success(&answer.body);
        if partial.is_none() && is_page {
            let reason = "the answer is not OTLP, perhaps a sign-in page; check the endpoint and the network";
            return Reply::blocked(reason.to_owned(), Arrival::Possible);
        }
        let partial = partial.unwrap_or_default();
        return Reply::Accepted {
            rejected: partial.rejected,
            message: secrets.quote(&partial.message),
        };
    }
    let words = if is_page {
        String::new()
    } else {
        secrets.quote(&body::explanation(&answer.body))
    };
    let what = if words.is_empty() {
        format!("HTTP {}", answer.status)
    } else {
        format!("HTTP {}: {words}", answer.status)
    };
    let blocked = |cure: &str| Reply::blocked(format!("{what}; {cure}"), Arrival::Never);
    match answer.status.as_u16() {
        code @ (408 | 429 | 502..=504) => {
            let retry_after = delay(answer.header(RETRY_AFTER));
            Reply::Unavailable {
                reason: what,
                arrival: Arrival::Possible,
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
        _ => Reply::blocked(format!("{what}; see the endpoint's log"), Arrival::Possible),
    }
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
                ..Answer::default()
            },
            Signal::Logs,
            &Secrets {
                url: &"http://localhost".parse().unwrap(),
                headers: &HeaderMap::new(),
            },
        )
    }

    #[test]
    fn any_success_counts_unless_its_body_is_a_page() {
        let accepted = Reply::Accepted {
            rejected: 0,
            message: String::new(),
        };
        for kind in ["", "text/plain", "application/json", "text/html"] {
            let reply =
                |status, body: &str| reply(status, &[("content-type", kind)], body.as_bytes());
            assert_eq!(reply(204, ""), accepted);
            for body in [
                "",
                "{}",
                "\n\0",
                "OK",
                "\"OK\"",
                "null",
                "[\"<b>\"]",
                "1 < 2 > 0",
            ] {
                assert_eq!(reply(200, body), accepted, "{kind} {body}");
            }
            for body in [
                "<html>",
                "\u{feff}\n<!DOCTYPE html>",
                "<!-- portal --><META http-equiv=refresh>",
                "<?xml version=\"1.0\"?>\n<html\nlang=\"en\">",
            ] {
                assert!(
                    matches!(reply(200, body), Reply::Blocked { .. }),
                    "{kind} {body}"
                );
            }
        }
        let marked = |kind, body| reply(200, &[("content-type", kind)], body);
        assert_eq!(marked("text/xml", b"<result>ok</result>"), accepted);
        assert!(matches!(
            marked("text/html", b"Please <b>sign in</b>"),
            Reply::Blocked { .. }
        ));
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
        for status in [302, 401, 403, 404, 415, 500] {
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
