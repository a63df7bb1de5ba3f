//! What the viewer's pages say. How they look and behave is tested in a browser, in the interop run.

mod captures;
mod changes;
mod excluded;
mod front;
mod joining;
mod kept;
mod session;
mod tapped;
mod why;

use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

/// The pages of a session's calls, in the order of its rows.
fn calls(viewer: &Viewer, session: &str) -> Vec<Page> {
    let rows = viewer.page(session).part("turns");
    let links = rows.links("/call/");
    links.iter().map(|call| viewer.page(call)).collect()
}

/// A fixture's viewer, and the address of its latest session.
fn open(case: &str) -> (User, Viewer, String) {
    let user = User::with_case(case);
    let viewer = Viewer::of(&user);
    let session = viewer.page("/").links("/session/").remove(0);
    (user, viewer, session)
}

fn prompt(wire: &Writer, text: &str) {
    let (content, origin) = (
        json!([{"type": "text", "text": text}]),
        json!({"kind": "user"}),
    );
    wire.record(json!({"type": "turn.prompt", "input": content, "origin": origin}));
    let message = json!({"role": "user", "content": content, "origin": origin});
    wire.record(json!({"type": "context.append_message", "message": message}));
}

/// A step with so much uncached and cached input, in which `tools` run.
fn step_with(wire: &Writer, [input, cached]: [u64; 2], tools: impl FnOnce()) {
    let uuid = format!("step-{}", wire.wire.metadata().unwrap().len());
    wire.event(json!({"type": "step.begin", "uuid": uuid}));
    let usage = json!({"inputOther": input, "output": 0, "inputCacheRead": cached, "inputCacheCreation": 0});
    wire.record(
        json!({"type": "usage.record", "model": "alias", "usage": usage, "usageScope": "turn"}),
    );
    wire.event(json!({"type": "content.part", "part": {"type": "text", "text": "Done."}}));
    tools();
    wire.event(
        json!({"type": "step.end", "uuid": uuid, "finishReason": "end_turn", "model": wire.model}),
    );
}

fn step(wire: &Writer, tokens: [u64; 2]) {
    step_with(wire, tokens, || {});
}

fn end_turn(wire: &Writer) {
    wire.record(json!({"type": "turn.ended", "reason": "completed"}));
}

/// As Kimi Code does it. Sessions are made one millisecond after another.
fn fork(source: &Writer, name: &str) -> Writer {
    let session = source.session.with_file_name(name);
    copy_tree(&source.session, &session);
    let state = |dir: &Path| dir.join("state.json");
    let mut info: Value = serde_json::from_slice(&std::fs::read(state(&session)).unwrap()).unwrap();
    info["createdAt"] = json!(info["createdAt"].as_u64().unwrap() + 1);
    info["forkedFrom"] = json!(source.session.file_name().unwrap().to_str());
    info["title"] = json!(format!("Title of {name}"));
    write(&state(&session), info.to_string());
    let fork = Writer {
        wire: session.join("agents/main/wire.jsonl"),
        session,
        ..*source
    };
    fork.record(json!({"type": "forked"}));
    fork
}
