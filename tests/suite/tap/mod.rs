//! Capturing requests and responses. What needs Node is in `tests/interop/test_tap*.py`.

mod storage;

use kimi_otel::tap::Traffic;
use serde_json::json;

use crate::support::*;

const CHAT: &str = "/v1/chat/completions";

/// A call in `session` that asks `prompt`.
fn chat(session: &str, prompt: &str) -> Traffic {
    let messages = json!([{"role": "user", "content": prompt}]);
    let request = json!({"model": "kimi-k2.5", "messages": messages, "prompt_cache_key": session});
    let reply = json!({"id": "reply", "choices": [{"index": 0, "delta": {"content": "Done."}}]});
    traffic(CHAT, &request, event_stream(&[reply]))
}
