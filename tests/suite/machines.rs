//! Machines that are not the usual laptop: behind a proxy, with many homes, or with no backend.
#![cfg(unix)]

use std::fs;
use std::net::TcpListener;
use std::time::Duration;

use crate::support::*;

#[test]
fn a_pattern_finds_homes_also_when_they_appear_later() {
    let user = User::new();
    let home = |run: &str| user.path(&format!("[runs]/{run}/home"));
    user.configure("homes = ['~/[runs]/job-*/home']");
    user.run(&["doctor"]).exits(1).says("job-*/home");
    Writer::new(&home("job-1"), "a").call(1);
    Writer::new(&home("other"), "b").call(2);
    let _bridge = user.spawn(&["run"]);
    let has = |outputs: &[u64]| user.sink.log().received.distinct_outputs() == outputs;
    eventually("the first home", || has(&[1]));
    fs::remove_dir_all(home("job-1")).unwrap();
    Writer::new(&home("job-2"), "c").call(3);
    eventually("the later home", || has(&[1, 3]));
    user.run(&["doctor"]).ok().says("job-2/home");
    user.run(&["report", "--home", "**/home"])
        .exits(2)
        .says("each level");
}

#[cfg(target_os = "linux")]
#[test]
fn init_writes_down_the_proxy_and_its_password_is_never_shown() {
    let (mut user, proxy) = (User::new(), Sink::start(None));
    Writer::new(&user.home(), "s").call(1);
    // This is our sink too, but it does not count as loopback.
    let remote = user.sink.url.replace("127.0.0.1", "0.0.0.0");
    user.variables = vec![(
        "http_proxy",
        proxy.url.replace("//", &format!("//me:{CANARY}@")),
    )];
    let init = user
        .run(&["init", "--endpoint", &remote])
        .ok()
        .says(&proxy.url);

    user.variables.clear();
    assert!(user.export(&[]).calls().is_empty());
    assert_eq!(proxy.take().calls().len(), 1);
    assert!(
        proxy
            .log()
            .headers
            .last()
            .unwrap()
            .contains_key("proxy-authorization")
    );
    let doctor = user.run(&["doctor"]).ok().says(&proxy.url);

    proxy.log().headers.clear();
    user.run(&["doctor", "--endpoint", &user.sink.url]).ok();
    assert!(proxy.log().headers.is_empty());

    let invalid = format!("proxy = 'me:1/{CANARY}@127.0.0.1'");
    user.configure(&format!("endpoint = '{remote}'\n{invalid}"));
    let refusal = user.run(&["doctor"]).exits(1).says("`proxy`");
    assert!(!format!("{init:?}{doctor:?}{refusal:?}").contains(CANARY));
}

#[test]
fn init_says_how_many_calls_will_go() {
    let user = User::new();
    let mut wire = Writer::new(&user.home(), "s");
    for (output, days) in [(1, 30), (2, 7), (3, 0)] {
        wire.age = Duration::from_hours(24 * days);
        wire.call(output);
    }
    user.run(&["init", "--yes"]).ok().says("1 of the 3 calls");
    assert_eq!(user.export(&[]).distinct_outputs(), [3]);
    user.run(&["init", "--since", "all", "--yes"])
        .ok()
        .says("All 3 call(s)");
    assert_eq!(user.export(&[]).distinct_outputs(), [1, 2]);
}

#[test]
fn with_no_backend_init_points_to_what_needs_none() {
    // It never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let user = User::new();
    user.configure(&format!(
        "endpoint = 'http://{}'\ntimeout = 50",
        silent.local_addr().unwrap()
    ));
    let run = user
        .run(&["init", "--yes"])
        .ok()
        .says("kimi-otel report")
        .says("examples/stack");
    assert!(!run.out.contains("service"), "{}", run.out);
}

#[test]
fn malformed_attributes_in_a_variable_are_ignored_whole_and_in_a_file_are_an_error() {
    let user = User::new().with("OTEL_RESOURCE_ATTRIBUTES", r"job=build\, test");
    Writer::new(&user.home(), "s").call(1);
    user.run(&["export", "--final"])
        .ok()
        .says("OTEL_RESOURCE_ATTRIBUTES");
    assert!(!user.sink.take().calls()[0].resource.contains_key("job"));
    user.run(&["init", "--from", "environment"])
        .ok()
        .says("it is ignored");
    user.configure("resource_attributes = 'job'");
    user.run(&["export"]).exits(2);
}
