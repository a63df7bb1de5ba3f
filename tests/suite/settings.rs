//! Where settings come from, and what they change.

use std::time::Duration;

use serde_json::json;

use crate::support::*;

#[test]
fn a_flag_beats_the_file_which_beats_otel_variables() {
    let (user, in_file, in_flag) = (
        User::with_case("a-requests"),
        Sink::start(None),
        Sink::start(None),
    );
    user.configure(&format!("endpoint = '{}'", in_file.url));
    user.run(&["export", "--state-dir", "one"]).ok();
    user.run(&["export", "--state-dir", "two", "--endpoint", &in_flag.url])
        .ok();
    assert_eq!(
        [&user.sink, &in_file, &in_flag].map(|sink| sink.take().calls().len()),
        [0, 1, 1]
    );
}

#[test]
fn a_bad_setting_exits_2_and_is_named() {
    let user = User::new();
    for (toml, words) in [
        ("endpiont = 'x'", "unknown key `endpiont`"),
        ("[logs]\nsince = '1d'", "unknown key `logs.since`"),
        ("\nendpoint = ", "line 2"),
        ("endpoint = 'http://[bad'", "`endpoint` in"),
        (
            "events = ['api_requests']",
            "`api_requests` is not one of api_request,",
        ),
        ("since = 'last week'", "neither a date"),
        (
            "exclude = ['/work/*']",
            "patterns and variables are not supported",
        ),
        ("[prices.kimi-k2.5]\ninput = 1", "with the quotes"),
        (
            "[prices.a]\ninput = -1\noutput = 1\ncache_read = 1",
            "negative",
        ),
    ] {
        user.configure(toml);
        user.run(&["export"]).exits(2).says(words);
    }
    assert!(!user.journal().exists());
}

#[test]
fn a_variable_for_another_program_does_not_stop_a_report() {
    let user = User::with_case("a-requests").with("OTEL_EXPORTER_OTLP_PROTOCOL", "carrier/pigeon");
    user.run(&["report"]).ok();
    user.run(&["export"])
        .exits(2)
        .says("OTEL_EXPORTER_OTLP_PROTOCOL");
}

#[test]
fn standard_variables_shape_what_is_sent() {
    let user = User::with_case("a-requests")
        .with("OTEL_RESOURCE_ATTRIBUTES", "team=a%20b,model=mine")
        .with("OTEL_SERVICE_NAME", "mine")
        .with("OTEL_TRACES_EXPORTER", "otlp")
        .with("OTEL_METRICS_INCLUDE_SESSION_ID", false);
    let sent = user.export(&[]);
    let (call, point) = (sent.calls()[0], sent.series("token.usage", &[])[0][0]);
    assert_eq!(
        call.pick(&["team", "model", "agent_id"]),
        json!(["a b", "kimi-k2.5", "main"])
    );
    assert_eq!(
        point.pick(&["team", "session.id", "agent_id"]),
        json!(["a b", null, null])
    );
    assert_eq!(
        (&call.resource["service.name"], sent.spans.len()),
        (&json!("mine"), 2)
    );
}

#[test]
fn claude_codes_naming_covers_every_event_and_metric() {
    let sent = User::with_case("c-tools").printed(&["--naming", "claude-code"]);
    for item in sent.logs.iter().chain(
        sent.points
            .iter()
            .filter(|point| !point.name.starts_with("gen_ai.")),
    ) {
        assert!(
            item.name.starts_with("claude_code.")
                && item.resource["service.name"] == "claude-code"
                && item["app.name"] == "kimi-code"
        );
    }
    assert_eq!(sent.series("claude_code.token.usage", &[]).len(), 4);
}

#[test]
fn project_labels_are_off_unless_asked_for() {
    let user = User::new();
    write(
        &user.path("shop/.git/config"),
        format!("[remote \"origin\"]\n\turl = https://me:{TOKEN}@example.com/acme/shop.git\n"),
    );
    let wire = Writer::new(&user.home(), "s");
    wire.works_in(user.path("shop/api").to_str().unwrap());
    wire.call(1);
    let keys = ["project.name", "vcs.repository.url.full"];
    assert_eq!(
        user.printed(&[]).table("api_request", &keys),
        json!([[null, null]])
    );
    assert_eq!(
        user.printed(&["--project-labels"])
            .table("api_request", &keys),
        json!([["api", "https://example.com/acme/shop"]])
    );
}

#[test]
fn history_opens_a_series_and_is_left_out_of_deltas() {
    for (temporality, values) in [("cumulative", &[100.0, 101.0][..]), ("delta", &[1.0])] {
        let user = User::new().with(
            "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE",
            temporality,
        );
        let wire = Writer {
            age: Duration::from_hours(2),
            ..Writer::new(&user.home(), "s")
        };
        wire.call(100);
        Writer {
            age: Duration::ZERO,
            ..wire
        }
        .call(1);
        let sent = user.export(&[]);
        assert_eq!(
            sent.series("token.usage", &[("type", "output")])[0]
                .iter()
                .map(|point| point.value)
                .collect::<Vec<_>>(),
            values
        );
    }
}

#[test]
fn the_demo_touches_no_state_and_no_endpoint() {
    let user = User::new();
    let printed = user
        .run(&[
            "export",
            "--stdout",
            "--home",
            repository("fixtures/demo").to_str().unwrap(),
        ])
        .ok();
    assert_eq!(Received::from_lines(&printed.out).calls().len(), 33);
    assert!(files_under(user.dir.path()).is_empty() && user.sink.log().headers.is_empty());
}

/// The user's sink is `default` and demands a token. The other is `local`.
fn with_two_destinations() -> (User, Sink) {
    let (user, local) = (
        User::new().with("KIMI_OTEL_TOKEN", TOKEN),
        Sink::start(None),
    );
    user.sink.log().demands = Some(format!("Bearer {TOKEN}"));
    user.configure(&format!(
        "endpoint = '{}'\nuser_email = 'me@example.com'\n\
         [destinations.local]\nendpoint = '{}'\nsignals = ['logs']\nproject_labels = true",
        user.sink.url, local.url
    ));
    Writer::new(&user.home(), "s").call(1);
    (user, local)
}

#[test]
fn a_named_destination_has_its_own_labels_and_gets_no_other_ones_token() {
    let (user, local) = with_two_destinations();
    let (there, here) = (user.export(&[]), local.take());
    let labels = |sent: &Received| sent.table("api_request", &["user.email", "project.name"]);
    assert_eq!(labels(&there), json!([["me@example.com", null]]));
    assert_eq!(labels(&here), json!([["me@example.com", "project"]]));
    assert!(here.points.is_empty() && !there.points.is_empty());
    assert!(
        local
            .log()
            .headers
            .iter()
            .all(|headers| !headers.contains_key("authorization"))
    );
}

#[test]
fn the_endpoint_flag_and_resend_pick_one_destination() {
    let (user, local) = with_two_destinations();
    let calls = || [&user.sink, &local].map(|sink| sink.take().calls().len());
    user.run(&["export", "--endpoint", &local.url]).ok();
    assert_eq!(calls(), [0, 1]);
    user.run(&["export"]).ok();
    assert_eq!(calls(), [1, 0]);
    user.run(&["resend", "--to", "local", "--since", "all"])
        .ok();
    assert_eq!(calls(), [0, 1]);
    user.run(&["resend", "--to", "locale"])
        .exits(2)
        .says("default, local");
}

#[test]
fn status_and_doctor_tell_destinations_apart() {
    let (user, local) = with_two_destinations();
    local.set(Mood::Status(401));
    user.run(&["export", "--events", "api_request"]).exits(1);
    let status = user.status();
    let queued = |name: &str| &status["destinations"][name]["logs"]["queued"];
    assert_eq!((queued("default"), queued("local")), (&json!(0), &json!(1)));
    assert_eq!(status["signals"], status["destinations"]["default"]);
    user.run(&["status"])
        .ok()
        .says(&format!("logs (local)   {}", local.url));
    user.run(&["doctor"])
        .exits(1)
        .says("destinations.local.project_labels true")
        .says(&format!("ok      logs: {}", user.sink.url))
        .says(&format!("PROBLEM logs (local): {}", local.url));
}

#[test]
fn status_and_doctor_say_that_a_running_bridge_has_kept_its_settings() {
    let user = User::with_case("a-requests");
    user.configure("state_dir = 'elsewhere'");
    let bridge = user.spawn(&["run"]);
    eventually("the call", || user.sink.received().calls().len() == 1);
    user.configure("state_dir = 'elsewhere'\nexclude = [");
    eventually("the problem", || {
        user.status()["config_problem"].is_string()
    });
    user.run(&["status"])
        .ok()
        .says("the configuration is invalid")
        .says("the old ones are kept")
        .says("calls          1");
    user.run(&["doctor"]).exits(1).says("keeps its old ones");
    drop(bridge);
    assert!(user.status()["config_problem"].is_null());
}

#[test]
fn since_all_undoes_the_files_limit() {
    let user = User::with_case("a-requests");
    user.configure("since = 2200-01-01");
    assert_eq!(user.printed(&[]).calls().len(), 0);
    assert_eq!(user.printed(&["--since", "all"]).calls().len(), 1);
    assert_eq!(
        user.run(&["report", "--csv", "--since", "all"]).ok().out,
        user.run(&["report", "--csv"]).out
    );
}
