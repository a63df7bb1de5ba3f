//! The journal keeps facts. Each destination gets them by its own settings, as they are when it first gets them.

use std::fs;
use std::time::Duration;

use serde_json::json;

use crate::support::*;

const PRICE: &str = "[prices.new-model]\ninput = 2.0\noutput = 0\ncache_read = 0";

/// The file names the user's own sink as `default`, and `other` as the destination `other`.
fn configure(user: &User, top: &str, other: &Sink, its_own: &str) {
    let (default, other) = (&user.sink.url, &other.url);
    user.configure(&format!(
        "endpoint = '{default}'\n{top}\n[destinations.other]\nendpoint = '{other}'\n{its_own}"
    ));
}

#[cfg(unix)]
#[test]
fn one_that_is_down_delays_no_other_and_each_has_its_own_settings() {
    let (user, other) = (User::new(), Sink::start(None));
    let its_own = "signals = ['logs']\nproject_labels = true";
    configure(&user, "headers = { x-key = 'company' }", &other, its_own);
    let wire = Writer::new(&user.home(), "s");
    (1..=3).for_each(|output| wire.call(output));
    user.sink.set(Mood::Status(503));
    let bridge = user.spawn(&["run"]);
    eventually("the calls", || other.received().calls().len() == 3);
    bridge.stop("TERM").ok();
    let status = user.status();
    let queued = |name: &str| &status["destinations"][name]["logs"]["queued"];
    assert_eq!([queued("default"), queued("other")], [3, 0]);

    user.sink.set(Mood::Accepting);
    let (here, there) = (user.export(&[]), other.take());
    here.assert_has(&[1, 2, 3]);
    assert!(there.points.is_empty() && there.calls().len() == 3);
    let (here, there) = (here.calls()[0], there.calls()[0]);
    assert_eq!(
        json!([here["project.name"], there["project.name"]]),
        json!([null, "project"])
    );
    assert_eq!(here["user.id"], there["user.id"]);
    let got_key = |sink: &Sink| {
        sink.log()
            .headers
            .iter()
            .any(|headers| headers.contains_key("x-key"))
    };
    assert!(got_key(&user.sink) && !got_key(&other));
}

#[test]
fn each_has_counters_of_its_own() {
    let (user, other) = (User::new(), Sink::start(None));
    configure(&user, "", &other, "naming = 'claude-code'");
    let wire = Writer::new(&user.home(), "s");
    wire.call(1);
    other.set(Mood::Status(401));
    user.run(&["export"]).exits(1).says("other");
    wire.call(2);
    other.set(Mood::Accepting);
    assert_eq!(
        user.export(&[]).increase("kimi_code.api_request.count"),
        2.0
    );
    assert_eq!(other.take().increase("claude_code.api_request.count"), 2.0);
}

#[test]
fn one_that_is_added_later_gets_history_by_its_since_deleted_sessions_too() {
    let (user, other) = (User::new(), Sink::start(None));
    let mut wire = Writer::new(&user.home(), "s");
    for days in [9, 2, 0] {
        wire.age = Duration::from_hours(24 * days);
        wire.call(days + 1);
    }
    assert_eq!(user.export(&[]).calls().len(), 3);
    fs::remove_dir_all(&wire.session).unwrap();
    configure(&user, "", &other, "since = '5d'");
    assert_eq!(user.export(&[]).logs, []);
    assert_eq!(other.take().distinct_outputs(), [1, 3]);
}

#[cfg(unix)]
#[test]
fn one_is_added_and_removed_while_running() {
    let (user, other) = (User::new(), Sink::start(None));
    let alone = format!("endpoint = '{}'", user.sink.url);
    user.configure(&alone);
    let wire = Writer::new(&user.home(), "s");
    let has = |sink: &Sink, calls: usize| {
        eventually("the calls", || sink.received().calls().len() >= calls)
    };
    wire.call(1);
    let bridge = user.spawn(&["run"]);
    has(&user.sink, 1);
    configure(&user, "", &other, "");
    has(&other, 1);
    wire.call(2);
    has(&other, 2);
    user.configure(&alone);
    eventually("the removal", || {
        user.status()["destinations"]["other"].is_null()
    });
    wire.call(3);
    bridge.stop("TERM").ok();
    user.sink.take().assert_has(&[1, 2, 3]);
    assert_eq!(other.received().distinct_outputs(), [1, 2]);

    configure(&user, "", &other, "");
    assert_eq!(user.export(&[]).logs, []);
    other.take().assert_has(&[1, 2, 3]);
}

#[test]
fn resend_to_one_leaves_the_other_alone() {
    let (user, other) = (User::new(), Sink::start(None));
    configure(&user, "", &other, "");
    Writer::new(&user.home(), "s").call(1);
    user.export(&[]);
    let first = other.take();
    user.run(&["resend", "--since", "all", "--to", "other"])
        .ok();
    assert_eq!(
        (user.export(&[]).logs, other.take().logs),
        (vec![], first.logs)
    );
    user.run(&["resend", "--to", "nowhere"])
        .says("choose from default, other");
}

#[test]
fn a_call_that_was_not_yet_sent_gets_todays_price_and_labels() {
    let user = User::new();
    let mut wire = Writer::new(&user.home(), "s");
    (wire.age, wire.model) = (Duration::from_hours(20 * 24), "new-model");
    wire.call(1);
    assert_eq!(user.export(&["--since", "6d"]).logs, []);
    user.configure(&format!("project_labels = true\n{PRICE}"));
    let sent = user
        .export(&[])
        .table("api_request", &["cost_usd", "project.name"]);
    assert_eq!(sent, json!([[0.002, "project"]]));
}

#[test]
fn a_new_endpoint_gets_todays_settings() {
    let (user, other) = (User::new(), Sink::start(None));
    let mut wire = Writer::new(&user.home(), "s");
    wire.model = "new-model";
    wire.call(1);
    let keys = ["cost_usd", "user.email", "project.name"];
    user.configure("user_email = 'dev@example.com'\nproject_labels = true");
    let first = user.export(&[]).table("api_request", &keys);
    assert_eq!(first, json!([[null, "dev@example.com", "project"]]));
    user.configure(&format!("endpoint = '{}'\n{PRICE}", other.url));
    user.run(&["resend", "--since", "all"]).ok();
    assert_eq!(
        other.take().table("api_request", &keys),
        json!([[0.002, null, null]])
    );
}

#[test]
fn the_health_gauges_tell_them_apart() {
    let (user, other) = (
        User::new().with("OTEL_METRIC_EXPORT_INTERVAL", 50),
        Sink::start(None),
    );
    configure(&user, "", &other, "signals = ['logs']");
    other.set(Mood::Status(401));
    Writer::new(&user.home(), "s").call(1);
    let _bridge = user.spawn(&["run"]);
    let queued = |destination| {
        let sent = user.sink.received();
        let series = sent.series(
            "kimi_otel.queued",
            &[("destination", destination), ("signal", "logs")],
        );
        series.concat().last().map(|point| point.value)
    };
    eventually("both queues", || {
        [queued("default"), queued("other")] == [Some(0.0), Some(1.0)]
    });
}

#[test]
fn a_queue_stays_with_its_endpoint_however_the_file_is_rearranged() {
    let (user, other) = (User::new(), Sink::start(None));
    let (here, there) = (&user.sink.url, &other.url);
    let named = |name: &str, url: &str| format!("[destinations.{name}]\nendpoint = '{url}'\n");
    let files = [
        format!("endpoint = '{here}'\n{}", named("a", there)),
        format!("endpoint = '{there}'\n{}", named("a", here)),
        named("a", there) + &named("b", here),
        format!(
            "endpoint = '{here}'\nsignals = ['logs']\n{}signals = ['metrics']\n{}signals = ['logs', 'metrics']",
            named("c", here),
            named("b", there)
        ),
    ];
    let wire = Writer::new(&user.home(), "s");
    for (output, file) in (1..).zip(files) {
        user.configure(&file);
        wire.call(output);
        // So the two queues differ.
        other.set(if output == 1 {
            Mood::Status(401)
        } else {
            Mood::Accepting
        });
        user.run(&["export"]);
    }
    let sent = user.sink.take();
    sent.assert_has(&[1, 2, 3, 4]);
    assert_eq!(sent.calls().len(), 4);
    other.take().assert_has(&[1, 2, 3, 4]);
}

#[test]
fn an_endpoint_that_the_file_does_not_have_takes_nothing_from_its_queues() {
    for command in [&["export"][..], &["resend", "--since", "all"]] {
        let (user, other) = (User::new(), Sink::start(None));
        user.configure(&format!("endpoint = '{}'", user.sink.url));
        Writer::new(&user.home(), "s").call(1);
        user.sink.set(Mood::Status(401));
        user.run(&["export"]).exits(1);
        user.run(&[command, &["--endpoint", &other.url]].concat())
            .ok();
        assert_eq!(other.take().distinct_outputs(), [1]);
        assert_eq!(user.status()["signals"]["logs"]["queued"], 1);
        user.sink.set(Mood::Accepting);
        user.export(&[]).assert_has(&[1]);
    }
}

#[cfg(unix)]
#[test]
fn half_a_file_is_not_taken_up() {
    let (user, other) = (User::new(), Sink::start(None));
    let with_email = "user_email = 'dev@example.com'";
    configure(&user, with_email, &other, "user_email = ''");
    let bridge = user.spawn(&["run"]);
    eventually("the start", || bridge.output().contains("following"));
    configure(&user, with_email, &other, "");
    Writer::new(&user.home(), "s").call(1);
    std::thread::sleep(Duration::from_millis(500));
    configure(&user, with_email, &other, "user_email = ''");
    eventually("the call", || !other.received().calls().is_empty());
    assert!(!format!("{:?}", other.take()).contains("dev@example.com"));
    assert!(!bridge.output().contains("has changed"));
}
