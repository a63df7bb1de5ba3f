//! Series without a session label show nothing of excluded work, and lose nothing of the rest.
#![cfg(unix)]

use serde_json::json;

use crate::exclusions::{state_has, work};
use crate::support::*;

const TOOL: &str = "mcp__acme__merger";
const NO_IDS: &str = "session_ids_in_metrics = false";

fn outputs_counted(sent: &Received) -> Vec<f64> {
    let series = sent.series("token.usage", &[("type", "output")]).concat();
    let mut values = Vec::from_iter(series.iter().map(|point| point.value));
    values.dedup();
    values
}

#[test]
fn a_new_endpoint_sees_nothing_of_an_excluded_session_in_series_that_all_share() {
    let (user, other) = (User::new(), Sink::start(None));
    let secret = work(&user, 100, user.path("clients/acme"));
    secret.tool(TOOL, json!({"a": 1}), json!({"output": ""}));
    user.configure(NO_IDS);
    assert_eq!(outputs_counted(&user.export(&["--final"])), [0.0, 100.0]);

    let user = User {
        sink: other,
        variables: Vec::new(),
        ..user
    };
    let elsewhere = format!("{NO_IDS}\nendpoint = '{}'", user.sink.url);
    user.configure(&format!("{elsewhere}\nexclude = ['~/clients']"));
    work(&user, 3, "/open");
    let sent = user.export(&["--final"]);
    assert_eq!(outputs_counted(&sent), [0.0, 3.0]);
    assert!(!format!("{sent:?}").contains("acme"));
}

#[test]
fn what_is_counted_and_not_yet_shown_waits_for_its_exclusion_to_end() {
    for forgets in [false, true] {
        let user = killed_after_the_opening(NO_IDS);
        user.configure(&format!("{NO_IDS}\nexclude = ['~/clients']"));
        assert_eq!(outputs_counted(&user.export(&[])), [0.0, 3.0]);
        if forgets {
            user.run(&["forget", "--session", "s100"]).ok();
        }
        user.configure(NO_IDS);
        let counted = outputs_counted(&user.export(&[]));
        assert_eq!(counted.contains(&103.0), !forgets, "{counted:?}");
    }
}

/// The calls 100, of a client and with a tool, and 3 are counted, and only their openings are sent.
fn killed_after_the_opening(settings: &str) -> User {
    let user = User::new();
    user.configure(&format!("{settings}\nmetric_interval = '1h'"));
    let secret = work(&user, 100, user.path("clients/acme"));
    secret.tool(TOOL, json!({"a": 1}), json!({"output": ""}));
    work(&user, 3, "/open");
    let bridge = user.spawn(&["run"]);
    eventually("the opening", || {
        outputs_counted(&user.sink.received()) == [0.0]
    });
    drop(bridge);
    user.sink.take();
    user
}

#[test]
fn a_new_endpoint_does_not_get_the_labels_of_a_series_that_is_left_empty() {
    let user = killed_after_the_opening("");
    let user = User {
        sink: Sink::start(None),
        variables: Vec::new(),
        ..user
    };
    user.configure(&format!(
        "exclude = ['~/clients']\nendpoint = '{}'",
        user.sink.url
    ));
    let sent = user.export(&["--final"]);
    assert_eq!(outputs_counted(&sent), [0.0, 3.0]);
    assert!(!format!("{sent:?}").contains(TOOL));
}

#[test]
fn what_is_forgotten_leaves_the_shared_series_and_the_state() {
    let user = killed_after_the_opening(NO_IDS);
    user.run(&["forget", "--session", "s100"]).ok();
    assert!(!state_has(&user, TOOL));
    assert_eq!(outputs_counted(&user.export(&[])), [0.0, 3.0]);
}

#[test]
fn turning_project_labels_off_loses_no_count_of_an_allowed_session() {
    let settings = format!("{NO_IDS}\nexclude = ['~/clients']");
    let user = killed_after_the_opening(&format!("{settings}\nproject_labels = true"));
    user.configure(&settings);
    assert_eq!(user.export(&[]).increase("api_request.count"), 1.0);
}

#[test]
fn a_delta_that_may_have_arrived_is_not_repeated_while_a_part_of_it_is_excluded() {
    let (user, settings) = (User::new(), format!("{NO_IDS}\ntemporality = 'delta'"));
    user.configure(&settings);
    work(&user, 100, user.path("clients/acme"));
    user.sink.set(Mood::LosingRepliesTo("token.usage"));
    let bridge = user.spawn(&["run"]);
    eventually("the delta", || {
        outputs_counted(&user.sink.received()) == [100.0]
    });
    drop(bridge);
    user.sink.set(Mood::Accepting);
    user.sink.take();

    user.configure(&format!("{settings}\nexclude = ['~/clients']"));
    work(&user, 3, "/open");
    assert_eq!(outputs_counted(&user.export(&[])), [3.0]);
    user.configure(&settings);
    assert_eq!(outputs_counted(&user.export(&[])), [100.0]);
}
