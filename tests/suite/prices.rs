//! Which price a call gets, and how one that comes late still arrives.

use std::time::Duration;

use kimi_otel::model::Millis;
use serde_json::{Value, json};

use crate::support::*;

/// A dollar for each token of output.
const PRICE: &str = "[prices.new-model]\ninput = 0\noutput = 1e6\ncache_read = 0";
const DAY: Duration = Duration::from_hours(24);

fn wire_of(user: &User, session: &str, model: &'static str) -> Writer {
    let mut wire = Writer::new(&user.home(), session);
    wire.model = model;
    wire
}

/// The cost and the provider of a call's span, when the alias leads to `configured` at `url`.
fn through(url: &str, configured: &str, model: &'static str) -> Value {
    let user = User::new();
    write(
        &user.home().join("config.toml"),
        format!(
            "[providers.p]\nbase_url = '{url}'\n[models.alias]\nprovider = 'p'\nmodel = '{configured}'"
        ),
    );
    wire_of(&user, "s", model).call(0);
    let sent = user.export(&["--final", ALL_SIGNALS[0], ALL_SIGNALS[1]]);
    assert!(!format!("{sent:?}").contains(CANARY));
    let chat = sent.spans.iter().find(|span| span.name.starts_with("chat"));
    let found = chat.unwrap().pick(&["cost_usd", "gen_ai.provider.name"]);
    assert_eq!(
        user.status()["unpriced_calls"],
        u64::from(found[0].is_null())
    );
    found
}

#[test]
fn a_known_host_gives_its_own_price_and_its_name() {
    let opus = "anthropic/claude-opus-4.7";
    let keyed = format!("https://{CANARY}@openrouter.ai/{CANARY}");
    assert_eq!(through(&keyed, opus, opus), json!([0.006, "openrouter"]));
    let glm = |url, configured| through(url, configured, "glm-5.2");
    let abroad = glm("https://api.z.ai/api/paas/v4", "glm-5.2");
    let mainland = glm("https://open.bigmodel.cn/api/paas/v4", "glm-5.2");
    assert!(abroad[0].as_f64() > mainland[0].as_f64() && abroad[1] == "z_ai");

    let as_before = json!([mainland[0], "unknown"]);
    assert_eq!(glm("https://api.z.ai.example.com", "glm-5.2"), as_before);
    assert_eq!(
        glm("https://api.z.ai", "an-alias-that-has-moved"),
        as_before
    );
    assert_eq!(
        glm("https://api.openai.com", "glm-5.2"),
        json!([null, "openai"])
    );
}

#[test]
fn a_stand_in_is_marked_and_gives_way_to_a_real_price() {
    let user = User::new();
    user.configure("[prices]\nnew-model.like = 'k3'\n'kimi-k2.5'.like = 'k3'\nlost.like = 'lost'");
    for (output, model) in (1..).zip(["new-model", "kimi-k2.5", "lost"]) {
        wire_of(&user, model, model).call(output);
    }
    let sent = user.export(&[]);
    let mut calls = sent.calls();
    calls.sort_by_key(|call| call["output_tokens"].as_u64());
    let sources: Vec<_> = calls.iter().map(|call| &call["cost_source"]).collect();
    assert_eq!(sources, ["stand_in", "list", "none"]);
    assert_eq!(
        sent.total("cost.usage", &[("cost_source", "stand_in")]),
        0.003_615
    );
}

#[test]
fn a_dated_price_lasts_from_its_day_until_the_next() {
    let user = User::new();
    let from = |days: u32, dollars| {
        let day = &(Millis::now() - DAY * days).iso().to_string()[..10];
        format!(
            "[[prices.new-model]]\nfrom = {day}\ninput = 0\noutput = {dollars}e6\ncache_read = 0\n"
        )
    };
    user.configure(&[from(2, 5), from(6, 3)].concat());
    let mut wire = wire_of(&user, "s", "new-model");
    for days in [8, 4, 0] {
        wire.age = DAY * days;
        wire.call(1);
    }
    let costs = user.export(&[]).table("api_request", &["cost_usd"]);
    assert_eq!(costs, json!([[null], [3.0], [5.0]]));
}

#[test]
fn a_price_that_is_not_clear_is_refused() {
    let user = User::new();
    for (price, problem) in [
        ("[prices.a]\nlike = 'k3'\ninput = 1", "no rates beside it"),
        ("[prices.a]\nlike = 3", "a model's id"),
        ("[prices.a]\nlike = 'k3'\nfrom = 'May'", "takes a date"),
        (
            "[[prices.a]]\nlike = 'b'\n[[prices.a]]\nlike = 'c'",
            "the same day",
        ),
    ] {
        user.configure(price);
        user.run(&["report"]).exits(2).says(problem);
    }
}

#[test]
fn a_late_price_arrives_once_and_is_dated_when_it_is_sent() {
    let user = User::new();
    let mut wire = wire_of(&user, "s", "new-model");
    for (age, output) in [(DAY * 30, 100), (Duration::ZERO, 1), (Duration::ZERO, 2)] {
        wire.age = age;
        wire.call(output);
    }
    let calls = user.export(&[]);
    let unpriced = |signal: &str| {
        let status = &user.status()["signals"][signal];
        json!([status["unpriced_calls"], status["calls"]])
    };
    assert_eq!(
        [unpriced("logs"), unpriced("metrics")],
        [json!([3, 3]), json!([2, 2])]
    );

    let priced_at = Millis::now().nanos();
    user.configure(&format!("events = ['api_request']\nsince = '1d'\n{PRICE}"));
    let late = user.export(&[]);
    assert_eq!(late.logs.len(), 3);
    for (call, added) in calls.calls().iter().zip(late.events("cost_adjustment")) {
        assert_eq!(
            added.pick(&["call.uid", "call.timestamp", "session.id"]),
            call.pick(&["log.record.uid", "event.timestamp", "session.id"])
        );
        assert_eq!(added["cost_usd"].as_f64(), call["output_tokens"].as_f64());
        assert!(added.time > priced_at && added["output_tokens"].is_null());
    }
    assert!(late.logs.is_sorted_by(|a, b| a.time < b.time));
    // The old call was history to the counters, and drew no rise either.
    assert_eq!(late.increase("cost.usage"), 3.0);
    assert_eq!(
        [unpriced("logs"), unpriced("metrics")],
        [json!([0, 3]), json!([0, 2])]
    );

    user.configure(&PRICE.replace("1e6", "7e6"));
    let again = user.export(&[]);
    assert_eq!((again.logs.len(), again.increase("cost.usage")), (0, 0.0));
    user.run(&["resend", "--since", "all"]).ok();
    assert_eq!(
        user.sink.take().events("cost_adjustment"),
        late.events("cost_adjustment")
    );
}

#[test]
fn only_the_endpoint_that_got_a_call_unpriced_is_made_up_to() {
    let (user, other) = (User::new(), Sink::start(None));
    wire_of(&user, "s", "new-model").call(1);
    user.export(&[]);
    user.configure(PRICE);
    user.run(&["export", "--endpoint", &other.url]).ok();
    assert_eq!(other.take().logs, []);
    user.run(&["resend", "--since", "all", "--endpoint", &other.url])
        .ok();
    let there = other.take();
    assert_eq!(
        (there.logs.len(), &there.logs[0]["cost_usd"]),
        (1, &json!(1.0))
    );
    assert_eq!(
        user.export(&[]).table("cost_adjustment", &["cost_usd"]),
        json!([[1.0]])
    );
}

#[test]
fn an_adjustment_goes_after_an_older_backlog() {
    let user = User::new();
    let mut wire = wire_of(&user, "s", "new-model");
    wire.age = DAY * 3;
    wire.call(1);
    user.export(&[]);
    wire.age = DAY * 2;
    wire.call(2);
    user.configure(PRICE);
    // It has not read the backlog.
    user.run(&["resend"]).ok();
    let sent = user.export(&[]);
    assert_eq!(sent.table("cost_adjustment", &["cost_usd"]), json!([[1.0]]));
    assert!(sent.logs.is_sorted_by_key(|log| log.time));

    user.run(&["resend", "--since", "all"]).ok();
    assert_eq!(user.sink.take().logs[1..], sent.logs);
}

#[test]
fn an_adjustment_outlasts_a_refusal_and_an_outage_unchanged() {
    for mood in [
        Mood::Refusing("cost_adjustment"),
        Mood::LosingReplies,
        Mood::Status(401),
    ] {
        let user = User::new();
        user.configure("signals = ['logs']");
        let wire = wire_of(&user, "s", "new-model");
        wire.call(1);
        user.export(&[]);
        user.configure(&format!("signals = ['logs']\n{PRICE}"));
        user.sink.set(mood);
        let bridge = user.spawn(&["run"]);
        eventually("a failure", || {
            !user.status()["signals"]["logs"]["last_error"].is_null()
        });
        drop(bridge);
        user.sink.set(Mood::Accepting);
        user.run(&["resend"]).ok();
        let mut sent = user.export(&[]).logs;
        sent.dedup();
        assert_eq!((sent.len(), &sent[0]["cost_usd"]), (1, &json!(1.0)));
        assert_eq!(user.export(&[]).logs, []);
    }
}

#[test]
fn an_adjustment_waits_until_calls_are_selected() {
    let user = User::new();
    wire_of(&user, "s", "new-model").call(1);
    user.export(&[]);
    user.configure(PRICE);
    assert_eq!(user.export(&["--events", "tool_result"]).logs, []);
    assert_eq!(user.status()["signals"]["logs"]["queued"], 0);
    assert_eq!(user.export(&[]).events("cost_adjustment").len(), 1);
}

#[test]
fn a_call_that_was_stored_with_no_provider_takes_that_of_its_alias_today() {
    let (user, opus) = (User::new(), "anthropic/claude-opus-4.7");
    let lead_to = |model: &str| {
        let alias =
            format!("[models.alias]\nbase_url = 'https://openrouter.ai'\nmodel = '{model}'");
        write(&user.home().join("config.toml"), alias);
    };
    wire_of(&user, "s", opus).call(0);
    let first = user.export(&[]);
    lead_to("another");
    assert_eq!(user.export(&[]).logs, []);
    assert_eq!(user.status()["unpriced_calls"], 1);
    lead_to(opus);
    let late = user.export(&[]);
    assert_eq!(user.status()["unpriced_calls"], 0);
    assert_eq!(
        late.table("cost_adjustment", &["cost_usd"]),
        json!([[0.006]])
    );
    assert_eq!(late.increase("cost.usage"), 0.006);
    lead_to("another");
    user.run(&["resend", "--since", "all"]).ok();
    assert_eq!(user.sink.take().logs, [first.logs, late.logs].concat());
}

#[test]
fn what_is_owed_stays_with_its_endpoint_when_a_destination_moves() {
    let (mut user, other) = (User::new(), Sink::start(None));
    user.variables.clear();
    let send_to = |sink: &Sink, price: &str| {
        user.configure(&format!("endpoint = '{}'\n{price}", sink.url));
        user.run(&["export"]).ok();
        let (sent, status) = (sink.take(), user.status());
        let of = |key| ["logs", "metrics"].map(|signal| status["signals"][signal][key].clone());
        let costs = sent.table("cost_adjustment", &["cost_usd"]);
        json!([
            costs,
            sent.increase("cost.usage"),
            of("unpriced_calls"),
            of("calls")
        ])
    };
    let wire = wire_of(&user, "s", "new-model");
    wire.call(1);
    assert_eq!(send_to(&user.sink, ""), json!([[], 0.0, [1, 1], [1, 1]]));
    assert_eq!(send_to(&other, ""), json!([[], 0.0, [0, 0], [0, 0]]));
    wire.call(10);
    send_to(&other, "");
    assert_eq!(
        send_to(&other, PRICE),
        json!([[[10.0]], 10.0, [0, 0], [1, 1]])
    );
    assert_eq!(
        send_to(&user.sink, PRICE),
        json!([[[1.0]], 1.0, [0, 0], [1, 1]])
    );
}

#[test]
fn init_offers_a_stand_in_before_the_first_call_and_names_one_that_is_mistyped() {
    let user = User::new().with("KIMI_OTEL_CONFIG", "own.toml");
    write(
        &user.home().join("config.toml"),
        "[models.alias]\nmodel = 'kimi-for-coding'",
    );
    user.run(&["init", "--yes"])
        .ok()
        .says("kimi-k2.7-code stands in")
        .says("statusline --config");
    wire_of(&user, "s", "kimi-for-coding").call(1);
    assert_eq!(user.export(&[]).calls()[0]["cost_source"], "stand_in");

    write(
        &user.path("own.toml"),
        "[prices.kimi-for-coding]\nlike = 'kimi-k27'",
    );
    for command in [&["doctor"][..], &["init", "--yes"]] {
        let said = user.run(command).says("its stand-in kimi-k27 has no price");
        assert!(!said.out.contains("[prices."), "{}", said.out);
    }
}

#[test]
fn what_is_excluded_or_forgotten_gets_no_late_price() {
    let user = User::new();
    for (output, name) in [(1, "kept"), (10, "excluded"), (100, "forgotten")] {
        let wire = wire_of(&user, name, "new-model");
        wire.works_in(&format!("/work/{name}"));
        wire.call(output);
    }
    user.export(&[]);
    user.run(&["forget", "--session", "forgotten"]).ok();
    for (exclude, cost) in [("['/work/excluded']", 1.0), ("[]", 10.0)] {
        user.configure(&format!("exclude = {exclude}\n{PRICE}"));
        let sent = user.export(&[]);
        assert_eq!(
            sent.table("cost_adjustment", &["cost_usd"]),
            json!([[cost]])
        );
        assert_eq!(sent.increase("cost.usage"), cost);
    }
}

#[test]
fn a_spent_quota_is_counted_apart_from_a_wrong_key() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    for words in ["The usage limit has been reached", "Invalid key"] {
        wire.record(json!({"type": "turn.prompt", "origin": {"kind": "user"}}));
        let message = format!("{words} {CANARY}");
        let error = json!({"code": "provider.auth_error", "message": message, "details": {"statusCode": 403}});
        wire.record(json!({"type": "turn.ended", "reason": "failed", "error": error}));
    }
    let sent = user.export(&["--final"]);
    assert_eq!(sent.events("api_error").len(), 2);
    for kind in ["quota", "auth"] {
        assert_eq!(sent.total("api_error.count", &[("error_kind", kind)]), 1.0);
        assert!(sent.logs.iter().any(|log| log["error_kind"] == kind));
    }
    assert!(!format!("{sent:?}").contains(CANARY));
}

#[test]
fn init_takes_a_stand_in_only_when_told_to_and_what_it_prints_makes_no_call_free() {
    let user = User::new();
    wire_of(&user, "a", "kimi-for-coding").call(1);
    wire_of(&user, "b", "mine").call(2);
    let totals = || user.run(&["report", "--json"]).ok().json()["totals"].clone();
    let init = ["init", "--endpoint", &user.sink.url, "--name", "company"];
    let printed = user
        .run(&init)
        .ok()
        .says("Metrics begin now")
        .says("[status_line]")
        .out;
    assert_eq!(totals()["unpriced_calls"], 2);

    user.run(&[&init[..], &["--yes"]].concat())
        .ok()
        .says("kimi-k2.7-code stands in");
    assert_eq!(totals()["stand_in_cost_usd"], 0.001_334);

    let stub = printed
        .lines()
        .skip_while(|line| !line.contains("[prices.mine]"));
    user.configure(&Vec::from_iter(stub.take(2)).join("\n"));
    user.run(&["prices"])
        .ok()
        .says("none, nor has A-SIMILAR-MODEL");
}

#[test]
fn status_gives_the_unpriced_share_of_what_was_sent() {
    let user = User::new();
    let mut old = Writer::new(&user.home(), "old");
    old.age = DAY * 9;
    (1..=8).for_each(|output| old.call(output));
    Writer::new(&user.home(), "priced").call(9);
    wire_of(&user, "unpriced", "new-model").call(10);
    user.export(&["--since", "1d"]);
    user.run(&["status"])
        .ok()
        .says("1 of the 2 call(s) that it has got (50.0%)");
}

#[test]
fn a_person_is_named_by_flag_or_variable() {
    let user = User::new()
        .with("KIMI_OTEL_USER_ID", "ci")
        .with("KIMI_OTEL_USER_EMAIL", "a@b.test");
    user.configure("resource_attributes = { 'user.id' = 'other' }");
    Writer::new(&user.home(), "s").call(1);
    let sent = user.export(&["--user-email", "c@d.test"]);
    for item in sent.logs.iter().chain(&sent.points) {
        assert_eq!(
            item.pick(&["user.id", "user.email"]),
            json!(["ci", "c@d.test"])
        );
        assert_eq!(item.resource["user.id"], "ci");
    }
}
