//! `run`.
#![cfg(unix)]

use std::fs;

use crate::support::*;

fn await_calls(user: &User, count: usize) {
    eventually("the calls", || user.sink.received().calls().len() >= count);
}

#[test]
fn it_follows_a_home_that_appears_later_or_is_replaced_and_flushes_at_a_signal() {
    for signal in ["TERM", "INT"] {
        let user = User::new();
        let bridge = user.spawn(&["run"]);
        eventually("the start", || bridge.output().contains("following"));
        Writer::new(&user.home(), "first").call(1);
        await_calls(&user, 1);
        fs::remove_dir_all(user.home()).unwrap();
        let wire = Writer::new(&user.home(), "second");
        wire.call(2);
        await_calls(&user, 2);
        assert_eq!(user.status()["running"], true);
        wire.call(3);
        bridge.stop(signal).ok().says("sent 3 log records");
        let sent = user.sink.take();
        sent.assert_has(&[1, 2, 3]);
        assert!(
            sent.series("token.usage", &[])
                .iter()
                .all(|points| points[0].value == 0.0 && points.is_sorted_by(|a, b| a.time < b.time))
        );
        assert_eq!(user.status()["running"], false);
    }
}

#[test]
fn writes_that_give_no_event_are_found_by_polling() {
    let user = User::new();
    let watched = Writer::new(&user.home(), "s");
    // A watch on the folder does not see a write through a link in another.
    fs::hard_link(&watched.wire, user.path("elsewhere")).unwrap();
    let bridge = user.spawn(&["run"]);
    eventually("the start", || bridge.output().contains("following"));
    Writer {
        wire: user.path("elsewhere"),
        ..watched
    }
    .call(1);
    await_calls(&user, 1);
    assert_eq!(user.sink.take().distinct_outputs(), [1]);
}

#[test]
fn health_goes_out_at_each_interval() {
    let user = User::new().with("OTEL_METRIC_EXPORT_INTERVAL", 50);
    let wire = Writer::new(&user.home(), "s");
    wire.append("not json\n");
    wire.call(1);
    user.sink
        .set(Mood::Only(&[kimi_otel::model::Signal::Metrics]));
    let _bridge = user.spawn(&["run"]);
    eventually("the counters", || {
        user.sink.received().total("api_request.count", &[]) == 1.0
    });
    let sent = user.sink.take();
    assert_eq!(
        (
            sent.total("kimi_otel.queued", &[("signal", "logs")]),
            sent.total("kimi_otel.skipped_lines", &[])
        ),
        (1.0, 1.0)
    );
}
