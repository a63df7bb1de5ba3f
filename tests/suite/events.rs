//! The other log records, and the metrics made from them.

use serde_json::json;

use crate::support::*;

fn of(case: &str) -> Received {
    User::with_case(case).printed(&[])
}

#[test]
fn tools_report_their_outcome_and_sizes_in_old_and_new_formats() {
    for case in ["b-tools", "c-tools"] {
        let sent = of(case);
        let results = sent.events("tool_result");
        assert_eq!(results.len(), 9, "{case}");
        assert_eq!(
            results[0].pick(&[
                "tool_name",
                "success",
                "tool_input_size_bytes",
                "tool_result_size_bytes"
            ]),
            json!(["Bash", "true", "30", "12"])
        );
        assert_eq!(
            results[6].pick(&["mcp_server.name", "mcp_tool.name"]),
            json!(["demo", "echo"])
        );
        assert_eq!(
            results[8].pick(&["success", "error_type"]),
            json!(["false", "not_found"])
        );
        assert_eq!(sent.events("tool_decision").len(), 8);
        assert_eq!(sent.total("tool.count", &[("outcome", "error")]), 2.0);
        assert_eq!(
            sent.total(
                "lines_of_code.count",
                &[("type", "added"), ("model", "kimi-k2.5")]
            ),
            2.0
        );
        assert_eq!(
            sent.total("code_edit_tool.decision", &[("language", "Plain text")]),
            2.0
        );
        assert_eq!(
            sent.table("skill_activated", &["skill.name", "invocation_trigger"]),
            json!([["greet", "model-tool"]])
        );
        assert_eq!(
            sent.table("user_prompt", &["prompt_length"]),
            json!([["33"]])
        );
        assert_eq!(sent.total("gen_ai.client.inference.duration", &[]), 9.0);
    }
}

#[test]
fn a_decision_names_who_made_it() {
    let keys = ["decision", "source"];
    let want = json!([
        ["accept", "user_temporary"],
        ["reject", "user_reject"],
        ["reject", "config"]
    ]);
    assert_eq!(of("c-approval").table("tool_decision", &keys), want);
    assert_eq!(
        of("c-review").table("tool_decision", &keys),
        json!([["accept", "auto_review"], ["accept", "auto_review"]])
    );
}

#[test]
fn only_work_that_succeeded_is_counted() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.call(1);
    let edit =
        json!({"path": "a.rs", "old_string": "a\nb", "new_string": "a\nc\nd", "replace_all": true});
    let script = json!({"command": "git commit -m x && gh pr create"});
    for result in [
        json!({"output": "Replaced 3 occurrences"}),
        json!({"output": "no", "isError": true}),
    ] {
        wire.tool("Edit", edit.clone(), result.clone());
        wire.tool("Bash", script.clone(), result);
    }
    let sent = user.printed(&[]);
    let lines =
        ["added", "removed"].map(|kind| sent.total("lines_of_code.count", &[("type", kind)]));
    assert_eq!(
        (
            lines,
            sent.total("commit.count", &[]),
            sent.total("pull_request.count", &[])
        ),
        ([6.0, 3.0], 1.0, 1.0)
    );
}

#[test]
fn a_retry_is_not_an_error() {
    let keys = ["attempt", "status_code"];
    assert_eq!(
        of("b-retry").table("api_retry", &keys),
        json!([[1, 429], [2, 500]])
    );
    assert_eq!(
        of("b-retry-unreported").table("api_retry", &keys),
        json!([[1, null], [2, null]])
    );
    assert_eq!(of("b-retry").events("api_error").len(), 0);
    let failed = of("c-errors");
    assert_eq!(
        failed.events("api_error")[0].pick(&["model", "error", "status_code"]),
        json!(["kimi-k2.5", "APIStatusError", 500])
    );
    assert_eq!(
        failed.table("turn_ended", &["outcome"]),
        json!([["failed"], ["failed"]])
    );
}

#[test]
fn turns_end_even_where_the_wire_does_not_say_so() {
    assert_eq!(
        of("a-cancel").table("turn_ended", &["outcome"]),
        json!([["cancelled"], ["cancelled"], ["completed"]])
    );
}

#[test]
fn compactions_are_reported_whether_they_finish_or_not() {
    let keys = ["trigger", "success", "pre_tokens", "post_tokens"];
    assert_eq!(
        of("a-compaction").table("compaction", &keys),
        json!([["manual", "true", "57", "5"]])
    );
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.record(json!({"type": "full_compaction.begin", "source": "auto"}));
    wire.record(json!({"type": "full_compaction.cancel", "error": CANARY}));
    assert_eq!(
        user.printed(&[]).table("compaction", &keys),
        json!([["auto", "false", null, null]])
    );
}

#[test]
fn each_run_of_a_subagent_completes_once() {
    let runs = |case| {
        of(case).table(
            "subagent_completed",
            &["agent_id", "agent_type", "is_async"],
        )
    };
    let twice = json!([["agent-0", "coder", false], ["agent-0", "coder", false]]);
    assert_eq!(
        (runs("a-subagent"), runs("c-subagent-resumed")),
        (twice.clone(), twice)
    );
    assert_eq!(
        runs("c-subagent-background"),
        json!([["agent-0", "coder", true]])
    );
}

#[test]
fn a_fork_a_side_question_and_an_import_repeat_nothing() {
    for case in ["a-fork-unmarked", "b-fork", "c-fork"] {
        let sent = of(case);
        let sessions =
            ["fresh", "fork"].map(|kind| sent.total("session.count", &[("start_type", kind)]));
        assert_eq!(
            (
                sessions,
                sent.events("user_prompt").len(),
                sent.events("tool_result").len()
            ),
            ([1.0, 1.0], 3, 2),
            "{case}"
        );
    }
    assert_eq!(of("c-side-question").events("tool_result").len(), 1);
    assert_eq!(of("c-import").events("user_prompt").len(), 1);
}

#[test]
fn active_time_is_that_of_the_main_agents_turns() {
    assert_eq!(
        of("c-subagent-resumed").total("active_time.total", &[]),
        0.79
    );
}
