//! A stream becomes the document that the provider sends when it does not stream.

use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use kimi_otel::model::Tokens;
use kimi_otel::tap::Secrets;

use super::*;

struct Stream {
    path: &'static str,
    events: Vec<Value>,
    whole: Value,
}

impl Stream {
    fn traffic(&self, response: impl Into<Vec<u8>>) -> Traffic {
        let request = json!({"model": "m", "messages": [], "input": [], "contents": []});
        traffic(self.path, &request, response)
    }

    fn cut_after(&self, events: usize) -> Capture {
        captured(&Traffic {
            outcome: Outcome::Cancelled,
            ..self.traffic(event_stream(&self.events[..events]))
        })
    }
}

fn openai_chat() -> Stream {
    let chunk = |delta| json!({"id": "r", "object": "chat.completion.chunk", "usage": null, "choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
    let usage = json!({"prompt_tokens": 30, "completion_tokens": 7, "cached_tokens": 20});
    Stream {
        path: CHAT,
        events: vec![
            chunk(json!({"role": "assistant", "content": null, "reasoning_content": "Hm"})),
            chunk(json!({"role": "assistant", "reasoning_content": "m."})),
            chunk(json!({"content": "你好"})),
            chunk(json!({"content": "!", "reasoning_content": null})),
            chunk(
                json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "Read", "arguments": "{"}}]}),
            ),
            chunk(
                json!({"tool_calls": [{"index": 1, "id": "b", "function": {"name": "Bash", "arguments": "["}}]}),
            ),
            chunk(
                json!({"tool_calls": [{"index": 0, "id": "", "function": {"name": "", "arguments": "}"}}]}),
            ),
            chunk(json!({"tool_calls": [{"function": {"arguments": "]"}}]})),
            chunk(
                json!({"tool_calls": [{"index": 0, "id": "c", "function": {"name": "Glob", "arguments": "1"}}]}),
            ),
            json!({"id": "r", "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls", "usage": usage}]}),
        ],
        whole: json!({"id": "r", "object": "chat.completion", "usage": null, "choices": [{
        "index": 0, "finish_reason": "tool_calls", "usage": usage,
        "message": {"role": "assistant", "content": "你好!", "reasoning_content": "Hmm.", "tool_calls": [
            {"id": "a", "function": {"name": "Read", "arguments": "{}"}},
            {"id": "b", "function": {"name": "Bash", "arguments": "[]"}},
            {"id": "c", "function": {"name": "Glob", "arguments": "1"}},
        ]}}]}),
    }
}

fn anthropic() -> Stream {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta =
        |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let stop = |index| json!({"type": "content_block_stop", "index": index});
    let usage = |output| json!({"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": output});
    Stream {
        path: "/v1/messages?beta=true",
        events: vec![
            json!({"type": "message_start", "message": {"id": "r", "content": [], "stop_reason": null, "usage": usage(1)}}),
            start(0, json!({"type": "thinking", "thinking": ""})),
            delta(0, json!({"type": "thinking_delta", "thinking": "Hmm."})),
            delta(0, json!({"type": "signature_delta", "signature": "sig"})),
            stop(0),
            json!({"type": "ping"}),
            start(1, json!({"type": "text", "text": ""})),
            delta(1, json!({"type": "text_delta", "text": "你好"})),
            delta(1, json!({"type": "text_delta", "text": "!"})),
            stop(1),
            start(2, json!({"type": "tool_use", "id": "a", "input": {}})),
            delta(
                2,
                json!({"type": "input_json_delta", "partial_json": "{\"path\":"}),
            ),
            delta(2, json!({"type": "input_json_delta", "partial_json": "1}"})),
            stop(2),
            json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"input_tokens": null, "output_tokens": 7}}),
            json!({"type": "message_stop"}),
        ],
        whole: json!({"id": "r", "stop_reason": "tool_use", "usage": usage(7), "content": [
            {"type": "thinking", "thinking": "Hmm.", "signature": "sig"},
            {"type": "text", "text": "你好!"},
            {"type": "tool_use", "id": "a", "input": {"path": 1}},
        ]}),
    }
}

fn openai_responses() -> Stream {
    let added = |index, item| json!({"type": "response.output_item.added", "output_index": index, "item": item});
    let text = |delta| json!({"type": "response.output_text.delta", "output_index": 1, "content_index": 0, "delta": delta});
    let usage = json!({"input_tokens": 30, "input_tokens_details": {"cached_tokens": 20}, "output_tokens": 7});
    Stream {
        path: "/v1/responses",
        events: vec![
            json!({"type": "response.created", "response": {"id": "r", "status": "in_progress", "error": null, "output": []}}),
            added(0, json!({"type": "reasoning", "summary": []})),
            json!({"type": "response.reasoning_summary_text.delta", "output_index": 0, "summary_index": 0, "delta": "Hmm."}),
            added(1, json!({"type": "message", "content": []})),
            json!({"type": "response.content_part.added", "output_index": 1, "content_index": 0, "part": {"type": "output_text", "text": ""}}),
            text("你好"),
            text("!"),
            added(2, json!({"type": "function_call", "arguments": ""})),
            json!({"type": "response.function_call_arguments.delta", "output_index": 2, "delta": "{}"}),
            json!({"type": "response.completed", "response": {"id": "r", "status": "completed", "output": [], "usage": usage}}),
        ],
        whole: json!({"id": "r", "status": "completed", "error": null, "usage": usage, "output": [
            {"type": "reasoning", "summary": [{"text": "Hmm."}]},
            {"type": "message", "content": [{"type": "output_text", "text": "你好!"}]},
            {"type": "function_call", "arguments": "{}"},
        ]}),
    }
}

fn google() -> Stream {
    let event = |parts| json!({"responseId": "r", "candidates": [{"content": {"role": "model", "parts": parts}}]});
    let usage = json!({"promptTokenCount": 30, "cachedContentTokenCount": 20, "candidatesTokenCount": 5, "thoughtsTokenCount": 2});
    let mut whole =
        event(json!([{"text": "Hmm.", "thought": true}, {"text": "你好!"}, {"functionCall": {}}]));
    whole["usageMetadata"] = usage.clone();
    Stream {
        path: "/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse",
        events: vec![
            event(json!([{"text": "Hmm.", "thought": true}, {"text": "你好"}])),
            event(json!([{"text": "!"}, {"functionCall": {}}])),
            json!({"usageMetadata": usage}),
        ],
        whole,
    }
}

fn streams() -> [Stream; 4] {
    [openai_chat(), anthropic(), openai_responses(), google()]
}

#[test]
fn each_protocol_gives_its_document_id_and_tokens_streamed_or_not() {
    let tokens = Tokens {
        input: 10,
        output: 7,
        cache_read: 20,
        cache_creation: 0,
    };
    for stream in streams() {
        let plain = event_stream(&stream.events);
        let with_comments = plain.replace("data: {", ": hi\r\nevent: x\r\ndata:{\r\ndata: ");
        let with_returns = plain.replace('\n', "\r");
        for response in [plain, with_comments, with_returns, stream.whole.to_string()] {
            let capture = captured(&stream.traffic(&*response));
            assert_eq!(capture.assembled().unwrap(), stream.whole);
            assert_eq!(capture.response, response.as_bytes());
            assert_eq!(capture.attempt.response_id.as_deref(), Some("r"));
            assert_eq!(capture.attempt.tokens, Some(tokens));
            assert!(capture.attempt.is_success());
        }
    }
}

#[test]
fn a_cancelled_stream_keeps_what_arrived() {
    for (stream, events, place, wanted) in [
        (openai_chat(), 3, "/choices/0/message/content", "你好"),
        (anthropic(), 12, "/content/2/partial_json", "{\"path\":"),
        (openai_responses(), 6, "/output/1/content/0/text", "你好"),
        (google(), 1, "/candidates/0/content/parts/1/text", "你好"),
    ] {
        let capture = stream.cut_after(events);
        assert_eq!(capture.attempt.outcome, Outcome::Cancelled);
        assert_eq!(capture.assembled().unwrap().pointer(place).unwrap(), wanted);
    }
}

#[test]
fn hanging_up_after_the_last_event_is_no_cancel() {
    for stream in [anthropic(), openai_responses()] {
        assert!(stream.cut_after(stream.events.len()).attempt.is_success());
    }
}

#[test]
fn an_error_inside_a_stream_is_a_failure() {
    let error = json!({"message": "Overloaded"});
    for (mut stream, event) in [
        (openai_chat(), json!({"error": error})),
        (anthropic(), json!({"type": "error", "error": error})),
        (
            openai_responses(),
            json!({"type": "error", "message": "Overloaded"}),
        ),
        (
            openai_responses(),
            json!({"type": "response.failed", "response": {"error": error}}),
        ),
    ] {
        stream.events[2] = event;
        let outcome = stream.cut_after(3).attempt.outcome;
        assert_eq!(outcome, Outcome::Failed("Overloaded".into()));
    }
}

fn spoil(value: &mut Value, random: &mut fastrand::Rng) {
    let odd = [
        json!(null),
        json!(u64::MAX),
        json!(-1),
        json!(4095),
        json!("x"),
        json!([1]),
        json!({}),
    ];
    match value {
        _ if random.u8(..12) == 0 => *value = random.choice(odd).unwrap(),
        Value::Array(items) => items.iter_mut().for_each(|item| spoil(item, random)),
        Value::Object(fields) => fields.values_mut().for_each(|field| spoil(field, random)),
        _ => {}
    }
}

#[test]
fn a_stream_of_any_shape_is_kept_as_it_came() {
    let mut random = fastrand::Rng::with_seed(17);
    for mut stream in (0..150).flat_map(|_| streams()) {
        random.shuffle(&mut stream.events[1..]);
        (stream.events.iter_mut()).for_each(|event| spoil(event, &mut random));
        let mut response = event_stream(&stream.events).into_bytes();
        response.truncate(random.usize(..2 * response.len()));
        assert_eq!(captured(&stream.traffic(&*response)).response, response);
    }
}

fn packed(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

fn decoded(encoding: &str, bytes: &[u8]) -> Vec<u8> {
    let mut call = openai_chat().traffic(bytes);
    call.response_headers = vec![("content-encoding".into(), encoding.into())];
    captured(&call).response
}

#[test]
fn a_compressed_response_is_decoded_as_far_as_it_came() {
    let text = prose(&mut fastrand::Rng::with_seed(1), 300_000).into_bytes();
    let (text, level) = (&text[..], Compression::fast());
    let zlib = packed(ZlibEncoder::new(text, level));
    let zstd = ruzstd::encoding::compress_to_vec(text, ruzstd::encoding::CompressionLevel::Fastest);
    for (encoding, bytes) in [
        ("GZIP", packed(GzEncoder::new(text, level))),
        ("deflate, gzip", packed(GzEncoder::new(&zlib[..], level))),
        ("deflate", packed(DeflateEncoder::new(text, level))),
        ("deflate", zlib),
        ("zstd", zstd),
    ] {
        assert!(decoded(encoding, &bytes) == text, "{encoding}");
        let part = decoded(encoding, &bytes[..bytes.len() * 2 / 3]);
        assert!(
            part.len() > 100_000 && text.starts_with(&part),
            "{encoding}"
        );
    }
    assert_eq!(decoded("br", b"\x0b\x02\x80hello\x03"), b"hello");
    assert_eq!(decoded("br", b"\x0b\x02\x80hel"), b"hel");
    assert_eq!(decoded("gzip", text), b"");
    assert_eq!(decoded("unheard-of", text), b"");
}

#[test]
fn a_request_names_its_session_in_each_protocol() {
    let review = json!({"model": "m", "input": [], "prompt_cache_key": "s:kc_auto_review"});
    let attempt = captured(&traffic("/responses", &review, "")).attempt;
    assert_eq!(
        (attempt.session.as_deref(), attempt.is_review),
        (Some("s"), true)
    );
    let step = json!({"model": "m", "messages": [], "metadata": {"user_id": "s"}});
    let attempt = captured(&traffic("/v1/messages", &step, "")).attempt;
    assert_eq!(
        (attempt.session.as_deref(), attempt.is_review),
        (Some("s"), false)
    );
    let attempt = google().cut_after(0).attempt;
    assert_eq!(
        (attempt.session, attempt.model.as_deref()),
        (None, Some("gemini-2.5-pro"))
    );
}

#[test]
fn only_a_call_to_a_model_is_a_capture() {
    let call = json!({"model": "m", "messages": []});
    for (path, request) in [
        ("/api/oauth/token", &call),
        ("/v1/messages/count_tokens", &call),
        ("/search?next=/chat/completions", &call),
        (
            "/v1/messages",
            &json!({"jsonrpc": "2.0", "method": "tools/call"}),
        ),
        ("/coding/v1/tools", &json!({"method": "search"})),
        (CHAT, &json!("text")),
    ] {
        let other = traffic(path, request, "{}");
        assert_eq!(Capture::of(&other, &mut Secrets::default()), None, "{path}");
    }
}

#[test]
fn indices_do_not_make_a_document_much_larger_than_its_stream() {
    let chat = |at| json!({"choices": [{"index": at, "delta": {"tool_calls": [{"index": 4000}]}}]});
    let responses = |at| json!({"type": "response.output_text.delta", "output_index": at, "content_index": 4000});
    let streams: [(_, Vec<_>); 2] = [
        (CHAT, (0..200).map(chat).collect()),
        ("/v1/responses", (0..200).map(responses).collect()),
    ];
    for (path, events) in streams {
        let stream = Stream {
            path,
            events,
            whole: Value::Null,
        };
        let size = stream.cut_after(200).assembled().unwrap().to_string().len();
        assert!(size < 2 * event_stream(&stream.events).len(), "{size}");
    }
}

#[test]
fn an_event_with_half_a_surrogate_pair_keeps_the_rest() {
    let event = r#"data: {"choices": [{"delta": {"content": "a\ud83d"}}], "usage": {"completion_tokens": 7}}"#;
    let capture = captured(&openai_chat().traffic(event));
    assert_eq!(
        capture.assembled().unwrap()["choices"][0]["message"]["content"],
        "a\u{fffd}"
    );
    assert_eq!(capture.attempt.tokens.unwrap().output, 7);
}

#[test]
fn a_write_to_the_cache_is_not_counted_as_plain_input() {
    let details = json!({"cached_tokens": 20, "cache_write_tokens": 6});
    let usage = json!({"usage": {"prompt_tokens": 30, "prompt_tokens_details": details, "input_tokens": 30, "input_tokens_details": details}});
    for path in [CHAT, "/v1/responses"] {
        let stream = Stream {
            path,
            ..openai_chat()
        };
        let tokens = captured(&stream.traffic(usage.to_string()))
            .attempt
            .tokens
            .unwrap();
        assert_eq!(
            (tokens.input, tokens.cache_read, tokens.cache_creation),
            (4, 20, 6)
        );
    }
}

#[test]
fn an_attempt_that_was_never_sent_is_kept_only_if_it_is_evidently_a_models() {
    for (path, header, is_kept) in [
        (CHAT, "accept", true),
        ("/mcp/v1/messages", "accept", false),
        ("/v1/messages", "anthropic-version", true),
        ("/survey/responses", "accept", false),
        ("/v1/responses", "x-stainless-lang", true),
        ("/v1/tools", "accept", false),
    ] {
        let refused = Traffic {
            url: format!("https://example.com{path}"),
            request_headers: vec![(header.into(), "1".into())],
            outcome: Outcome::Failed("ECONNREFUSED".into()),
            ..Traffic::default()
        };
        assert_eq!(
            Capture::of(&refused, &mut Secrets::default()).is_some(),
            is_kept,
            "{path}"
        );
    }
}
