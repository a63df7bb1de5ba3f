//! From what passed on the network to what may be kept.

use serde_json::Value;
use url::Url;

use super::assemble::{Assembled, assemble};
use super::pieces::without_split_secrets;
use super::protocol::Asked;
use super::secrets::{Secrets, without_credentials};
use super::{Attempt, Outcome, Protocol, encoding};
use crate::model::{Fingerprint, Millis, Name};

/// Names in lower case, and values.
pub type Headers = Vec<(String, String)>;

/// One POST as it passed, so far. It has credentials in it, and is never stored.
#[derive(Clone, Default)]
pub struct Traffic {
    pub started: Millis,
    pub first_byte: Option<Millis>,
    pub last_seen: Millis,
    pub url: String,
    pub request_headers: Headers,
    pub request: Vec<u8>,
    pub status: Option<u16>,
    pub response_headers: Headers,
    /// Still compressed, if it came so.
    pub response: Vec<u8>,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capture {
    pub attempt: Attempt,
    pub request: Vec<u8>,
    /// As it came, but decompressed: a stream's events, or one document. A stream that has a
    /// secret in pieces is kept as its assembled document.
    pub response: Vec<u8>,
}

impl Capture {
    /// `None` unless `traffic` is a call to a model. `secrets` learns its credentials.
    pub fn of(traffic: &Traffic, secrets: &mut Secrets) -> Option<Self> {
        let url = Url::parse(&traffic.url).ok()?;
        let protocol = Protocol::of_path(url.path())?;
        let asked = if traffic.never_left() {
            (protocol.is_evident_from(&traffic.request_headers)).then(Asked::default)?
        } else {
            protocol.read_request(url.path(), &traffic.request)?
        };
        let encoding = traffic.response_header(&["content-encoding"]);
        let mut response = encoding::decode(encoding.unwrap_or_default(), &traffic.response);
        let assembled = assemble(protocol, &response);
        let mut outcome = traffic.outcome_with(&assembled);

        secrets.learn(&url, &traffic.request_headers);
        let suspects = Secrets::suspects(&url, &traffic.request_headers);
        let mut request = traffic.request.clone();
        let mut is_redacted = secrets.hide(&mut request) | secrets.hide(&mut response);
        if assembled.error().is_some() || !matches!(traffic.status, Some(200..300)) {
            is_redacted |= suspects.hide(&mut response);
        }
        let is_cut = outcome != Outcome::Complete;
        if let Some(document) = without_split_secrets(protocol, &response, is_cut, secrets) {
            (response, is_redacted) = (document, true);
        }
        if let Outcome::Failed(reason) = &mut outcome {
            *reason = Name::new(&suspects.hidden(&secrets.hidden(reason))).to_string();
        }

        let body = assembled.body.unwrap_or_default();
        let request_id = traffic.response_header(&["x-trace-id", "x-request-id", "request-id"]);
        let name = |text: &str| Name::new(&secrets.hidden(text));
        let attempt = Attempt {
            started: traffic.started,
            duration_ms: traffic.last_seen.since(traffic.started),
            first_byte_ms: traffic.first_byte.map(|time| time.since(traffic.started)),
            protocol,
            url: secrets.hidden(&without_credentials(&url)),
            status: traffic.status,
            outcome,
            names_session: asked.session.is_some(),
            session: asked.session,
            is_review: asked.is_review,
            model: asked.model,
            response_id: protocol.response_id(&body).as_deref().map(name),
            request_id: request_id.map(name),
            tokens: protocol.tokens(&body),
            encoding: encoding.map(name),
            request_bytes: request.len() as u64,
            request_hash: Fingerprint::of(&request),
            response_bytes: response.len() as u64,
            is_redacted,
        };
        Some(Self {
            attempt,
            request,
            response,
        })
    }

    /// The response as the provider would have sent it without streaming, as far as it came.
    /// `None` if it holds no JSON.
    pub fn assembled(&self) -> Option<Value> {
        assemble(self.attempt.protocol, &self.response).body
    }
}

impl Traffic {
    fn never_left(&self) -> bool {
        self.request.is_empty() && self.status.is_none() && self.outcome != Outcome::Unfinished
    }

    fn response_header(&self, names: &[&str]) -> Option<&str> {
        let value_of = |wanted: &&str| {
            let header = self
                .response_headers
                .iter()
                .find(|(name, _)| name == wanted);
            header.map(|(_, value)| value.as_str())
        };
        names.iter().find_map(value_of)
    }

    fn outcome_with(&self, assembled: &Assembled) -> Outcome {
        match assembled.error() {
            Some(error) if matches!(self.status, Some(200..300)) => Outcome::Failed(error),
            // A client may hang up as soon as it has the last event.
            _ if assembled.has_last_event => Outcome::Complete,
            _ => self.outcome.clone(),
        }
    }
}
