//! No credential of a request is in its capture.

use kimi_otel::tap::Secrets;

use super::*;

const KEY: &str = "sk-4f/8e+1c9a77d2b0==";

fn with_header(name: &str, value: &str, call: Traffic) -> Traffic {
    Traffic {
        request_headers: vec![(name.into(), value.into())],
        ..call
    }
}

fn all_text(capture: &Capture) -> String {
    let bodies = [&capture.request[..], &capture.response].concat();
    format!("{:?}{}", capture.attempt, String::from_utf8_lossy(&bodies))
}

#[test]
fn a_key_is_hidden_wherever_it_was_sent_and_however_it_is_quoted() {
    let encoded = "sk-4f%2F8e%2B1c9a77d2b0%3D%3D";
    let at = |url: String| Traffic {
        url,
        ..chat("s", "")
    };
    let calls = [
        with_header("authorization", &format!("Bearer {KEY}"), chat("s", "")),
        with_header("x-api-key", KEY, chat("s", "")),
        with_header("x-gateway", KEY, chat("s", "")),
        with_header("cookie", &format!("a=b; id={KEY}; c=d"), chat("s", "")),
        at(format!("https://example.com{CHAT}?v=1&code={encoded}")),
        at(format!("https://example.com{CHAT}?{encoded}")),
        at(format!("https://me:{encoded}@example.com{CHAT}")),
        at(format!("https://example.com/{encoded}{CHAT}")),
    ];
    let quote = format!("Bad key {KEY}, {encoded} or {}.", KEY.replace('/', r"\/"));
    let error = format!(r#"{{"error": {{"message": "{quote}"}}}}"#);
    for (status, response, outcome) in [
        (Some(401), error.clone(), Outcome::Complete),
        (Some(200), format!("data: {error}\n\n"), Outcome::Complete),
        (None, String::new(), Outcome::Failed(quote)),
    ] {
        for call in &calls {
            let text = all_text(&captured(&Traffic {
                status,
                response: response.clone().into(),
                outcome: outcome.clone(),
                ..call.clone()
            }));
            assert!(
                text.contains("Bad key (hidden), (hidden) or (hidden)."),
                "{text}"
            );
            assert!(!text.contains("1c9a77d2b0"), "{text}");
        }
    }
}

#[test]
fn a_key_that_a_tool_has_read_is_hidden_also_in_another_providers_request() {
    let mut secrets = Secrets::default();
    let first = with_header("x-api-key", KEY, chat("s", "hello"));
    assert!(
        !Capture::of(&first, &mut secrets)
            .unwrap()
            .attempt
            .is_redacted
    );
    let capture = Capture::of(&chat("s", &format!("api_key = {KEY}")), &mut secrets).unwrap();
    assert_eq!(capture.request, chat("s", "api_key = (hidden)").request);
    assert!(capture.attempt.is_redacted);
}

#[test]
fn ordinary_values_and_placeholder_keys_leave_a_prompt_as_it_is() {
    for (name, value) in [
        ("authorization", "Bearer ollama"),
        ("x-title", "the-name-of-my-project"),
        ("content-type", "application/json"),
    ] {
        let call = with_header(name, value, chat("s", value));
        assert_eq!(captured(&call).request, call.request);
    }
}
