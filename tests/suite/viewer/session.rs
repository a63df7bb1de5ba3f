//! A session's rows.

use std::fs;
use std::time::Duration;

use super::*;

#[test]
fn every_call_of_every_fixture_has_a_row_and_a_page_and_every_tool_too() {
    for case in cases() {
        let user = User::with_case(&case);
        let (viewer, sent) = (Viewer::of(&user), user.printed(&[]));
        let mut sessions = viewer.page("/").links("/session/");
        sessions.sort();
        sessions.dedup();
        let rows = Vec::from_iter(
            sessions
                .iter()
                .map(|session| viewer.page(session).part("turns")),
        );
        let links = |kind| Vec::from_iter(rows.iter().flat_map(|rows| rows.links(kind)));
        let address = |call: &&Item| {
            let [session, uid] =
                ["session.id", "log.record.uid"].map(|key| call[key].as_str().unwrap());
            format!("/session/{session}/call/{uid}")
        };
        let (mut listed, mut exported) = (
            links("/call/"),
            Vec::from_iter(sent.calls().iter().map(address)),
        );
        listed.sort();
        exported.sort();
        assert_eq!(listed, exported, "{case}");
        let results = sent
            .logs
            .iter()
            .filter(|log| log.name.ends_with("tool_result"));
        let unfinished: usize = rows
            .iter()
            .map(|rows| rows.text().matches("no result").count())
            .sum();
        assert_eq!(
            links("/tool/").len(),
            results.count() + unfinished,
            "{case}"
        );
        for link in listed.iter().chain(&links("/tool/")) {
            viewer.page(link).says("Its row");
        }
    }
}

#[test]
fn turns_and_subagents_have_a_number_a_prompt_and_their_cost() {
    let user = User::new().having("fixtures/demo");
    let page = Viewer::of(&user).page("/session/session_0ce5af69-430b-41ed-a954-ba5cf81e54dd");
    (page.part("turns"))
        .says("Turn 1 Fix the cart total that is a cent short. CANARY-7f3a 1 failure 55.5 s 247,484 65.8% $0.2498")
        .says("Subagent 1.1 agent-0 · explore Find every place that rounds money. CANARY-7f3a 21.3 s 84,510 56.6% $0.0342");
    page.part("costliest-turns")
        .says("8 calls 78.1% $0.2498 Turn 2 Commit that.");
    page.part("costliest-calls")
        .says("Costliest calls call k3 turn 1 17.8k tokens $0.0576");
    page.part("failures")
        .says("Bash failed pytest -q 1 failed, 41 passed");
}

#[test]
fn a_tool_that_was_killed_has_a_row_and_its_command() {
    let (_user, viewer, session) = open("c-killed-in-tool");
    let rows = viewer.page(&session).part("turns");
    rows.says("Turn 1 cut off")
        .says("Bash no result")
        .lacks("running");
    viewer
        .page(&rows.links("/tool/")[0])
        .says("sleep 20")
        .says("may have been stopped while the tool ran");
}

fn start_a_tool(wire: &Writer) {
    prompt(wire, "Go");
    wire.begin(1);
    wire.event(
        json!({"type": "tool.call", "uuid": "u", "name": "Bash", "args": {"command": "make"}}),
    );
}

#[test]
fn a_turn_without_an_end_is_running_until_it_has_been_silent_for_too_long() {
    for (minutes, turn, tool) in [(0, "running", "running"), (50, "cut off", "no result")] {
        let user = User::new();
        let mut wire = Writer::new(&user.home(), "s");
        wire.age = Duration::from_mins(minutes);
        start_a_tool(&wire);
        let rows = Viewer::of(&user).page("/session/s").part("turns");
        rows.says(&format!("Turn 1 {turn}"))
            .says(&format!("Bash {tool} make"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_turn_whose_process_is_gone_is_cut_off_at_once() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    start_a_tool(&wire);
    let file = fs::File::options().append(true).open(&wire.wire).unwrap();
    file.set_modified(std::time::SystemTime::now() - Duration::from_mins(3))
        .unwrap();
    let (viewer, here) = (
        Viewer::of(&user),
        gethostname::gethostname().into_string().unwrap(),
    );
    for (pid, host, state) in [
        (
            std::process::id(),
            &*here,
            "Nothing has been written for 3 min",
        ),
        (u32::MAX, "another machine", "Turn 1 running"),
        (u32::MAX, &*here, "Turn 1 cut off"),
    ] {
        write(
            &wire.session.join("presence/1.json"),
            json!({"pid": pid, "hostname": host}).to_string(),
        );
        viewer.page("/session/s").says(state);
    }
}

/// Old releases name a subagent only in the result of its tool.
#[test]
fn a_subagent_is_under_its_own_tool_call_while_that_has_no_result() {
    let user = User::new();
    let mut main = Writer::new(&user.home(), "s");
    let mut child = Writer {
        wire: main.session.join("agents/agent-0/wire.jsonl"),
        session: main.session.clone(),
        ..main
    };
    write(&child.wire, "");
    let viewer = Viewer::of(&user);
    for (turn, arguments) in [(1, json!({})), (2, json!({"resume": "agent-0"}))] {
        main.age = Duration::from_secs(100 - 20 * turn);
        child.age = main.age - Duration::from_secs(5);
        prompt(&main, "Delegate");
        main.begin(turn);
        main.event(json!({"type": "tool.call", "uuid": "u", "name": "Agent", "args": arguments}));
        child.record(json!({"type": "turn.prompt", "origin": {"kind": "system_trigger"}}));
        child.call(10 + turn);
        let number = format!("Subagent {turn}.1");
        viewer.page("/session/s").part("turns").says(&number);

        end_turn(&child);
        main.age -= Duration::from_secs(10);
        let result = json!({"output": "agent_id: agent-0\nstatus: completed"});
        main.event(json!({"type": "tool.result", "parentUuid": "u", "result": result}));
        main.end(turn);
        end_turn(&main);
        viewer
            .page("/session/s")
            .part("turns")
            .says(&number)
            .lacks("running");
    }
}

#[test]
fn calls_beside_the_steps_are_called_by_their_purpose() {
    for (case, purpose) in [
        ("a-compaction", "compaction"),
        ("b-compaction", "compaction"),
        ("c-compaction", "compaction"),
        ("c-review", "approval review"),
        ("c-prediction", "prompt suggestion"),
    ] {
        let (_user, viewer, session) = open(case);
        viewer
            .page(&session)
            .part("turns")
            .says(purpose)
            .lacks("session");
        let purposes = calls(&viewer, &session).into_iter().map(|call| call.text());
        let others = Vec::from_iter(purposes.filter(|text| !text.contains("Purpose step")));
        assert!(
            !others.is_empty()
                && others
                    .iter()
                    .all(|text| text.contains(&format!("Purpose {purpose}"))),
            "{case}"
        );
    }
}

#[test]
fn labels_are_words_and_input_says_whether_it_has_the_cache() {
    let (_user, viewer, session) = open("b-tools");
    let call = calls(&viewer, &session).remove(0);
    call.says("Thinking effort").says("Uncached input");
    for page in [viewer.page("/"), viewer.page(&session), call] {
        page.says("Input with cache")
            .lacks("thinkingEffort")
            .lacks("maxTokens");
        assert!(!page.0.contains(">Input<") && !page.0.contains(">Input tokens<"));
    }
}

#[test]
fn parallel_results_name_the_calls_that_they_answer() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    step_with(&wire, [1, 0], || {
        for id in ["a", "b"] {
            let arguments = json!({"path": format!("{id}.rs")});
            wire.event(json!({"type": "tool.call", "uuid": id, "toolCallId": id, "name": "Read", "args": arguments}));
        }
        for id in ["b", "a"] {
            let result = json!({"output": format!("text of {id}")});
            wire.event(json!({"type": "tool.result", "parentUuid": id, "toolCallId": id, "result": result}));
        }
    });
    step(&wire, [2, 0]);
    let messages = calls(&Viewer::of(&user), "/session/s")[1].part("messages");
    messages
        .says("Read a.rs a #2 text of a")
        .says("Read b.rs b #3 text of b");
}

#[test]
fn arguments_that_were_cut_off_are_shown_as_kimi_code_kept_them() {
    let user = User::new();
    let (wire, error) = (
        Writer::new(&user.home(), "s"),
        "Not valid JSON: {\"path\": \"a.r",
    );
    step_with(&wire, [1, 0], || {
        wire.event(
            json!({"type": "tool.call", "name": "Write", "args": {}, "argumentsError": error}),
        );
    });
    calls(&Viewer::of(&user), "/session/s")[0]
        .part("reply")
        .says(error)
        .lacks("{}");
    let shown = user.run(&["show", "--session", "s"]).ok().json();
    assert_eq!(
        shown["response"]["message"]["value"]["content"][1]["arguments_error"],
        error
    );
}

#[test]
fn a_session_that_is_in_two_homes_is_shown_once() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    start_a_tool(&wire);
    copy_tree(&user.home(), &user.path("a-copy"));
    wire.event(json!({"type": "tool.result", "parentUuid": "u", "toolCallId": "c", "result": {"output": "Built"}}));
    wire.end(1);
    let homes = ["--home", "a-copy", "--home", ".kimi-code"];
    let viewer = Viewer::start(&user, &[&["--port", "0", "--no-open"], &homes[..]].concat());
    let page = viewer.page("/session/s");
    page.part("kinds")
        .says("Cache read 2k tokens")
        .says("$0.0006 Output");
    let tools = page.part("turns").links("/tool/");
    assert_eq!(tools.len(), 1);
    viewer.page(&tools[0]).says("Built");
}

#[cfg(unix)]
#[test]
fn a_wire_that_is_a_link_out_of_the_session_is_counted_and_not_shown() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    step(&wire, [1, 0]);
    let outside = Writer::new(&user.path("outside"), "s");
    prompt(&outside, "Elsewhere");
    step(&outside, [2, 0]);
    let agent = wire.session.join("agents/agent-0");
    std::fs::create_dir(&agent).unwrap();
    std::os::unix::fs::symlink(&outside.wire, agent.join("wire.jsonl")).unwrap();
    let page = Viewer::of(&user).page("/session/s");
    page.says("Calls 2")
        .says("agent-0 is a link out of")
        .lacks("Elsewhere");
}

#[test]
fn an_inherited_tool_leads_to_the_session_that_it_is_counted_in() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    prompt(&wire, "<git-context status=\"none\"/>\n\nGo");
    step_with(&wire, [1, 0], || {
        wire.tool("Read", json!({}), json!({"output": "x"}))
    });
    end_turn(&wire);
    fork(&wire, "f");
    let viewer = Viewer::of(&user);
    let page = viewer.page("/session/s");
    let tool = page.says("Turn 1 Go").links("/tool/").remove(0);
    assert_eq!(
        viewer.page(&tool.replace("/s/", "/f/")).redirect(),
        Some(&*tool)
    );
}
