//! A damaged row of the state costs nothing but itself.

use crate::support::*;

/// Cuts the last byte off the stored value of some rows. Returns how many.
fn cut(user: &User, table: &str, rows: &str) -> usize {
    let value = if table == "sessions" {
        "location"
    } else {
        "body"
    };
    let sql = format!(
        "UPDATE {table} SET {value} = substr({value}, 1, length({value}) - 1) WHERE {rows}"
    );
    let journal = rusqlite::Connection::open(user.journal()).unwrap();
    journal.execute(&sql, []).unwrap()
}

fn each_at_once(tables: &[&str], test: impl Fn(&str) + Sync) {
    std::thread::scope(|scope| {
        for table in tables {
            scope.spawn(|| test(table));
        }
    });
}

#[test]
fn a_damaged_cursor_costs_a_new_reading_and_repeats_nothing() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.call(1);
    wire.begin(2);
    user.run(&["export"]).ok();
    assert_eq!(cut(&user, "cursors", "true"), 1);
    wire.end(2);
    wire.call(3);
    let sent = user.export(&[]);
    sent.assert_has(&[1, 2, 3]);
    assert_eq!(sent.calls().len(), 3);
    user.run(&["doctor"]).ok();
}

#[test]
fn a_damaged_event_is_set_aside_and_counted_while_the_others_go() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    (1..=3).for_each(|output| wire.call(output));
    user.sink.set(Mood::Status(401));
    user.run(&["export", ALL_SIGNALS[0], ALL_SIGNALS[1]])
        .exits(1);
    let a_call = "key = (SELECT key FROM events WHERE instr(body, CAST('alias' AS BLOB)) LIMIT 1)";
    assert_eq!(cut(&user, "events", a_call), 1);

    user.sink.set(Mood::Accepting);
    user.run(&["doctor"]).says("damaged");
    user.run(&["export", ALL_SIGNALS[0], ALL_SIGNALS[1]])
        .ok()
        .says("set aside");
    let survivors = user.sink.received().distinct_outputs();
    assert_eq!(survivors.len(), 2);
    wire.call(4);
    let sent = user.export(&ALL_SIGNALS);
    sent.assert_has(&[&survivors[..], &[4]].concat());
    let status = user.status();
    assert_eq!(
        [&status["set_aside"], &status["signals"]["logs"]["queued"]],
        [1, 0]
    );
}

#[test]
fn damage_to_any_other_row_stops_no_later_call() {
    let tables = [
        "sessions",
        "projects",
        "held",
        "turns",
        "envelopes",
        "arrivals",
        "blocks",
        "series",
    ];
    // Each waits out the retries of a wrong token.
    each_at_once(&tables, |table| {
        let user = User::new();
        user.configure("project_labels = true\nsignals = ['logs', 'metrics', 'traces']");
        let wire = Writer::new(&user.home(), "s");
        wire.record(serde_json::json!({"type": "turn.prompt", "origin": {"kind": "user"}}));
        wire.call(1);
        user.run(&["export"]).ok();
        wire.call(2);
        wire.begin(3);
        user.sink.set(Mood::Status(401));
        user.run(&["export"]).exits(1);
        user.sink.set(Mood::Accepting);
        cut(&user, table, "true");
        wire.end(3);
        wire.call(4);
        let run = user.run(&["export", "--final"]);
        assert_eq!(run.code, Some(0), "{table}: {}", run.err);
        let sent = user.sink.take();
        let outputs: Vec<_> = sent
            .calls()
            .iter()
            .filter_map(|call| call["output_tokens"].as_u64())
            .collect();
        assert!(
            outputs.contains(&3) && outputs.contains(&4),
            "{table}: {outputs:?}"
        );
        assert!(sent.increase("api_request.count") <= 4.0, "{table}");
    });
}

/// Without it nothing tells what the endpoint has, and a guess could send all history again.
#[test]
fn a_damaged_queue_is_an_error() {
    let user = User::with_case("a-requests");
    user.export(&[]);
    cut(&user, "queues", "true");
    user.run(&["export"]).exits(1).says("a queue is damaged");
    assert_eq!(user.sink.take().logs, []);
}

#[test]
fn a_damaged_list_is_made_again_from_the_events() {
    each_at_once(&["arrivals", "blocks"], |table| {
        let user = User::new();
        let wire = Writer::new(&user.home(), "s");
        (1..=3).for_each(|output| wire.call(output));
        user.sink.set(Mood::Status(401));
        user.run(&["export"]).exits(1);
        user.sink.set(Mood::Accepting);
        assert!(cut(&user, table, "true") > 0);
        user.run(&["doctor"]).exits(1).says("damaged");
        user.export(&[]).assert_has(&[1, 2, 3]);
        user.run(&["resend", "--since", "all"]).ok();
        assert_eq!(user.sink.take().distinct_outputs(), [1, 2, 3]);
    });
}
