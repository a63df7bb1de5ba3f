//! An endpoint that refuses some items, or answers oddly, costs no others.

use crate::support::*;

const CALLS: &str = "api_request.count";

#[test]
fn one_refused_call_takes_no_neighbour_with_it() {
    for protocol in ["http/protobuf", "grpc"] {
        let user = User::new().with("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
        let mut wire = Writer::new(&user.home(), "s");
        for output in 1..=1000 {
            wire.model = if output == 50 {
                "odd-model"
            } else {
                "kimi-k2.5"
            };
            wire.call(output);
        }
        user.sink.set(Mood::Refusing("odd-model"));
        user.run(&["export"]).exits(1);
        let sent = user.sink.received();
        assert_eq!((sent.calls().len(), sent.increase(CALLS)), (999, 999.0));
        assert_eq!(user.status()["signals"]["logs"]["refused"], 1);
        assert!(user.sink.log().headers.len() < 80);

        user.sink.set(Mood::Accepting);
        user.run(&["resend"]).ok();
        let sent = user.export(&[]);
        sent.assert_has(&Vec::from_iter(1..=1000));
        assert_eq!(sent.calls().len(), 1000);
    }
}

#[test]
fn refusing_everything_costs_few_requests_and_loses_nothing() {
    let user = User::new();
    let wires: Vec<_> = (0..100)
        .map(|number| Writer::new(&user.home(), &format!("s{number}")))
        .collect();
    (1..=5000).for_each(|output| wires[output as usize % 100].call(output));
    user.sink.set(Mood::Status(400));
    user.run(&["export"]).exits(1);
    let requests = user.sink.log().headers.len();
    assert!(requests < 400, "{requests}");

    user.sink.set(Mood::Accepting);
    user.run(&["resend"]).ok();
    user.export(&[]).assert_has(&Vec::from_iter(1..=5000));
}

#[test]
fn an_endpoint_that_takes_200_points_gets_them_all_and_its_limit_is_remembered() {
    let user = User::new();
    (1..=200).for_each(|output| Writer::new(&user.home(), &format!("s{output}")).call(output));
    user.sink.set(Mood::MostPoints(200));
    let sent = user.export(&["--signals", "metrics"]);
    assert_eq!(sent.increase(CALLS), 200.0);
    let log = user.sink.log();
    let refused = log.headers.len() - log.bodies.len();
    assert!(refused < 15, "{refused} of {}", log.headers.len());
}

#[test]
fn any_success_but_a_web_page_is_an_acknowledgement() {
    const HTML: &[(&str, &str)] = &[("content-type", "text/html")];
    const JSON: &[(&str, &str)] = &[("content-type", "application/json")];
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    let answers = [
        (Mood::Answering(200, &[], b"OK"), 0),
        (Mood::Answering(200, JSON, b"\"OK\""), 0),
        (Mood::Answering(200, JSON, b"null"), 0),
        (Mood::Answering(204, HTML, b""), 0),
        (Mood::Answering(200, HTML, b"<html>Sign in</html>"), 1),
    ];
    for (output, (mood, queued)) in (1..).zip(answers) {
        wire.call(output);
        user.sink.set(mood);
        user.run(&["export", "--signals", "logs"]).exits(queued);
        assert_eq!(user.status()["signals"]["logs"]["queued"], queued);
    }
}

#[cfg(unix)]
#[test]
fn requests_grow_again_after_an_overload() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.call(1);
    user.sink.set(Mood::Status(503));
    let _bridge = user.spawn(&["run", "--signals", "logs"]);
    eventually("three failures", || user.sink.log().headers.len() >= 3);
    (2..=500).for_each(|output| wire.call(output));
    user.sink.set(Mood::Accepting);
    eventually("the backlog", || user.sink.log().received.logs.len() == 500);
    assert!(user.sink.log().bodies.len() < 20);
}
