//! Cache misses and what fills the context, at prices that can be checked by hand.

use std::time::Duration;

use super::*;

const PRICES: &str = "[prices.a]\ninput = 10\ncache_read = 1\noutput = 20\n\
                      [prices.b]\ninput = 10\ncache_read = 1\noutput = 20";

fn priced() -> (User, Writer) {
    let user = User::new();
    user.configure(PRICES);
    let mut wire = Writer::new(&user.home(), "s");
    (wire.model, wire.age) = ("a", Duration::from_hours(2));
    (user, wire)
}

fn tools(wire: &Writer, names: &[&str]) {
    // With its name and its `null` parameters, each takes 4,000 bytes.
    let tool = |name: &&str| json!({"name": name, "description": "x".repeat(3996 - name.len())});
    wire.record(
        json!({"type": "llm.tools_snapshot", "tools": Vec::from_iter(names.iter().map(tool))}),
    );
}

#[test]
fn a_miss_is_priced_against_a_hit_and_has_its_cause() {
    type Change = fn(&mut Writer);
    let causes: [(&str, Change); 6] = [
        ("pause of 1 h", |wire| wire.age = Duration::from_mins(59)),
        ("model switch", |wire| wire.model = "b"),
        ("changed tools", |wire| tools(wire, &["Read", "Grep"])),
        ("changed system prompt", |wire| {
            wire.record(json!({"type": "config.update", "systemPrompt": "New"}))
        }),
        ("changed parameters", |wire| {
            wire.record(json!({"type": "config.update", "thinkingEffort": "low"}))
        }),
        ("cause unknown", |_| {}),
    ];
    for (cause, change) in causes {
        let (user, mut wire) = priced();
        wire.record(json!({"type": "profile.bind", "systemPrompt": "Old"}));
        tools(&wire, &["Read"]);
        prompt(&wire, "Go");
        step(&wire, [200_000, 0]);
        step(&wire, [10_000, 200_000]);
        change(&mut wire);
        step(&wire, [205_000, 10_000]);
        step(&wire, [500, 214_900]);
        let viewer = Viewer::of(&user);
        // 200,000 tokens at $10 a million, and not at $1.
        let misses = viewer.page("/session/s").part("misses");
        misses
            .says("estimate 1 call paid again")
            .says("1 call ≈ 200k tokens ≈ $1.80");
        let call = viewer.page(&misses.links("/call/")[0]).part("miss");
        call.says(&format!("Cache miss: {cause}"))
            .says("≈ $1.80 more");
    }
}

#[test]
fn a_provider_that_reports_no_cache_is_named_as_the_cause() {
    let (user, wire) = priced();
    step(&wire, [5_000, 0]);
    step(&wire, [6_000, 0]);
    Viewer::of(&user)
        .page("/session/s")
        .part("misses")
        .says("no cache reported");
}

#[test]
fn a_result_costs_its_share_of_each_call_until_it_leaves_the_context() {
    let (user, wire) = priced();
    tools(
        &wire,
        &["Read", "mcp__used__a", "mcp__idle__a", "mcp__idle__b"],
    );
    prompt(&wire, "Go");
    step_with(&wire, [50_000, 0], || {
        wire.tool(
            "mcp__used__a",
            json!({"query": "all"}),
            json!({"output": "x".repeat(40_000)}),
        );
    });
    (1..=3).for_each(|more| step(&wire, [0, 50_000 + more]));
    wire.record(json!({"type": "context.apply_compaction", "compactedCount": 99}));
    step(&wire, [0, 20_000]);
    let page = Viewer::of(&user).page("/session/s");
    // 10,000 tokens, three times from the cache; and 2,000, once at $10 and four times at $1.
    page.part("results")
        .says("mcp__used__a all ≈ 10k in 3 calls ≈ $0.0300");
    page.part("unused")
        .says("idle , 2 tools")
        .says("≈ 2k in 5 calls ≈ $0.0280")
        .lacks("used_");
    page.part("contents")
        .says("estimate")
        .says("Tool results ≈ 10k")
        .says("MCP tool definitions ≈ 3k");
    page.part("kinds")
        .says("Cache read 170k tokens 25.4% $0.1700")
        .says("50k tokens 74.6% $0.5000");
    assert_eq!(page.0.matches("<line class=\"compaction\"").count(), 1);
}

#[test]
fn every_cost_by_a_stand_in_is_marked() {
    let (user, mut wire) = priced();
    user.configure("[prices.new]\nlike = 'k3'");
    wire.model = "new";
    tools(&wire, &["mcp__idle__a"]);
    prompt(&wire, "Go");
    step_with(&wire, [50_000, 0], || {
        wire.tool("Read", json!({}), json!({"output": "x".repeat(40_000)}))
    });
    step(&wire, [60_000, 0]);
    let viewer = Viewer::of(&user);
    let front = viewer.page("/");
    front.says("$0.33*").says("* Includes a stand-in");
    for page in [
        front.part("models"),
        front.part("sessions"),
        viewer.page("/session/s"),
        calls(&viewer, "/session/s").remove(1),
    ] {
        let text = page.text();
        assert!(text.contains('$'));
        assert_eq!(
            text.matches('$').count(),
            text.matches(" (stand-in)").count(),
            "{text}"
        );
    }
    let shown = user.run(&["show", "--session", "s"]).ok();
    shown.says(r#""cost_source":"stand_in""#);
}

fn has_no_miss(user: &User) {
    Viewer::of(user).page("/session/s").lacks("paid again");
}

#[test]
fn after_a_rewrite_only_what_it_kept_can_be_missed() {
    for (cause, rewrite, missed) in [
        ("undo", json!({"type": "context.undo", "count": 1}), "15k"),
        ("clear", json!({"type": "context.clear"}), "10k"),
        (
            "compaction",
            json!({"type": "context.apply_compaction", "compactedCount": 9}),
            "10k",
        ),
    ] {
        for cached in [15_000, 0] {
            let (user, wire) = priced();
            wire.record(json!({"type": "profile.bind", "systemPrompt": "s".repeat(40_000)}));
            prompt(&wire, &"a".repeat(20_000));
            prompt(&wire, &"b".repeat(80_000));
            step(&wire, [30_000, 10_000]);
            wire.record(rewrite.clone());
            prompt(&wire, &"c".repeat(80_000));
            step(&wire, [40_000 - cached, cached]);
            if cached > 0 {
                has_no_miss(&user);
            } else {
                let misses = Viewer::of(&user).page("/session/s").part("misses");
                misses.says(&format!("{cause} 1 call ≈ {missed} tokens"));
            }
        }
    }
}

#[test]
fn a_summary_is_new_text_also_where_every_prompt_is_kept() {
    let (user, wire) = priced();
    prompt(&wire, "Go");
    step(&wire, [140_000, 10_000]);
    wire.record(
        json!({"type": "context.apply_compaction", "compactedCount": 9, "keptUserMessageCount": 1}),
    );
    step(&wire, [6_000, 10_000]);
    has_no_miss(&user);
}

#[test]
fn a_compaction_can_miss_and_ends_the_pause() {
    let (user, mut wire) = priced();
    wire.record(json!({"type": "profile.bind", "systemPrompt": "s".repeat(40_000)}));
    prompt(&wire, "Go");
    step(&wire, [190_000, 10_000]);
    wire.age = Duration::from_mins(29);
    wire.record(json!({"type": "full_compaction.begin"}));
    let usage =
        json!({"inputOther": 201_000, "output": 0, "inputCacheRead": 0, "inputCacheCreation": 0});
    wire.record(
        json!({"type": "usage.record", "model": "alias", "usage": usage, "usageScope": "session"}),
    );
    wire.record(json!({"type": "context.apply_compaction", "compactedCount": 9}));
    wire.record(json!({"type": "full_compaction.complete"}));
    step(&wire, [12_000, 0]);
    let viewer = Viewer::of(&user);
    let misses = viewer.page("/session/s").part("misses");
    misses
        .says("pause 1 call ≈ 200k tokens")
        .says("compaction 1 call ≈ 10k tokens");
    calls(&viewer, "/session/s")[1].says("Cache miss: pause of 1 h 31 min.");
}

#[test]
fn a_call_without_counts_hides_no_miss() {
    let (user, mut wire) = priced();
    step(&wire, [190_000, 10_000]);
    step(&wire, [0, 0]);
    wire.age = Duration::from_mins(30);
    step(&wire, [201_000, 0]);
    let misses = Viewer::of(&user).page("/session/s").part("misses");
    misses.says("pause 1 call ≈ 200k tokens ≈ $1.80");
}

#[test]
fn pauses_are_not_blamed_where_there_is_no_cache() {
    let (user, mut wire) = priced();
    for _ in 0..4 {
        step(&wire, [5_000, 0]);
        wire.age -= Duration::from_mins(6);
    }
    let misses = Viewer::of(&user).page("/session/s").part("misses");
    misses.says("no cache reported 3 calls").lacks("pause");
}

#[test]
fn the_wait_for_a_retry_is_a_pause() {
    let (user, mut wire) = priced();
    step(&wire, [190_000, 10_000]);
    wire.event(json!({"type": "step.begin", "uuid": "late"}));
    wire.record(json!({"type": "turn.step.retrying", "statusCode": 429, "delayMs": 480_000}));
    wire.age -= Duration::from_mins(9);
    let usage =
        json!({"inputOther": 201_000, "output": 0, "inputCacheRead": 0, "inputCacheCreation": 0});
    wire.record(
        json!({"type": "usage.record", "model": "alias", "usage": usage, "usageScope": "turn"}),
    );
    wire.event(
        json!({"type": "step.end", "uuid": "late", "finishReason": "end_turn", "model": "a"}),
    );
    Viewer::of(&user)
        .page("/session/s")
        .says("cache miss: pause of 8 min");
}

#[test]
fn shares_are_of_the_billed_input() {
    let (user, wire) = priced();
    prompt(&wire, &"a".repeat(4_000));
    step(&wire, [4_000, 0]);
    let contents = Viewer::of(&user).page("/session/s").part("contents");
    contents
        .says("Prompts ≈ 1k 25.0%")
        .says("Not accounted for ≈ 3k 75.0%");
}
