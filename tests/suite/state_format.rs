//! A state that a release stored opens whole in every later one. Never remake these fixtures: add
//! one for each new format, and a migration.

use std::fs;

use memchr::memmem;
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use serde_json::json;

use crate::support::*;

/// Puts the user's sink in place of `endpoint` in a journal of format 1, since a repeat is
/// identical only for the endpoint that got the record.
pub fn as_if_sent_to_sink(user: &User, endpoint: &str) -> Connection {
    let journal = Connection::open(user.journal()).unwrap();
    // What is only in the write-ahead log is to stay there.
    let keeps_log = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
    journal.set_db_config(keeps_log, true).unwrap();
    let sql = "SELECT body FROM meta WHERE name = 'last_run'";
    let mut body: Vec<u8> = journal.query_row(sql, [], |row| row.get(0)).unwrap();
    let urls: Vec<_> = memmem::rfind_iter(&body, endpoint).collect();
    for at in urls {
        // A text follows its length.
        body[at - 1] += (user.sink.url.len() - endpoint.len()) as u8;
        body.splice(at..at + endpoint.len(), user.sink.url.bytes());
    }
    let sql = "UPDATE meta SET body = ? WHERE name = 'last_run'";
    journal.execute(sql, [body]).unwrap();
    journal
}

/// The journal holds a refused catch-up of several fixtures, a held call, and counters that were sent.
#[test]
fn format_1_opens_whole() {
    let user = User::new();
    copy_tree(
        &repository("fixtures/state-v1/state"),
        user.journal().parent().unwrap(),
    );
    as_if_sent_to_sink(&user, "http://localhost:4318");
    user.configure("project_labels = true");
    let status = user.status();
    assert_eq!(
        [
            &status["calls"],
            &status["held_calls"],
            &status["signals"]["logs"]["refused"]
        ],
        [&json!(49), &json!(1), &json!(154)]
    );

    assert!(status["wires"].as_u64().unwrap() > 10);

    user.run(&[
        "resend",
        "--since",
        "2020-01-01",
        "--signals",
        "logs,traces",
    ])
    .ok();
    let (again, first) = (
        user.sink.take(),
        Received::from_lines(
            &fs::read_to_string(repository("fixtures/state-v1/sent.jsonl")).unwrap(),
        ),
    );
    // A model made up a tool's name, which must not leave again. The refused record goes without
    // it. The span has arrived, and would count twice if it came changed.
    let (mut logs, mut spans) = (again.logs, first.spans);
    let at = first
        .logs
        .iter()
        .position(|log| log["tool_name"] == "NoSuchTool")
        .unwrap();
    assert_eq!(logs[at]["tool_name"], "unknown");
    assert_eq!(logs[at]["log.record.uid"], first.logs[at]["log.record.uid"]);
    logs[at] = first.logs[at].clone();
    spans.retain(|span| span["tool_name"] != "NoSuchTool");
    assert_eq!((logs, again.spans), (first.logs, spans));

    // The same wires again, at another path: identities still match, so only the held call is new.
    let user = user.having("fixtures/demo");
    let sent = user.export(&["--final"]);
    assert_eq!(sent.distinct_outputs(), [7]);
    assert_eq!(
        sent.total("token.usage", &[("session.id", "held"), ("type", "output")]),
        12.0
    );
}
