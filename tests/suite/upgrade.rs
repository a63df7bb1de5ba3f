//! A state that 0.1.0 left in mid-work goes on. `fixtures/state-v1-midwork/README.md` says what is in it.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use kimi_otel::export::Machine;
use kimi_otel::ingest::worktrees_of;
use kimi_otel::model::{HomeId, WireId};
use memchr::memmem;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use serde_json::json;

use crate::state_format::as_if_sent_to_sink;
use crate::support::*;

const FIXTURE: &str = "fixtures/state-v1-midwork";
const OLD_HOME: &str = "/tmp/kimi-otel-fixture/home";
const OLD_ENDPOINT: &str = "http://127.0.0.1:4318";

const ACKNOWLEDGED: [u64; 4] = [101, 102, 103, 104];
const REFUSED: u64 = 201;
/// Perhaps arrived, queued, held, and not yet written.
const TO_SEND: [u64; 7] = [301, 302, 401, 402, 501, 601, 602];

fn fixture(file: &str) -> String {
    fs::read_to_string(repository(FIXTURE).join(file)).unwrap()
}

/// With the state, and the home that the fixture has under the name `home`.
fn upgrading(home: &str) -> User {
    let user = User::new();
    copy_tree(&repository(FIXTURE).join(home), &user.path("home"));
    copy_tree(
        &repository(FIXTURE).join("state"),
        user.journal().parent().unwrap(),
    );
    let config = fixture("config.toml").replace(OLD_ENDPOINT, &user.sink.url);
    user.configure(&format!("protocol = 'http/json'\n{config}"));
    move_here(&user);
    user
}

/// Puts this user's endpoint, machine and home where the journal has those that 0.1.0 ran with.
fn move_here(user: &User) {
    let journal = as_if_sent_to_sink(user, OLD_ENDPOINT);
    let sql = "SELECT body FROM meta WHERE name = 'installation'";
    let body: Vec<u8> = journal.query_row(sql, [], |row| row.get(0)).unwrap();
    let ids: ([u8; 32], [u8; 16]) = postcard::from_bytes(&body).unwrap();
    let body = postcard::to_stdvec(&(ids, Machine::this().id.0)).unwrap();
    let sql = "UPDATE meta SET body = ? WHERE name = 'installation'";
    journal.execute(sql, [body]).unwrap();

    let home = fs::canonicalize(user.path("home")).unwrap();
    let id = HomeId::of(&home).0.cast_signed();
    let sql = "UPDATE homes SET id = ?, path = ?";
    journal.execute(sql, (id, home.to_str())).unwrap();
    for sql in ["UPDATE origins SET home = ?", "UPDATE cursors SET home = ?"] {
        journal.execute(sql, [id]).unwrap();
    }
    let mut moved = 0;
    for wire in files_under(&home) {
        let below = wire.strip_prefix(&home).unwrap().to_str().unwrap();
        let old = PathBuf::from(format!("{OLD_HOME}/{}", below.replace('\\', "/")));
        let ids = [wire, old].map(|path| WireId::of(&path).0.cast_signed());
        moved += journal
            .execute("UPDATE cursors SET wire = ? WHERE wire = ?", ids)
            .unwrap();
    }
    assert_eq!(moved, 3);
}

/// All that the endpoint has stored, before the upgrade and since.
fn requests(user: &User) -> (Vec<String>, Vec<String>) {
    let since = user.sink.log().bodies.clone().into_iter();
    (
        fixture("arrived.jsonl")
            .lines()
            .map(str::to_owned)
            .collect(),
        since.map(|body| String::from_utf8(body).unwrap()).collect(),
    )
}

fn all_arrived(user: &User) -> Received {
    let (before, since) = requests(user);
    Received::from_lines(&[before, since].concat().join("\n"))
}

/// Each log record and span with its resource and scope, in every detail and in its own order.
fn exactly(requests: &[String]) -> Vec<String> {
    let mut items = Vec::new();
    for request in requests {
        if request.starts_with(r#"{"resourceLogs""#) {
            let request: ExportLogsServiceRequest = serde_json::from_str(request).unwrap();
            let group = &request.resource_logs[0];
            let scoped = &group.scope_logs[0];
            let whole = |record| format!("{:?}", (record, &scoped.scope, &group.resource));
            items.extend(scoped.log_records.iter().map(whole));
        } else if request.starts_with(r#"{"resourceSpans""#) {
            let request: ExportTraceServiceRequest = serde_json::from_str(request).unwrap();
            let group = &request.resource_spans[0];
            let scoped = &group.scope_spans[0];
            let whole = |span| format!("{:?}", (span, &scoped.scope, &group.resource));
            items.extend(scoped.spans.iter().map(whole));
        }
    }
    items
}

#[track_caller]
fn assert_nothing_is_lost(user: &User) {
    let all = all_arrived(user);
    let calls = [&ACKNOWLEDGED[..], &TO_SEND].concat();
    assert_eq!(all.distinct_outputs(), calls);
    let mut chats: Vec<_> = all
        .spans
        .iter()
        .filter_map(|span| span["output_tokens"].as_u64())
        .collect();
    chats.sort_unstable();
    chats.dedup();
    assert_eq!(chats, calls);
    assert_eq!(
        all.total("token.usage", &[("type", "output")]),
        (calls.iter().sum::<u64>() + REFUSED) as f64
    );
    assert_eq!(
        all.total("api_request.count", &[]),
        calls.len() as f64 + 1.0
    );
}

#[test]
fn status_reads_it_as_it_is() {
    let user = upgrading("home");
    let status = user.status();
    let queue = |signal: &str| {
        json!([
            status["signals"][signal]["queued"],
            status["signals"][signal]["refused"]
        ])
    };
    assert_eq!(
        json!([status["calls"], status["held_calls"], status["wires"]]),
        json!([9, 1, 3])
    );
    // The made-up tool's queued decision is gone.
    assert_eq!(
        ["logs", "metrics", "traces"].map(queue),
        [json!([12, 3]), json!([11, 0]), json!([8, 2])]
    );
    let journal = rusqlite::Connection::open(user.journal()).unwrap();
    assert_eq!(
        journal.pragma_query_value(None, "user_version", |row| row.get(0)),
        Ok(1)
    );
}

#[test]
fn queued_perhaps_arrived_and_held_calls_go_on_and_nothing_else_is_repeated() {
    let user = upgrading("later");
    let sent = user.export(&["--final"]);
    assert_eq!(sent.distinct_outputs(), TO_SEND);
    assert_nothing_is_lost(&user);
    assert!(
        sent.calls()
            .iter()
            .all(|call| call["model"] == "kimi-k2.5" && call["project.name"].is_string())
    );

    let (before, since) = requests(&user);
    let (unanswered, since) = (exactly(&before[before.len() - 3..]), exactly(&since));
    let mut repeated = exactly(&before);
    repeated.retain(|item| since.contains(item));
    assert!(
        unanswered.len() >= 10 && repeated == unanswered,
        "{repeated:#?}"
    );

    let all = all_arrived(&user);
    let mut items = all.logs.iter().chain(&all.spans).chain(&all.points);
    let ids = |item: &Item| json!([item["user.id"], item.resource["service.instance.id"]]);
    assert!(items.all(|item| ids(item) == ids(&all.logs[0])));
    assert_eq!(all.increase("api_request.count"), 12.0);
    // A new reading gives this decision another identity than 0.1.0 did.
    assert!(
        sent.events("tool_decision")
            .iter()
            .all(|log| log["tool_use_id"] != "functions.Bash:1")
    );
    let has_span = |id: &[u8]| all.spans.iter().any(|span| span.span == id);
    assert!(
        sent.spans
            .iter()
            .all(|span| span.parent.is_empty() || has_span(&span.parent))
    );

    assert_eq!(user.export(&["--final"]).logs, []);
    user.run(&["resend"]).ok();
    assert_eq!(user.sink.take().distinct_outputs(), [REFUSED]);
}

#[test]
fn a_held_call_goes_out_although_its_home_is_gone() {
    let user = upgrading("home");
    fs::remove_dir_all(user.path("home/sessions")).unwrap();
    assert_eq!(user.export(&["--final"]).distinct_outputs(), TO_SEND[..5]);
}

#[test]
fn a_repeat_keeps_its_price_and_labels_and_a_first_delivery_takes_todays() {
    let user = upgrading("later");
    let config = fs::read_to_string(user.config()).unwrap();
    user.configure(
        &config
            .replace("output = 10.0", "output = 0.0")
            .replace("dev@", "new@"),
    );
    let sent = user.export(&["--final"]);
    assert_eq!(all_arrived(&user).distinct_outputs().len(), 11);
    for call in sent.calls() {
        let is_repeat = call["output_tokens"].as_u64() < Some(400);
        assert_eq!(
            call["user.email"] == "dev@example.com",
            is_repeat,
            "{call:?}"
        );
    }
}

#[test]
fn a_resend_is_what_0_1_0_sent_in_every_detail() {
    let user = upgrading("home");
    user.run(&["resend", "--since", "all"]).ok();
    let (before, since) = requests(&user);
    let since = exactly(&since);
    let (made_up, others): (Vec<_>, Vec<_>) = exactly(&before)
        .into_iter()
        .partition(|item| item.contains(CANARY));
    assert!(!made_up.is_empty() && others.len() > 20);
    for item in others {
        assert!(since.contains(&item), "{item}");
    }
}

#[test]
fn text_from_a_made_up_tool_name_never_leaves_and_is_gone_from_the_file() {
    let user = upgrading("later");
    let state_has = |text: &str| {
        let mut files = files_under(user.journal().parent().unwrap()).into_iter();
        files.any(|file| memmem::find(&fs::read(file).unwrap(), text.as_bytes()).is_some())
    };
    assert!(state_has(CANARY) && state_has("KEY-"));
    let sent = user.export(&["--final"]);
    assert!(
        sent.events("tool_result")
            .iter()
            .any(|log| log["tool_name"] == "unknown")
    );
    assert!(!state_has(CANARY) && !state_has("KEY-"));
    user.run(&["resend", "--since", "all"]).ok();
    let other = Sink::start(None);
    user.run(&["resend", "--since", "all", "--endpoint", &other.url])
        .ok();
    for sink in [&user.sink, &other] {
        let bodies = sink.log().bodies.concat();
        assert!(memmem::find(&bodies, b"tool_result").is_some());
        assert_eq!(memmem::find(&bodies, CANARY.as_bytes()), None);
    }
}

#[test]
fn a_kill_at_any_moment_of_the_migration_loses_nothing() {
    let mut interrupted = 0;
    for moment in 0..24 {
        let user = upgrading("later");
        let draft = user.journal().with_extension("sqlite.new");
        let mut bridge = user.spawn(&["export", "--final"]);
        while !draft.exists() && bridge.child.try_wait().unwrap().is_none() {
            thread::yield_now();
        }
        thread::sleep(Duration::from_micros(100 * moment * moment));
        drop(bridge);
        interrupted += usize::from(draft.exists());
        user.export(&["--final"]);
        assert_nothing_is_lost(&user);
        assert!(!draft.exists());
    }
    assert!(interrupted > 0);
}

#[test]
fn calls_that_it_sent_unpriced_are_made_up_for() {
    let user = upgrading("home");
    let journal = rusqlite::Connection::open(user.journal()).unwrap();
    let before = Received::from_lines(&fixture("arrived.jsonl"));
    let mut costs = Vec::new();
    for call in &before.calls()[..ACKNOWLEDGED.len()] {
        let cost = call["cost_usd"].as_f64().unwrap();
        // A call's body ends in its cost, if it has one, and that in the number of `override`.
        let stored = postcard::to_stdvec(&Some(((cost * 1e9).round() as u64, 1u8))).unwrap();
        let sql = "SELECT body FROM events WHERE key = ?";
        let body: Vec<u8> = journal
            .query_row(sql, [call.time], |row| row.get(0))
            .unwrap();
        let unpriced = [body.strip_suffix(&*stored).unwrap(), &[0]].concat();
        let sql = "UPDATE events SET body = ? WHERE key = ?";
        journal.execute(sql, (unpriced, call.time)).unwrap();
        costs.push([cost]);
    }
    drop(journal);
    let as_it_was = upgrading("home");
    for user in [&user, &user, &as_it_was] {
        user.run(&["export"]);
    }
    let (late, usual) = (all_arrived(&user), all_arrived(&as_it_was));
    assert_eq!(late.table("cost_adjustment", &["cost_usd"]), json!(costs));
    let added = late.total("cost.usage", &[]) - usual.total("cost.usage", &[]);
    assert!((added - costs.as_flattened().iter().sum::<f64>()).abs() < 1e-12);
}

#[test]
fn a_deleted_session_of_a_worktree_stays_back_while_there_are_exclusions() {
    let user = upgrading("home");
    let home = fs::canonicalize(user.path("home")).unwrap();
    let journal = rusqlite::Connection::open(user.journal()).unwrap();
    let origins: Vec<(i64, Vec<u8>)> = (journal.prepare("SELECT id, body FROM origins").unwrap())
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    for (id, body) in origins {
        let (session, agent): (String, String) = postcard::from_bytes(&body).unwrap();
        if session.contains("bbbb") {
            let in_worktree = (session, agent, None::<()>, vec![worktrees_of(&home).0]);
            let values = (postcard::to_stdvec(&in_worktree).unwrap(), id);
            journal
                .execute("UPDATE origins SET body = ? WHERE id = ?", values)
                .unwrap();
        }
    }
    drop(journal);
    fs::remove_dir_all(home.join("sessions")).unwrap();
    let config = fs::read_to_string(user.config()).unwrap();
    user.configure(&format!("exclude = ['/clients']\n{config}"));
    assert_eq!(
        user.export(&["--final"]).distinct_outputs(),
        [301, 302, 501]
    );
    user.configure(&config);
    assert_eq!(user.export(&["--final"]).distinct_outputs(), [401, 402]);
}
