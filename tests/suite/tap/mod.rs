//! Capturing requests and responses. What needs Node is in `tests/interop/test_tap*.py`.

mod assembly;
#[cfg(unix)]
mod command;
mod credentials;
#[cfg(unix)]
mod recording;
mod storage;
mod upkeep;

use kimi_otel::tap::{Attempt, Capture, Outcome, Traffic};
use serde_json::{Value, json};

use crate::support::*;

const CHAT: &str = "/v1/chat/completions";

/// A call in `session` that asks `prompt`.
fn chat(session: &str, prompt: &str) -> Traffic {
    let messages = json!([{"role": "user", "content": prompt}]);
    let request = json!({"model": "kimi-k2.5", "messages": messages, "prompt_cache_key": session});
    let reply = json!({"id": "reply", "choices": [{"index": 0, "delta": {"content": "Done."}}]});
    traffic(CHAT, &request, event_stream(&[reply]))
}

/// It names no session.
fn title() -> Traffic {
    let request = json!({"method": "chat_title", "params": {"chat_content": CANARY}});
    traffic("/coding/v1/tools", &request, r#"{"title": "A title"}"#)
}

fn attempts(user: &User, session: &str) -> Vec<Attempt> {
    let listed = user.captures().list(Some(session)).unwrap();
    listed.into_iter().map(|(_, attempt)| attempt).collect()
}

/// Text that compresses no better than source code does.
fn prose(random: &mut fastrand::Rng, bytes: usize) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        let mut word = fastrand::Rng::with_seed(random.u64(..5000));
        text.extend((0..word.usize(2..9)).map(|_| word.lowercase()));
        text.push(' ');
    }
    text
}
