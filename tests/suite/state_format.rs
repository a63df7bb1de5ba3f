//! A state that a release stored opens whole in every later one. Never remake these fixtures: add
//! one for each new format, and a migration.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, fs};

use bytes::Bytes;
use kimi_otel::export::{Destination, Machine, Purpose, Route, Step, open_exporters, requeue};
use kimi_otel::model::{EndpointId, Millis, Signal};
use kimi_otel::policy::{Exclusions, Prices};
use kimi_otel::store::{SharedStore, Store};
use kimi_otel::transport::{Packing, Reply, Transport};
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

/// Stands in for the endpoint that the state of format 2 was sent to.
struct SameEndpoint(Signal, Arc<Mutex<Received>>);

impl fmt::Display for SameEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http://127.0.0.1:24319/v1/{}", self.0)
    }
}

impl Transport for SameEndpoint {
    fn id(&self) -> EndpointId {
        EndpointId::of(&self.to_string())
    }

    fn packing(&self) -> Packing {
        Packing {
            json: false,
            gzip: false,
            most_bytes: 1 << 20,
        }
    }

    fn send(&mut self, body: Bytes, meanwhile: &mut dyn FnMut()) -> Reply {
        meanwhile();
        self.1.lock().unwrap().add_protobuf(self.0, &body);
        Reply::Accepted {
            rejected: 0,
            message: String::new(),
        }
    }

    fn time_limit(&self) -> Duration {
        Duration::MAX
    }
}

/// The journal holds four fixtures, all sent with an email that today's settings lack.
#[test]
fn format_2_opens_whole() {
    let user = User::with_case("c-subagent-parallel");
    let dir = user.journal().parent().unwrap().to_owned();
    copy_tree(&repository("fixtures/state-v2/state"), &dir);
    let (store, again) = (Store::own(&dir).unwrap(), Arc::<Mutex<Received>>::default());
    assert_eq!(store.check_integrity().unwrap(), 0);
    let route = |signal| Route {
        destination: Destination::default(),
        signal,
        transport: Box::new(SameEndpoint(signal, again.clone())),
    };
    let routes = Vec::from([Signal::Logs, Signal::Traces].map(route));
    requeue(&store, &routes, true).unwrap();
    let (exclusions, prices, machine) =
        (Exclusions::default(), Prices::default(), Machine::default());
    let exporters = open_exporters(
        &SharedStore::new(store),
        routes,
        &exclusions,
        &prices,
        &machine,
        Purpose::Resend,
        Millis::now(),
    );
    for mut exporter in exporters.unwrap() {
        while exporter.step(Millis::now(), &|| true).unwrap() == Step::Progressed {}
    }
    let first = fs::read_to_string(repository("fixtures/state-v2/sent.jsonl")).unwrap();
    let (first, again) = (Received::from_lines(&first), again.lock().unwrap());
    assert!(first.calls().len() > 10);
    assert_eq!((&again.logs, &again.spans), (&first.logs, &first.spans));

    // The same wires at another path, for another endpoint: nothing is new, and nothing is damaged.
    assert_eq!(user.export(&["--final"]).logs, []);
    assert_eq!(user.status()["set_aside"], 0);
}

/// The calls 100, in `/clients/acme`, and 3 are counted without session ids and not yet shown.
#[test]
fn format_2_keeps_whose_a_shared_series_is_and_its_captures() {
    let user = User::new();
    let dir = user.journal().parent().unwrap().to_owned();
    copy_tree(&repository("fixtures/state-v2-midwork"), &dir);

    let captures = user.captures();
    let [(id, attempt)] = &captures.list(Some("s3")).unwrap()[..] else {
        panic!("not one capture");
    };
    let capture = captures.load(*id).unwrap().unwrap();
    let request = r#"{"model":"kimi-k2.5","messages":[{"role":"user","content":"Hello"}],"prompt_cache_key":"s3"}"#;
    assert_eq!(
        (attempt.status, &capture.request[..]),
        (Some(200), request.as_bytes())
    );
    assert!(capture.response.ends_with(b"data: [DONE]\n\n"));

    // Each has 7 tokens of input.
    for (exclude, tokens) in [("['/clients']", 10.0), ("[]", 107.0)] {
        user.configure(&format!(
            "session_ids_in_metrics = false\nexclude = {exclude}"
        ));
        assert_eq!(user.export(&[]).increase("token.usage"), tokens);
    }
}
