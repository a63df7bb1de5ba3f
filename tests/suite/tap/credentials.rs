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

#[test]
fn a_key_that_a_model_repeats_in_pieces_is_in_no_form_of_its_reply() {
    type Event = fn(&str) -> Value;
    fn delta(delta: Value) -> Value {
        json!({"choices": [{"delta": delta}]})
    }
    let streams: [(&str, Event); 7] = [
        (
            CHAT,
            |text| json!({"choices": [{"delta": {"content": text}, "logprobs": {"content": [{"token": text}, {"token": "?"}]}}]}),
        ),
        (CHAT, |text| {
            delta(json!({"reasoning_details": [{"text": text}]}))
        }),
        (CHAT, |text| {
            delta(
                json!({"tool_calls": [{"index": 0, "function": {"arguments": text}}, {"index": 1, "function": {"arguments": "?"}}]}),
            )
        }),
        (
            "/v1/messages",
            |text| json!({"type": "content_block_delta", "index": 0, "delta": {"text": text}}),
        ),
        (
            "/v1/responses",
            |text| json!({"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": text}),
        ),
        (
            "/v1/responses",
            |text| json!({"type": "unknown", "delta": text}),
        ),
        (
            "/m:streamGenerateContent",
            |text| json!({"candidates": [{"content": {"parts": [{"text": text}]}}]}),
        ),
    ];
    let request = json!({"model": "m", "messages": [], "input": [], "contents": []});
    let (start, end) = KEY.split_at(10);
    for (path, event) in streams {
        let call = |pieces: &[&str]| {
            let events = Vec::from_iter(pieces.iter().map(|piece| event(piece)));
            with_header(
                "x-api-key",
                KEY,
                traffic(path, &request, event_stream(&events)),
            )
        };
        let capture = captured(&call(&["It is ", start, end, "."]));
        let text = all_text(&capture);
        assert!(
            capture.attempt.is_redacted && !text.contains(start) && !text.contains(end),
            "{text}"
        );
        let harmless = call(&["It is ", start, "."]);
        assert_eq!(captured(&harmless).response, harmless.response);
    }

    let pieces =
        ["It is ", start, &end[..end.len() - 1]].map(|text| delta(json!({"content": text})));
    let cut = captured(&Traffic {
        outcome: Outcome::Cancelled,
        ..with_header(
            "x-api-key",
            KEY,
            traffic(CHAT, &request, event_stream(&pieces)),
        )
    });
    assert_eq!(
        cut.assembled().unwrap()["choices"][0]["message"]["content"],
        "It is (hidden)"
    );
    assert!(!all_text(&cut).contains(start));
}
