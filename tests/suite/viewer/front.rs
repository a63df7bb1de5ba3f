//! Finding a session.

use std::time::Duration;

use super::*;

#[test]
fn filters_narrow_the_totals_as_they_do_the_list() {
    let user = User::new().having("fixtures/demo");
    let viewer = Viewer::of(&user);
    for (by, query) in [
        ("model", "model=KEY"),
        ("project", "project=KEY"),
        ("day", "from=KEY&to=KEY"),
    ] {
        let report = user.run(&["report", "--json", "--by", by]).ok().json();
        for row in report["rows"].as_array().unwrap() {
            let query = query.replace("KEY", row[by].as_str().unwrap());
            let (cost, calls) = (row["cost_usd"].as_f64().unwrap(), &row["calls"]);
            (viewer.page(&format!("/?{query}")))
                .says(&format!("${cost:.4} Calls {calls} Input with cache"));
        }
    }
    let found = viewer.page("/?q=INVOICE+flaky&project=billing");
    found.says("1 session").says("Find the flaky invoice test");
    viewer.page("/?q=nothing").says("None matches");
}

#[test]
fn a_day_has_its_total_in_the_table_and_on_the_chart() {
    let user = User::new().having("fixtures/demo");
    let page = Viewer::of(&user).page("/");
    page.part("days")
        .says("2026-12-22 10 ")
        .says("$0.3201 k3 7 ");
    page.says("2026-12-22: $0.3201 k3: $0.2859 kimi-k2.5: $0.0342 $0.32");
}

#[test]
fn an_untitled_session_is_called_by_its_first_prompt() {
    let user = User::new();
    for (output, name, title) in [(1, "a", None), (2, "b", Some("New Session"))] {
        let wire = Writer::new(&user.home(), name);
        write(
            &wire.session.join("state.json"),
            json!({"title": title}).to_string(),
        );
        prompt(&wire, &format!("First\nof {name}"));
        wire.call(output);
        prompt(&wire, "Second");
    }
    let viewer = Viewer::of(&user);
    viewer
        .page("/?q=first")
        .says("First of a")
        .says("First of b");
    viewer.page("/session/b").says("First of b · kimi-otel");
}

#[test]
fn a_session_whose_every_request_failed_is_listed_with_its_errors() {
    let (_user, viewer, session) = open("c-errors");
    viewer
        .page("/")
        .lacks("No calls yet")
        .says("2 failed requests");
    let failures = viewer.page(&session).part("failures");
    failures
        .says("2 failures")
        .says("HTTP 500")
        .says("HTTP 401")
        .says(CANARY);
}

#[test]
fn a_fork_of_a_fork_counts_its_own_calls_after_the_middle_one_is_deleted() {
    let user = User::new();
    let mut a = Writer::new(&user.home(), "a");
    a.age = Duration::from_secs(60);
    (1..=4).for_each(|output| a.call(output));
    let b = fork(&a, "b");
    let c = fork(&b, "c");
    (5..=6).for_each(|output| c.call(output));
    let viewer = Viewer::of(&user);
    viewer.page("/").says("Title of c Fork of Title of b");
    assert_eq!(
        viewer.page("/session/c").part("source").links("/session/")[0],
        "/session/b"
    );
    viewer.page("/session/b").says("Forked as Title of c");

    std::fs::remove_dir_all(&b.session).unwrap();
    viewer
        .page("/session/c")
        .says("Calls 2 ")
        .says("which is not here");
    viewer.page("/").says("Calls 6 ");
    assert_eq!(
        user.run(&["show", "--session", "c"])
            .ok()
            .out
            .lines()
            .count(),
        2
    );
}

#[test]
fn a_link_follows_its_call_into_the_fork_once_the_source_is_deleted() {
    let user = User::new();
    let a = Writer::new(&user.home(), "a");
    prompt(&a, "Go");
    step_with(&a, [1, 1], || {
        a.tool("Bash", json!({}), json!({"output": "out"}))
    });
    fork(&a, "b");
    let viewer = Viewer::of(&user);
    let rows = viewer.page("/session/a").part("turns");
    let [call, tool] = ["/call/", "/tool/"].map(|kind| rows.links(kind).remove(0));
    let in_fork = |address: &str| address.replace("/a/", "/b/");
    assert_eq!(viewer.page(&in_fork(&call)).redirect(), Some(&*call));

    std::fs::remove_dir_all(&a.session).unwrap();
    for (address, text) in [(call, "Done."), (tool, "Result out")] {
        assert_eq!(viewer.page(&address).redirect(), Some(&*in_fork(&address)));
        viewer.page(&in_fork(&address)).says(text);
    }
    viewer.page("/session/a").says("Its fork b holds a copy");
}

#[test]
fn an_address_that_makes_no_sense_gives_a_page() {
    let (_user, viewer, session) = open("c-tools");
    let call = viewer.page(&session).links("/call/").remove(0);
    for page in ["/", &session, &call] {
        for query in [
            "page=abc",
            "page=0&page=-1",
            "page=99999999999999999999",
            "sort=x&reverse=2&row=%ff&agent=%00",
        ] {
            assert!(
                viewer
                    .page(&format!("{page}?{query}"))
                    .0
                    .starts_with("HTTP/1.1 200"),
                "{page}?{query}"
            );
        }
    }
    viewer.page("/?from=yesterday").says("is not a date");
    for address in [
        "/session/%ff",
        "/session/s/call/x",
        "/session/s/tool/x",
        &format!("{session}/tool/1"),
    ] {
        viewer.page(address).says("Not found");
    }
    assert_eq!(viewer.page("/?sort=cost").links("token="), [""; 0]);
}

#[test]
fn the_pages_warn_of_a_mistyped_home_and_of_damage_as_the_report_does() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.append("torn\n");
    wire.call(1);
    for (home, address) in [
        (".kimi-cod", "/"),
        (".kimi-code", "/"),
        (".kimi-code", "/session/s"),
    ] {
        let warning = user.run(&["report", "--home", home]).ok().err;
        let viewer = Viewer::start(&user, &["--port", "0", "--no-open", "--home", home]);
        viewer
            .page(address)
            .says(warning.trim().strip_prefix("warning: ").unwrap());
    }
}
