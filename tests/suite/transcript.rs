//! `show`, and the guards of `view`. The interop run compares with real requests, and drives a browser.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::*;

/// Each call of a fixture's first session.
fn shown(case: &str) -> Vec<Value> {
    let user = User::with_case(case);
    let sent = user.printed(&[]);
    let lines = user
        .run(&[
            "show",
            "--session",
            sent.calls()[0]["session.id"].as_str().unwrap(),
        ])
        .ok()
        .out;
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Without Kimi Code's reminders.
fn conversation(call: &Value) -> Vec<String> {
    let messages = call["request"]["messages"]["value"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|message| message["origin"] != "injection");
    let text = |message: &Value| {
        message["content"][0]["text"]
            .as_str()
            .unwrap_or("?")
            .replace(CANARY, "")
            .trim()
            .to_owned()
    };
    messages
        .map(|message| format!("{} {}", message["role"].as_str().unwrap(), text(message)))
        .collect()
}

#[test]
fn every_exported_call_can_be_shown_under_its_uid_and_session() {
    for case in cases() {
        let user = User::with_case(&case);
        for call in user.printed(&[]).calls() {
            let shown = user
                .run(&["show", call["log.record.uid"].as_str().unwrap()])
                .ok()
                .json();
            let facts = json!([
                shown["session_id"],
                shown["model"],
                shown["response"]["usage"]["output_tokens"]
            ]);
            assert_eq!(
                facts,
                call.pick(&["session.id", "model", "output_tokens"]),
                "{case}"
            );
            let want = if call["usage_scope"] == "turn" {
                "reconstructed"
            } else {
                "unavailable"
            };
            assert_eq!(shown["request"]["messages"]["provenance"], want, "{case}");
        }
    }
}

#[test]
fn messages_follow_an_undo_and_a_compaction() {
    assert_eq!(
        conversation(&shown("c-undo")[2]),
        [
            "user MOCK:plain:one please",
            "assistant Done.",
            "user MOCK:plain:three please"
        ]
    );
    let after = conversation(shown("b-compaction").last().unwrap());
    assert_eq!(
        after,
        [
            "user MOCK:echo:one please",
            "user MOCK:plain:two please",
            "user Earlier work, in short.",
            "user MOCK:plain:three please"
        ]
    );
}

#[test]
fn only_what_the_wire_proves_is_called_recorded() {
    let parts = |case| {
        ["system_prompt", "tools", "parameters"]
            .map(|part| shown(case)[0]["request"][part]["provenance"].clone())
    };
    assert_eq!(parts("b-tools"), ["recorded"; 3]);
    assert_eq!(parts("c-tools"), ["reconstructed"; 3]);
    assert_eq!(
        parts("a-cancel"),
        ["reconstructed", "unavailable", "reconstructed"]
    );
}

#[test]
fn show_cannot_drive_a_terminal() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.record(json!({"type": "profile.bind", "systemPrompt": "\u{1b}[2J \u{9b}2J ©"}));
    wire.call(1);
    user.run(&["show", "--session", "s"])
        .ok()
        .says(r"\u001b[2J \u009b2J ©");
}

#[test]
fn a_damaged_line_shows_as_a_gap() {
    let user = User::with_case("c-tools");
    let wire = &user.files("wire.jsonl")[0];
    let text = std::fs::read_to_string(wire).unwrap();
    let torn = |text: String, kind| {
        let line = text.lines().find(|line| line.contains(kind)).unwrap();
        text.replacen(line, &line[..line.len() - 9], 1)
    };
    write(wire, torn(torn(text, "content.part"), "append_message"));
    let first = user
        .run(&[
            "show",
            user.printed(&[]).calls()[0]["log.record.uid"]
                .as_str()
                .unwrap(),
        ])
        .json();
    assert_eq!(
        first["request"]["messages"]["value"][0]["provenance"],
        "unavailable"
    );
    assert_eq!(first["response"]["message"]["provenance"], "reconstructed");
}

#[cfg(unix)]
#[test]
fn the_page_needs_its_token_and_host_and_stays_in_the_sessions_folder() {
    let user = User::new();
    Writer::new(&user.home(), "s").call(1);
    let outside = Writer::new(&user.path("outside"), "s");
    outside.call(2);
    let linked = Writer::new(&user.home(), "linked");
    std::fs::remove_file(&linked.wire)
        .and_then(|()| std::os::unix::fs::symlink(&outside.wire, &linked.wire))
        .unwrap();
    let server = user.spawn(&["view", "--port", "0", "--no-open"]);
    eventually("the address", || server.output().contains('\n'));
    let output = server.output();
    let (host, query) = output
        .lines()
        .next()
        .unwrap()
        .strip_prefix("http://")
        .unwrap()
        .split_once('/')
        .unwrap();
    let get = |path: &str, as_host: &str| {
        let (mut socket, mut reply) = (TcpStream::connect(host).unwrap(), String::new());
        write!(
            socket,
            "GET {path} HTTP/1.1\r\nHost: {as_host}\r\nConnection: close\r\n\r\n"
        )
        .unwrap();
        socket.read_to_string(&mut reply).unwrap();
        assert!(reply.contains("content-security-policy: default-src 'none'"));
        (reply[9..12].to_owned(), reply.contains(CANARY))
    };
    assert_eq!(
        get(&format!("/session/s{query}"), host),
        ("200".to_owned(), true)
    );
    assert_eq!(
        get("/session/s?token=guess", host),
        ("401".to_owned(), false)
    );
    assert_eq!(
        get(&format!("/session/s{query}"), "example.test"),
        ("403".to_owned(), false)
    );
    for session in ["linked", "..%2F..%2Foutside"] {
        assert_eq!(
            get(&format!("/session/{session}{query}"), host),
            ("404".to_owned(), false)
        );
    }
}
