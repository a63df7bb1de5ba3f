//! `show`, and the guards of `view`. The interop run compares with real requests, and drives a browser.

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

#[cfg(target_os = "linux")]
#[test]
fn the_browser_is_opened_with_a_code_that_works_once() {
    use std::os::unix::fs::PermissionsExt;

    let user = User::new();
    let (opener, opened) = (user.path("bin/xdg-open"), user.path("opened"));
    write(&opener, "#!/bin/sh\necho \"$@\" > \"$HOME/opened\"\n");
    std::fs::set_permissions(&opener, PermissionsExt::from_mode(0o700)).unwrap();
    let user = user.with("PATH", opener.parent().unwrap().display());
    let start = || {
        write(&opened, "");
        let viewer = Viewer::start(&user, &["--port", "0"]);
        let arguments = || std::fs::read_to_string(&opened).unwrap();
        eventually("the browser", || arguments().ends_with('\n'));
        assert!(!arguments().contains(viewer.query.strip_prefix("?token=").unwrap()));
        let code = arguments()
            .trim()
            .replace(&format!("http://{}/", viewer.host), "");
        (viewer, code)
    };

    let (viewer, code) = start();
    assert!(!viewer.admits("?code=guess", ""));
    let cookie = viewer.log_in(&code);
    assert!(!viewer.admits(&code, ""));
    assert!(viewer.admits(&code, &cookie), "a reload works");
    drop(viewer);

    let (viewer, code) = start();
    assert!(viewer.admits(&code, &viewer.log_in(&viewer.query)));
    assert!(
        !viewer.admits(&code, ""),
        "a browser that is logged in uses it up too"
    );
}

#[test]
fn a_login_outlives_a_restart_until_the_secret_is_deleted() {
    let user = User::new();
    let secret = user.path("state/view-secret");
    let user = user.with("KIMI_OTEL_STATE_DIR", secret.parent().unwrap().display());
    let viewer = Viewer::of(&user);
    let (old_token, cookie) = (viewer.query.clone(), viewer.log_in(&viewer.query));
    assert!(viewer.admits(&old_token, ""));
    assert!(!cookie.contains(&std::fs::read_to_string(&secret).unwrap()));
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&secret.metadata().unwrap()) & 0o777,
        0o600
    );

    let viewer = viewer.restart(&user);
    assert!(viewer.admits("", &cookie) && !viewer.admits(&old_token, ""));

    std::fs::remove_file(&secret).unwrap();
    assert!(!viewer.admits("", &cookie));
    let fresh = viewer.log_in(&viewer.query);
    let viewer = viewer.restart(&user);
    assert!(viewer.admits("", &fresh) && !viewer.admits("", &cookie));
}

#[test]
fn without_a_state_folder_a_login_lasts_for_the_run() {
    let user = User::new().with("KIMI_OTEL_STATE_DIR", "a-file");
    write(&user.path("a-file"), "");
    let viewer = Viewer::of(&user);
    assert!(
        viewer
            .process
            .output()
            .contains("only while this `view` runs")
    );
    let cookie = viewer.log_in(&viewer.query);
    assert!(viewer.admits("", &cookie));
    assert!(!viewer.restart(&user).admits("", &cookie));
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
    let viewer = Viewer::of(&user);
    let (host, query) = (&*viewer.host, &viewer.query);
    let get = |path: &str, as_host: &str| {
        let reply = viewer.request(path, &format!("Host: {as_host}"));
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

#[test]
fn the_front_page_warns_of_a_changed_format() {
    let user = User::new();
    Writer::new(&user.home(), "s").record(
        serde_json::json!({"type": "usage.record", "usage": {"inputFresh": 1, "output": 1}}),
    );
    let viewer = Viewer::of(&user);
    assert!(
        viewer
            .front_page(&viewer.query, "")
            .contains("format has changed")
    );
}

#[test]
fn the_waterfall_nests_each_span_as_its_trace_does() {
    for case in cases().iter().filter(|case| case.contains("subagent")) {
        let user = User::with_case(case);
        let spans = user.printed(&[]).spans;
        let parent = |span: &&Item| spans.iter().find(|above| above.span == span.parent);
        let turns = spans
            .iter()
            .filter(|span| span.name.starts_with("invoke_agent"));
        let mut traced: Vec<_> = turns
            .map(|turn| std::iter::successors(Some(turn), parent).count() - 1)
            .collect();

        let viewer = Viewer::of(&user);
        let session = spans[0]["session.id"].as_str().unwrap();
        let page = viewer.request(
            &format!("/session/{session}{}", viewer.query),
            &format!("Host: {}", viewer.host),
        );
        let depth_of_turn = |row: &str| row.split_once(r#""><strong class="turn""#)?.0.parse().ok();
        let mut drawn: Vec<usize> = page.split("depth-").filter_map(depth_of_turn).collect();
        traced.sort_unstable();
        drawn.sort_unstable();
        assert!(
            drawn.contains(&2) && drawn == traced,
            "{case}: {drawn:?} {traced:?}"
        );
    }
}
