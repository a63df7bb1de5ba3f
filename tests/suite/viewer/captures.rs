//! What the pages and `show` make of a capture.

use kimi_otel::tap::{Outcome, Traffic};

use super::tapped::*;
use super::*;

const IMAGE: &str = "data:image/png;base64,AAAA";

/// One conversation, and one reply to it, in each protocol.
fn in_each_protocol() -> [(&'static str, Value, Value); 4] {
    let (schema, arguments) = (json!({"type": "object"}), json!({"command": "ls"}));
    let (text, written) = (
        |kind: &str, text: &str| json!({"type": kind, "text": text}),
        arguments.to_string(),
    );
    let chat = json!({"role": "assistant", "reasoning_content": "Hm.", "content": "Looking.",
        "tool_calls": [{"id": "t", "function": {"name": "Bash", "arguments": written}}]});
    let responses = [
        json!({"type": "reasoning", "summary": [text("summary_text", "Hm.")]}),
        json!({"type": "message", "role": "assistant", "content": [text("output_text", "Looking.")]}),
        json!({"type": "function_call", "call_id": "t", "name": "Bash", "arguments": written}),
    ];
    let anthropic = json!([{"type": "thinking", "thinking": "Hm."}, text("text", "Looking."),
        {"type": "tool_use", "id": "t", "name": "Bash", "input": arguments}]);
    let google = json!({"role": "model", "parts": [{"text": "Hm.", "thought": true}, {"text": "Looking."},
        {"functionCall": {"id": "t", "name": "Bash", "args": arguments}}]});
    let tool = json!({"name": "Bash", "description": "Runs.", "parameters": schema});
    [
        (
            CHAT,
            json!({"temperature": 0.25, "tools": [{"type": "function", "function": tool}], "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": [text("text", "List"), {"type": "image_url", "image_url": {"url": IMAGE}}]},
                chat, {"role": "tool", "tool_call_id": "t", "content": "a.txt"}, {"role": "user", "content": "Go on"}, {"role": "user", "content": "Now"}]}),
            json!({"id": "a", "choices": [{"message": chat}]}),
        ),
        (
            "/v1/responses",
            json!({"temperature": 0.25, "tools": [tool], "instructions": "Be brief.", "input": [
                {"role": "user", "content": [text("input_text", "List"), {"type": "input_image", "image_url": IMAGE}]},
                responses[0], responses[1], responses[2],
                {"type": "function_call_output", "call_id": "t", "output": [text("input_text", "a.txt")]},
                {"role": "user", "content": "Go on"}, {"role": "user", "content": "Now"}]}),
            json!({"id": "a", "output": responses}),
        ),
        (
            "/v1/messages",
            json!({"temperature": 0.25, "tools": [{"name": "Bash", "description": "Runs.", "input_schema": schema}],
                "system": [text("text", "Be brief.")], "messages": [
                {"role": "user", "content": [text("text", "List"), {"type": "image", "source": {"data": "AAAA", "media_type": "image/png"}}]},
                {"role": "assistant", "content": anthropic},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "a.txt"}, text("text", "Go on"), text("text", "Now")]}]}),
            json!({"id": "a", "content": anthropic}),
        ),
        (
            "/v1beta/models/kimi-k2.5:generateContent",
            json!({"generationConfig": {"temperature": 0.25}, "tools": [{"functionDeclarations": [tool]}],
                "systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": [
                {"role": "user", "parts": [{"text": "List"}, {"inlineData": {"data": "AAAA", "mimeType": "image/png"}}]},
                google,
                {"role": "user", "parts": [{"functionResponse": {"id": "t", "name": "Bash", "response": {"output": "a.txt"}}}, {"text": "Go on"}, {"text": "Now"}]}]}),
            json!({"responseId": "a", "candidates": [{"content": google}]}),
        ),
    ]
}

#[test]
fn each_protocol_gives_the_same_parts() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let reply = json!({"role": "assistant", "provenance": "captured", "content": [
        {"type": "thinking", "text": "Hm."}, text("Looking."),
        {"type": "tool_call", "id": "t", "name": "Bash", "arguments": {"command": "ls"}}]});
    let captured = |value: Value| json!({"provenance": "captured", "value": value});
    for (path, mut request, response) in in_each_protocol() {
        let user = User::new();
        let main = Tapped::new(&user, "s");
        request["model"] = json!("kimi-k2.5");
        main.step(marks("a", 7), || {
            _ = main.send(traffic(path, &request, response.to_string()))
        });
        let mut call = main.shown(&[]).remove(0);
        let image = call["request"]["messages"]["value"][0]["content"][1].take();
        let reference = image["reference"].as_str().unwrap();
        assert!(
            reference.contains("image/png") && reference.ends_with("(4 characters)"),
            "{image}"
        );
        let tools =
            json!([{"name": "Bash", "description": "Runs.", "parameters": {"type": "object"}}]);
        let expected = json!({
            "system_prompt": captured(json!("Be brief.")),
            "tools": captured(tools),
            "parameters": captured(json!({"model": "kimi-k2.5", "temperature": 0.25})),
            "messages": captured(json!([
                {"role": "user", "provenance": "captured", "content": [text("List"), null]},
                reply,
                {"role": "tool", "provenance": "captured", "origin": "Bash", "tool_call_id": "t", "content": [text("a.txt")]},
                {"role": "user", "provenance": "captured", "content": [text("Go on")]},
                {"role": "user", "provenance": "captured", "content": [text("Now")]},
            ])),
        });
        assert_eq!(call["request"], expected, "{path}");
        assert_eq!(
            call["response"]["message"],
            captured(reply.clone()),
            "{path}"
        );
        assert_eq!(call["capture"]["request_body"], request.to_string());
        assert_eq!(call["capture"]["response_assembled"], response);
    }
}

#[test]
fn a_capture_that_comes_later_shows_at_once_with_its_raw_bodies() {
    let user = User::new();
    let main = Tapped::new(&user, "s");
    let began = main.now.get();
    main.step(marks("a", 7), || _ = main.wait(200));
    let viewer = Viewer::of(&user);
    let version = || {
        viewer
            .page("/session/s/version")
            .0
            .lines()
            .last()
            .map(str::to_owned)
    };
    let before = version();
    calls(&viewer, "/session/s")[0]
        .says("From the wire.")
        .lacks("capture");
    viewer.page("/session/s").lacks("capture");

    main.now.set(began + 10);
    let traffic = main.answered(marks("a", 7), &main.request("Be brief.", &["hello"]));
    main.send(traffic.clone());
    assert_ne!(version(), before);
    viewer.page("/session/s").says("1 of 1 call captured.");
    let page = calls(&viewer, "/session/s").remove(0);
    page.says("Request captured")
        .says("temperature 0.25")
        .says("Be brief.");
    page.says("From the capture.").lacks("From the wire.");
    for (name, body) in [
        ("request.json", traffic.request),
        ("response.txt", traffic.response),
    ] {
        let Page(raw) = viewer.page(&page.links(name)[0]);
        assert!(raw.contains("content-type: text/plain") && raw.contains("nosniff"));
        assert_eq!(raw.split_once("\r\n\r\n").unwrap().1.as_bytes(), body);
    }
    assert!(
        viewer
            .page(&page.links("response.json")[0])
            .0
            .contains(r#""content": "From the capture.""#)
    );
}

#[test]
fn a_miss_is_traced_to_its_first_character() {
    let user = User::new();
    let main = Tapped::new(&user, "s");
    main.prompt("hello");
    let mut with_limit = main.request("It is 10:59.", &["one", "two"]);
    with_limit["max_tokens"] = json!(9);
    let requests = [
        main.request("It is 10:59.", &["one"]),
        with_limit,
        main.request("It is 11:00.", &["one", "two"]),
        main.request("It is 11:00.", &["one", "t\u{200b}wo", "three"]),
    ];
    for (request, output) in requests.iter().zip(1..) {
        let marks = marks("", output);
        main.step(marks, || {
            let chunk = json!({"usage": {"prompt_tokens": 5000, "completion_tokens": output}});
            main.send(traffic(CHAT, request, event_stream(&[chunk])));
        });
    }
    // The model does cache.
    main.record(json!({"type": "usage.record", "model": "alias", "usage": {"inputOther": 0, "output": 1, "inputCacheRead": 9}}));
    let viewer = Viewer::of(&user);
    let changes = Vec::from_iter(
        calls(&viewer, "/session/s")
            .iter()
            .map(|it| it.part("changes")),
    );
    changes[0].says("no earlier step");
    changes[1]
        .says("This request only adds to that one.")
        .says("The requests show no reason");
    changes[1].says("1 message added").lacks("max_tokens");
    changes[2].says("Cache miss: changed system prompt.");
    changes[2].says("in the system prompt, at .messages[0].content , character 8 - It is 1 0:59. + It is 1 1:00.");
    changes[3]
        .says("Cache miss: changed message.")
        .says(r"character 2 - t wo + t \u{200b}wo");
    changes[3]
        .says("1 message removed")
        .says("2 messages added");
    viewer
        .page("/session/s")
        .part("misses")
        .says("changed message")
        .says("changed system prompt");
    let difference = json!({"section": "system_prompt", "path": ".messages[0].content",
        "character": 8, "shared": "It is 1", "old": "0:59.", "new": "1:00."});
    assert_eq!(
        main.shown(&[])[2]["capture"]["first_difference"],
        difference
    );
}

#[test]
fn a_capture_is_never_compared_with_a_rebuilt_request() {
    let user = User::new();
    let main = Tapped::new(&user, "s");
    main.step(marks("a", 1), || {});
    main.call(marks("b", 2), &main.request("Be brief.", &["hello"]));
    main.step(marks("c", 3), || {});
    let viewer = Viewer::of(&user);
    let pages = calls(&viewer, "/session/s");
    pages[1].says("The previous call has no capture");
    for page in &pages[1..] {
        page.part("changes")
            .says("As far as the wire shows, this request only adds");
    }
    pages[2]
        .says("This request has no capture")
        .says("rebuilt from the wire");
    let call = main.shown(&[]).remove(1);
    assert_eq!(call["capture"].get("first_difference"), None);
    let alone = user.run(&["show", call["uid"].as_str().unwrap()]);
    assert_eq!(alone.ok().json(), call);
}

fn title(prompt: &str) -> Traffic {
    let content = format!("user: {prompt}\nassistant: Done.");
    let request = json!({"method": "chat_title", "params": {"chat_content": content}});
    traffic("/coding/v1/tools", &request, r#"{"title": "A greeting"}"#)
}

#[test]
fn requests_without_usage_are_listed_with_their_session_and_are_in_no_total() {
    let user = User::new();
    let main = Tapped::new(&user, "s");
    main.prompt("hello");
    main.call(marks("a", 1), &main.request("system", &["hello"]));
    main.send(title("hello"));
    main.send(Traffic {
        outcome: Outcome::Cancelled,
        ..main.answered(
            marks("b", 1_000_000),
            &main.request("system", &["hello", "Go on"]),
        )
    });
    let viewer = Viewer::of(&user);
    let session = viewer.page("/session/s");
    let card = session.says("Calls 1 ").part("captures");
    card.says("2 requests with no usage in the wire")
        .says("1,005,000 tokens: at least $3.00")
        .says("1 gave no counts. 1 stopped early, with partial counts.");
    card.says("kimi-k2.5 cancelled")
        .says("Session title answered");
    let pages = Vec::from_iter(card.links("/request/").iter().map(|it| viewer.page(it)));
    pages[0]
        .says("Output 1,000,000")
        .says("these counts are partial")
        .says("Go on")
        .says("From the capture.");
    pages[1]
        .says("user: hello")
        .says("A greeting")
        .says("no token counts");
    let shown = main.shown(&["--unrecorded"]);
    assert_eq!(shown[1]["response"]["cost_usd"], 3.003);
    assert_eq!(shown[1]["response"]["usage_is_partial"], true);
    assert_eq!(shown[1]["capture"]["outcome"], "cancelled");
    assert_eq!(main.shown(&[]).len(), 1);
}

#[test]
fn no_address_reaches_the_captures_of_an_excluded_session() {
    let user = User::new();
    let [open, secret] = ["open", "secret"].map(|name| Tapped::new(&user, name));
    for session in [&open, &secret] {
        session.wire.works_in(&format!("/{}", session.name));
        session.prompt(&format!("{} words", session.name));
    }
    secret.call(marks("a", 1), &secret.request("secret words", &[]));
    open.call(marks("a", 1), &open.request("open words", &[]));
    // One process has both sessions, so these are filed under the one that it named last.
    open.send(title("secret words"));
    let mut unnamed = secret.request("secret words", &[]);
    unnamed["prompt_cache_key"] = Value::Null;
    open.send(open.answered(marks("b", 2), &unnamed));

    let viewer = Viewer::of(&user);
    let reach = |session: &Tapped<'_>| {
        let bodies = (1..=4)
            .map(|id| viewer.page(&format!("{}/request/{id}/request.json", session.address())));
        bodies.map(|Page(body)| body).collect::<String>()
    };
    assert!(reach(&secret).contains("secret words"));
    user.configure("exclude = ['/secret']");
    assert!(!(reach(&secret) + &reach(&open)).contains("secret words"));
    assert!(reach(&open).contains("open words"));
    assert!(open.shown(&["--unrecorded"]).is_empty());
}

#[test]
fn a_captured_name_cannot_reverse_the_text_beside_it() {
    let (user, name) = (User::new(), "Bash\u{202e}");
    let main = Tapped::new(&user, "s");
    main.call(marks("a", 1), &main.request("system", &[]));
    let mut request = main.request("system", &[]);
    let call =
        json!({"id": name, "function": {"name": name, "arguments": json!({name: 1}).to_string()}});
    request["tools"] = json!([{"function": {"name": name}}]);
    request["messages"] = json!([{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": name, "content": "a"}]);
    main.call(marks("b", 2), &request);
    let page = calls(&Viewer::of(&user), "/session/s").remove(1);
    // It may stay within a block of JSON, which is shown as it was written.
    assert!(!page.says("Bash\u{fffd}").0.contains("\u{202e}<"));
}

#[test]
fn captured_text_stays_text() {
    let hostile = "<script>a</script><img src=x>\u{1b}]0;b\u{7}\u{9b}2J";
    let user = User::new();
    let main = Tapped::new(&user, "s");
    main.call(marks("a", 1), &main.request("system", &[]));
    let mut request = main.request(hostile, &[hostile]);
    request[hostile] = json!(hostile);
    request["tools"] = json!([{"function": {"name": hostile, "description": hostile}}]);
    request["messages"][1]["role"] = json!(hostile);
    request["messages"][1]["content"] = json!([{"type": hostile}]);
    main.step(marks("b", 2), || {
        main.send(Traffic {
            status: Some(502),
            ..traffic(CHAT, &request, hostile)
        });
        main.send(main.answered(marks("b", 2), &request));
    });
    let viewer = Viewer::of(&user);
    let call = calls(&viewer, "/session/s").remove(1);
    for Page(html) in [viewer.page(&call.links("/request/")[0]), call] {
        assert!(
            html.contains("&lt;script&gt;a")
                && !html.contains("<script>")
                && !html.contains("<img")
        );
    }
    for flags in [
        &["show", "--session", "s"][..],
        &["show", "--session", "s", "--unrecorded"],
    ] {
        let output = user.run(flags).ok().out;
        assert!(
            output.contains(r"\u009b") && !output.contains(|c: char| c.is_control() && c != '\n')
        );
    }
}

#[test]
fn a_capture_that_is_damaged_or_gone_gives_way_to_the_rebuilt_request() {
    let user = User::new();
    let main = Tapped::new(&user, "s");
    main.prompt("hello");
    main.call(marks("a", 1), &main.request("system", &["hello"]));
    let (viewer, file) = (Viewer::of(&user), user.captures().file());
    calls(&viewer, "/session/s")[0].says("From the capture.");
    let falls_back = |why: &str| {
        calls(&viewer, "/session/s")[0]
            .says(why)
            .says("rebuilt from the wire")
            .says("From the wire.");
        let call = main.shown(&[]).remove(0);
        assert!(
            call["capture_note"].as_str().unwrap().contains(why) && call.get("capture").is_none()
        );
        assert_eq!(call["request"]["messages"]["provenance"], "reconstructed");
    };
    let change = |sql| {
        rusqlite::Connection::open(&file)
            .unwrap()
            .execute_batch(sql)
            .unwrap()
    };
    change("UPDATE chunks SET bytes = x'00'");
    falls_back("it is damaged");
    change("DELETE FROM attempts");
    falls_back("has expired");
    write(
        &file,
        "not a database, and long enough to be taken for one".repeat(9),
    );
    falls_back("it is damaged");
    viewer
        .page("/session/s")
        .says("The captures cannot be read");
}
