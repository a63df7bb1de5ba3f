//! Calls as the tap sees them.

use std::time::Duration;

use kimi_otel::model::Millis;
use kimi_otel::tap::{AttemptId, Capture, Captures, Outcome, Secrets, Traffic};
use serde_json::Value;

use super::User;

/// A POST to `path` that began just now and was answered in full.
pub fn traffic(path: &str, request: &Value, response: impl Into<Vec<u8>>) -> Traffic {
    let started = Millis::now();
    Traffic {
        started,
        first_byte: Some(started + Duration::from_millis(10)),
        last_seen: started + Duration::from_millis(30),
        url: format!("https://api.example.com{path}"),
        request: request.to_string().into(),
        status: Some(200),
        response: response.into(),
        outcome: Outcome::Complete,
        ..Traffic::default()
    }
}

/// Server-sent events.
pub fn event_stream(events: &[Value]) -> String {
    let events = events.iter().map(|event| format!("data: {event}\n\n"));
    events.collect()
}

#[track_caller]
pub fn captured(traffic: &Traffic) -> Capture {
    Capture::of(traffic, &mut Secrets::default()).expect("a call to a model")
}

impl User {
    pub fn captures(&self) -> Captures {
        Captures::in_state(&self.path(".local/state/kimi-otel"))
    }

    /// Stores it as `tap` would.
    #[track_caller]
    pub fn capture(&self, traffic: &Traffic) -> AttemptId {
        self.captures().add(&captured(traffic), 1).unwrap()
    }
}
