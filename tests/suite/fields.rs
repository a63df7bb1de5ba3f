//! What any one field of a wire can do, whatever is put into it.

use std::collections::BTreeSet;
use std::fs;

use kimi_otel::kimi::resolve::{Context, Resolver};
use kimi_otel::kimi::wire::record::{Body, Record};
use kimi_otel::kimi::wire::{self, Condition, Depth};
use kimi_otel::kimi::{Aliases, SessionInfo};
use kimi_otel::model::{Name, Origin};
use serde_json::{Value, json};

use crate::support::*;

const MARK: &str = "payroll-41d9";
const SENTENCE: &str = "I will open /home/dev/payroll-41d9/.env now";

/// The whole records of each fixture's wires.
fn wires() -> Vec<Vec<Value>> {
    let mut files = files_under(&repository("fixtures"));
    files.retain(|file| file.ends_with("wire.jsonl"));
    let records = |file| {
        let text = fs::read_to_string(file).unwrap();
        text.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    };
    files.iter().map(records).collect()
}

/// The JSON pointer of each value within `value`.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.replace('~', "~0").replace('/', "~1"), field))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(at, item)| (at.to_string(), item))
            .collect(),
        _ => Vec::new(),
    };
    let mut all = Vec::new();
    for (key, child) in children {
        all.push(format!("/{key}"));
        all.extend(pointers(child).iter().map(|below| format!("/{key}{below}")));
    }
    all
}

fn with(record: &Value, pointer: &str, value: Value) -> Value {
    let mut changed = record.clone();
    *changed.pointer_mut(pointer).unwrap() = value;
    changed
}

fn kind(record: &Value) -> &str {
    record["event"]["type"]
        .as_str()
        .or(record["type"].as_str())
        .unwrap()
}

fn parse(line: &str) -> (Vec<Record>, Condition) {
    let mut records = Vec::new();
    let condition = wire::parse_line(line.as_bytes(), Depth::Events, |record| {
        records.push(record)
    });
    (records, condition)
}

/// Gives `lines` to `resolver`, and returns the events as text.
fn resolve(resolver: &mut Resolver, lines: &[String]) -> String {
    let origin = Origin {
        agent: Name::fixed(Origin::MAIN_AGENT),
        ..Origin::default()
    };
    let context = Context {
        origin: &origin,
        aliases: &Aliases::default(),
        session: &SessionInfo::default(),
    };
    let mut events = Vec::new();
    for record in lines.iter().flat_map(|line| parse(line).0) {
        resolver.push(record, context, &mut events);
    }
    format!("{events:?}")
}

#[test]
fn a_sentence_gets_through_only_as_a_model_or_an_alias() {
    let mut carriers = BTreeSet::new();
    for mut records in wires() {
        records.retain(|record| !parse(&record.to_string()).0.is_empty());
        let lines: Vec<_> = records.iter().map(Value::to_string).collect();
        let mut before = Resolver::default();
        for (at, record) in records.iter().enumerate() {
            let original = parse(&lines[at]);
            for pointer in pointers(record) {
                let Some(text) = record.pointer(&pointer).unwrap().as_str() else {
                    continue;
                };
                // Some texts are only looked at if they begin as Kimi Code's own do.
                let opening = text.lines().take(2).collect::<Vec<_>>().join("\n");
                for text in [SENTENCE.to_owned(), format!("{opening} {SENTENCE}")] {
                    let line = with(record, &pointer, json!(text)).to_string();
                    if parse(&line) == original {
                        continue;
                    }
                    let mut resolver = before.clone();
                    let first = resolve(&mut resolver, &[line]);
                    let state = format!("{resolver:?}");
                    let rest = resolve(&mut resolver, &lines[at + 1..]);
                    if [first, state, rest].iter().any(|out| out.contains(MARK)) {
                        carriers.insert(format!("{} {pointer}", kind(record)));
                    }
                }
            }
            resolve(&mut before, &lines[at..=at]);
        }
    }
    let configured = [
        "config.update /modelAlias",
        "llm.request /model",
        "llm.request /modelAlias",
        "profile.bind /modelAlias",
        "step.end /event/model",
        "usage.record /model",
    ];
    assert_eq!(Vec::from_iter(carriers), configured);
}

/// The record, without the size of a tool's arguments, which any change to them moves.
fn essence(record: &Value) -> (Vec<Record>, Condition) {
    let (mut records, condition) = parse(&record.to_string());
    for record in &mut records {
        if let Body::ToolCall(call) = &mut record.body {
            call.input.bytes = 0;
        }
    }
    (records, condition)
}

#[test]
fn a_field_of_another_type_costs_at_most_itself() {
    let others = [
        json!(true),
        json!(7),
        json!(-0.5),
        json!(""),
        json!([1]),
        json!({"a": []}),
    ];
    let mut tried = BTreeSet::new();
    for record in wires().iter().flatten() {
        let original = essence(record);
        if original.0.is_empty() {
            continue;
        }
        for pointer in pointers(record) {
            let says_kind = ["/type", "/event", "/event/type"].contains(&&*pointer);
            let field = record.pointer(&pointer).unwrap();
            let shape = format!("{} {} {pointer}", kind(record), record["event"]["name"]);
            if says_kind || field.is_null() || !tried.insert(shape.clone()) {
                continue;
            }
            let absent = essence(&with(record, &pointer, Value::Null));
            assert_eq!((absent.0.len(), absent.1), (1, Condition::Sound), "{shape}");
            let own_type = std::mem::discriminant(field);
            for other in others
                .iter()
                .filter(|other| std::mem::discriminant(*other) != own_type)
            {
                let read = essence(&with(record, &pointer, other.clone()));
                assert!(
                    read == absent || read == original,
                    "{shape} = {other}: {read:?}"
                );
            }
        }
    }
    assert!(tried.len() > 300, "{}", tried.len());
}

#[test]
fn a_field_of_another_type_in_state_json_costs_at_most_itself() {
    let dir = tempfile::tempdir().unwrap();
    let read = |state: Value| {
        write(&SessionInfo::file(dir.path()), state.to_string());
        format!("{:?}", SessionInfo::read(dir.path()))
    };
    let state = json!({"createdAt": "2027-01-01T00:00:00Z", "forkedFrom": "s", "cwd": "/a", "workDir": "/b", "environmentCwd": "/c", "custom": {"cwd": "/d", "workspacePath": "/e"}});
    for pointer in pointers(&state) {
        let absent = read(with(&state, &pointer, Value::Null));
        assert!(
            absent != read(state.clone()) && absent != read(json!({})),
            "{pointer}"
        );
        for other in [json!(true), json!(0), json!([1]), json!({})] {
            assert_eq!(read(with(&state, &pointer, other)), absent, "{pointer}");
        }
    }
}
