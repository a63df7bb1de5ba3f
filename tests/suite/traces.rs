//! One trace per turn, with each subagent under the tool call that started it.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use serde_json::json;

use crate::support::*;

fn parent<'a>(sent: &'a Received, span: &Item) -> Option<&'a Item> {
    sent.spans
        .iter()
        .find(|other| other.span == span.parent && other.trace == span.trace)
}

/// The id of the tool call above each turn of a subagent.
fn delegations(sent: &Received) -> Vec<String> {
    let turns = sent
        .spans
        .iter()
        .filter(|span| span.name.starts_with("invoke_agent") && span["agent_id"] != "main");
    turns
        .map(|turn| {
            parent(sent, turn).unwrap()["tool_use_id"]
                .as_str()
                .unwrap()
                .to_owned()
        })
        .collect()
}

#[test]
fn in_every_fixture_each_call_has_one_span_and_each_span_its_parent() {
    for case in cases() {
        let sent = User::with_case(&case).printed(&[]);
        assert_eq!(
            sent.spans
                .iter()
                .map(|span| &span.span)
                .collect::<BTreeSet<_>>()
                .len(),
            sent.spans.len(),
            "{case}"
        );
        assert!(
            sent.spans.iter().all(|span| span.start <= span.time
                && (span.parent.is_empty() || parent(&sent, span).is_some())),
            "{case}"
        );
        assert_eq!(
            sent.spans
                .iter()
                .filter(|span| span.name.starts_with("chat "))
                .count(),
            sent.calls().len(),
            "{case}"
        );
        for call in sent.calls() {
            let span = sent
                .spans
                .iter()
                .find(|span| (&span.trace, &span.span) == (&call.trace, &call.span))
                .unwrap();
            let input: u64 = ["input_tokens", "cache_read_tokens", "cache_creation_tokens"]
                .map(|key| call[key].as_u64().unwrap())
                .iter()
                .sum();
            assert_eq!(span["gen_ai.usage.input_tokens"], input, "{case}");
        }
    }
}

#[test]
fn resumed_parallel_and_background_subagents_nest_under_their_own_tool_calls() {
    let of = |case| delegations(&User::with_case(case).printed(&[]));
    assert_eq!(
        of("c-subagent-resumed"),
        ["mock-0001-tool0", "mock-0005-tool0"]
    );
    assert_eq!(
        of("c-subagent-parallel"),
        ["mock-0001-tool0", "mock-0001-tool1"]
    );
    assert_eq!(of("c-subagent-background"), ["mock-0001-tool0"]);
    assert_eq!(
        of("a-subagent"),
        [
            "mock-0001-tool0",
            "mock-0001-tool0",
            "mock-0006-tool0",
            "mock-0006-tool0"
        ]
    );
}

#[test]
fn a_subagents_spans_wait_for_the_wire_that_names_their_parent_and_its_records_do_not() {
    let user = User::new();
    let main = Writer::new(&user.home(), "s");
    let child = Writer {
        wire: main.session.join("agents/agent-0/wire.jsonl"),
        ..Writer::new(&user.home(), "s")
    };
    write(&child.wire, "");
    main.call(1);
    main.event(json!({"type": "tool.call", "uuid": "u", "toolCallId": "call-1", "name": "Agent"}));
    child.record(json!({"type": "turn.prompt", "origin": {"kind": "system_trigger"}}));
    child.call(2);
    child.record(json!({"type": "turn.ended", "reason": "completed"}));
    let early = user.export(&ALL_SIGNALS);
    assert_eq!(
        (early.distinct_outputs(), early.spans.len()),
        (vec![1, 2], 0)
    );

    main.event(json!({"type": "tool.result", "parentUuid": "u", "result": {"output": "agent_id: agent-0\nstatus: completed"}}));
    main.record(json!({"type": "turn.ended", "reason": "completed"}));
    let late = user.export(&ALL_SIGNALS);
    assert_eq!(
        (delegations(&late), late.spans.len()),
        (vec!["call-1".to_owned()], 5)
    );

    user.run(&["resend", "--since", "1d", ALL_SIGNALS[0], ALL_SIGNALS[1]])
        .ok();
    let again = user.sink.take();
    assert_eq!((again.calls(), &again.spans), (early.calls(), &late.spans));
}

#[test]
fn a_turn_that_never_ends_still_gets_its_root() {
    let user = User::new();
    Writer {
        age: Duration::from_hours(1),
        ..Writer::new(&user.home(), "s")
    }
    .call(1);
    let sent = user.export(&ALL_SIGNALS);
    let chat = sent
        .spans
        .iter()
        .find(|span| span.name == "chat kimi-k2.5")
        .unwrap();
    assert_eq!(parent(&sent, chat).unwrap()["outcome"], "unfinished");
}

#[test]
fn a_subagent_keeps_its_parent_when_kimi_code_was_killed_during_it() {
    let user = User::with_case("c-subagent-parallel");
    let main = user.files("main/wire.jsonl").remove(0);
    let text = fs::read_to_string(&main).unwrap();
    write(
        &main,
        &text[..text.find(r#"{"type":"subagent.completed""#).unwrap()],
    );
    assert_eq!(
        delegations(&user.printed(&[])),
        ["mock-0001-tool0", "mock-0001-tool1"]
    );
}

#[test]
fn a_chat_ends_before_its_tools_and_a_wait_for_a_person_shows() {
    for case in ["a-subagent", "c-approval"] {
        let sent = User::with_case(case).printed(&[]);
        let first = |name| {
            sent.spans
                .iter()
                .find(|span| span.name.starts_with(name) && span["agent_id"] == "main")
                .unwrap()
        };
        assert!(first("chat").time <= first("execute_tool").start, "{case}");
    }
    let sent = User::with_case("c-approval").printed(&[]);
    let waits: Vec<_> = sent
        .spans
        .iter()
        .filter(|span| span.name == "blocked_on_user")
        .map(|wait| parent(&sent, wait).unwrap().failed)
        .collect();
    assert_eq!(waits, [false, true]);
}

#[test]
fn a_turn_that_goes_on_after_its_release_keeps_its_subagents_and_its_time() {
    let user = User::with_case("c-subagent-resumed");
    let main = user.files("main/wire.jsonl").remove(0);
    let text = fs::read_to_string(&main).unwrap();
    write(&main, &text[..text.find(r#""type":"tool.call""#).unwrap()]);
    fs::remove_file(&user.files("agent-0/wire.jsonl")[0]).unwrap();
    user.run(&["export", "--final", "--signals", "traces"]).ok();
    let sent = user
        .having("fixtures/cases/c-subagent-resumed/home")
        .export(&ALL_SIGNALS);
    assert_eq!(delegations(&sent), ["mock-0001-tool0", "mock-0005-tool0"]);
    assert_eq!(sent.total("active_time.total", &[]), 0.79);
}
