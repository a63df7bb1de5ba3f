//! What a call's page says has changed since the one before.

use super::*;

/// Of a second call, after `between`.
fn changes(before: impl FnOnce(&Writer), between: impl FnOnce(&Writer)) -> Page {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    before(&wire);
    step(&wire, [1, 0]);
    between(&wire);
    step(&wire, [2, 0]);
    calls(&Viewer::of(&user), "/session/s")[1].part("changes")
}

#[test]
fn an_undo_is_counted_in_prompts() {
    let (_user, viewer, _) = open("c-undo");
    let longest = viewer.page("/?sort=calls").links("/session/").remove(0);
    let calls = calls(&viewer, &longest);
    calls[1].lacks("undone");
    calls[2]
        .says("1 prompt was undone")
        .says("The start of the request changed");
}

#[test]
fn the_same_prompt_sent_again_is_no_change() {
    let again = |wire: &Writer| {
        wire.record(json!({"type": "context.undo", "count": 1}));
        prompt(wire, "Try");
    };
    let page = changes(|wire| prompt(wire, "Try"), again);
    page.says("1 prompt was undone")
        .says("only adds")
        .lacks("removed")
        .lacks("added");
}

#[test]
fn a_compaction_is_named_and_the_prompts_that_it_keeps_are_not_new() {
    let prompts = |wire: &Writer| {
        for number in 0..17 {
            prompt(wire, &format!("Prompt {number}"));
            wire.event(json!({"type": "content.part", "part": {"type": "text", "text": "Yes."}}));
        }
    };
    let compact = |wire: &Writer| {
        let record = json!({"type": "context.apply_compaction", "summary": "In short", "compactedCount": 99, "keptUserMessageCount": 17});
        wire.record(record);
    };
    let page = changes(prompts, compact);
    page.says("was compacted into a summary, and 17 prompts were kept")
        .says("1 message added")
        .lacks("Prompt 3");
}

#[test]
fn a_micro_compaction_is_a_change() {
    let page = changes(
        |_| {},
        |wire| wire.record(json!({"type": "micro_compaction.apply", "cutoff": 4})),
    );
    page.says("micro-compaction blanked")
        .says("The start of the request changed");
}

#[test]
fn a_parameter_that_first_appears_is_a_change() {
    let effort =
        |wire: &Writer| wire.record(json!({"type": "config.update", "thinkingEffort": "high"}));
    let page = changes(|_| {}, effort);
    page.says("Thinking effort went from not set to high")
        .says("The start of the request changed");
}

#[test]
fn what_an_old_release_did_not_record_is_not_a_change() {
    let upgrade = |wire: &Writer| {
        wire.record(json!({"type": "llm.tools_snapshot", "tools": [{"name": "Bash"}]}));
        wire.record(json!({"type": "config.update", "systemPrompt": "Be good"}));
    };
    changes(|_| {}, upgrade)
        .says("Tools: Not known for the previous call")
        .says("System prompt: Not known for the previous call")
        .says("only adds")
        .lacks("was added");
}

#[test]
fn parameters_that_a_new_release_no_longer_records_are_not_changes() {
    let (_user, viewer, session) = open("mixed-upgrade");
    for call in calls(&viewer, &session) {
        call.part("changes").lacks("not set");
    }
}
