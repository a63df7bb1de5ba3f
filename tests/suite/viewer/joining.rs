//! Which capture a call gets. A wrong one is worse than none.

use kimi_otel::tap::{Outcome, Traffic};

use super::tapped::*;
use super::*;

fn call(agent: &Tapped<'_>, marks: Marks<'_>, name: &str) {
    agent.call(marks, &agent.request(name, &["hello"]));
}

#[test]
fn steps_in_a_row_are_told_apart_by_time_alone_and_a_gap_stays_a_gap() {
    for alike in [marks("", NO_COUNTS), marks("same", 7)] {
        let user = User::new();
        let main = Tapped::new(&user, "s");
        call(&main, alike, "first");
        main.step(alike, || _ = main.wait(100));
        call(&main, alike, "third");
        assert_eq!(main.joined(), ["first", "-", "third"]);
        assert!(main.shown(&["--unrecorded"]).is_empty());
    }
}

#[test]
fn parallel_agents_are_told_apart_by_an_id_or_by_counts_or_not_at_all() {
    for (left, right, expected) in [
        (marks("a", 7), marks("b", 7), ["left", "right"]),
        (
            marks("a/with a slash", NO_COUNTS),
            marks("b", NO_COUNTS),
            ["left", "right"],
        ),
        (marks("same", 7), marks("same", 8), ["left", "right"]),
        (marks("", 7), marks("", NO_COUNTS), ["left", "right"]),
        (marks("same", 7), marks("same", 7), ["-", "-"]),
        (marks("", NO_COUNTS), marks("", NO_COUNTS), ["-", "-"]),
    ] {
        let user = User::new();
        let main = Tapped::new(&user, "s");
        call(&main.agent("agent-0"), left, "left");
        call(&main.agent("agent-1"), right, "right");
        assert_eq!(main.joined(), expected);
        let unjoined = main.shown(&["--unrecorded"]);
        assert_eq!(unjoined.len(), if expected[0] == "-" { 2 } else { 0 });
        assert!(unjoined.iter().all(|it| it["may_be_a_call"] == true));
    }
}

#[test]
fn whatever_overlaps_and_is_missing_no_call_gets_anothers_capture() {
    let mut joined = 0;
    for seed in 0..12 {
        let (user, mut dice) = (User::new(), fastrand::Rng::with_seed(seed));
        let (main, mut names) = (Tapped::new(&user, "s"), Vec::new());
        for number in 0..3 {
            let agent = main.agent(&format!("agent-{number}"));
            for _ in 0..4 {
                let name = format!("call-{}", names.len());
                let id = ["", "same", &name][seed as usize % 3];
                let marks = marks(id, [NO_COUNTS, dice.u64(1..4)][seed as usize % 2]);
                let request = agent.request(&name, &["hello"]);
                agent.wait(dice.u64(..400));
                agent.step(marks, || {
                    let answered = agent.answered(marks, &request);
                    match dice.u8(..4) {
                        0 => _ = agent.wait(100),
                        1 => {
                            agent.send(Traffic {
                                status: Some(500),
                                ..answered.clone()
                            });
                            agent.send(answered);
                        }
                        _ => _ = agent.send(answered),
                    }
                });
                names.push(name);
            }
        }
        for (found, name) in main.joined().iter().zip(&names) {
            assert!(found == name || found == "-", "{seed}: {name} has {found}");
            joined += usize::from(found == name);
        }
    }
    assert!(joined > 50, "{joined}");
}

#[test]
fn a_compaction_a_review_and_a_prediction_get_their_requests() {
    let user = User::new();
    let (main, alike) = (Tapped::new(&user, "s"), marks("", 7));
    main.prompt("hello");
    call(&main, alike, "step");
    let mut review = main.request("review", &["May it?"]);
    review["prompt_cache_key"] = json!("s:kc_auto_review");
    main.send(main.answered(alike, &review));
    main.usage("session", 7);
    main.send(main.answered(alike, &main.request("prediction", &["What next?"])));
    main.usage("prediction", 7);
    main.record(json!({"type": "full_compaction.begin"}));
    main.send(main.answered(alike, &main.request("compaction", &["Sum up."])));
    main.usage("session", 7);
    main.record(json!({"type": "full_compaction.complete"}));
    assert_eq!(
        main.joined(),
        ["step", "review", "prediction", "compaction"]
    );
}

#[test]
fn a_call_has_the_attempts_that_sent_its_request_in_its_turn() {
    let user = User::new();
    let main = Tapped::new(&user, "s");
    let request = main.request("system", &["hello"]);
    let refused = |request: &Value, status, message: &str| Traffic {
        status: Some(status),
        ..traffic(
            CHAT,
            request,
            json!({"error": {"message": message}}).to_string(),
        )
    };
    main.prompt("hello");
    main.send(refused(&request, 401, "In a turn that failed"));
    main.record(json!({"type": "turn.ended", "reason": "failed"}));
    main.prompt("hello");
    main.step(marks("a", 7), || {
        main.send(refused(&request, 429, "Slow down"));
        main.send(refused(
            &main.request("system", &["hallo"]),
            503,
            "Another agent's",
        ));
        main.send(Traffic {
            outcome: Outcome::Failed("other side closed".into()),
            ..main.answered(marks("cut", NO_COUNTS), &request)
        });
        main.send(main.answered(marks("a", 7), &request));
    });
    let earlier = main.shown(&[])[0]["capture"]["earlier_attempts"].clone();
    let errors = Vec::from_iter(earlier.as_array().unwrap().iter().map(|it| &it["error"]));
    assert_eq!(errors, ["Slow down", "other side closed"]);
    let unrecorded = main.shown(&["--unrecorded"]);
    let repeated = Vec::from_iter(unrecorded.iter().map(|it| it["repeated_by"].is_string()));
    assert_eq!(repeated, [false, true, false, true]);

    let viewer = Viewer::of(&user);
    let attempts = calls(&viewer, "/session/s")[0].part("attempts");
    attempts
        .says("3 attempts")
        .says("Attempt 1 HTTP 429 Slow down");
    attempts
        .says("Attempt 2 failed other side closed")
        .says("Attempt 3 answered");
    let cut = viewer.page(&attempts.links("/request/")[1]);
    cut.says("sent this request again");
    cut.part("reply")
        .says("stopped early")
        .says("From the capture.");
}

#[test]
fn a_request_that_names_no_session_is_joined_only_by_proof() {
    for (marks, expected) in [
        (marks("a", NO_COUNTS), "ours"),
        (marks("", 7), "ours"),
        (marks("", NO_COUNTS), "-"),
    ] {
        let user = User::new();
        let main = Tapped::new(&user, "s");
        let mut request = main.request("ours", &["hello"]);
        request["prompt_cache_key"] = Value::Null;
        main.call(marks, &request);
        assert_eq!(main.joined(), [expected]);
        assert!(main.shown(&["--unrecorded"]).is_empty());
    }
}

#[test]
fn a_fork_has_the_captures_of_what_it_inherited_and_no_later_ones_of_its_source() {
    let user = User::new();
    let (source, alike) = (Tapped::new(&user, "source"), marks("same", 7));
    source.prompt("hello");
    call(&source, marks("first", 6), "inherited");
    let fork = Tapped::of(&user, fork(&source.wire, "fork"), source.wait(10));
    let state = json!({"cwd": "/work", "createdAt": fork.now.get(), "forkedFrom": "source"});
    write(&fork.wire.session.join("state.json"), state.to_string());
    call(&source, alike, "the source's");
    fork.step(alike, || _ = fork.wait(100));
    assert_eq!(source.joined(), ["inherited", "the source's"]);
    assert_eq!(fork.joined(), ["-"]);
    std::fs::remove_dir_all(&source.wire.session).unwrap();
    assert_eq!(fork.joined(), ["inherited", "-"]);
    assert!(fork.shown(&["--unrecorded"]).is_empty());
}
