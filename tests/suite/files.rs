//! Files as they really occur give the clean file's result.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// All but the bytes of a tool's input and output, which some variants change.
fn essence(user: &User) -> Vec<Item> {
    let sent = user.printed(&[]);
    let mut items = [sent.logs, sent.spans].concat();
    items.iter_mut().for_each(|item| {
        item.attributes
            .retain(|key, _| !key.ends_with("_bytes") && !key.ends_with("_length"))
    });
    items
}

fn reformat(text: &str, show: fn(Value) -> String) -> Vec<u8> {
    text.lines()
        .map(|line| show(serde_json::from_str(line).unwrap()) + "\n")
        .collect::<String>()
        .into_bytes()
}

fn sorted(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

#[test]
fn a_wire_however_it_was_saved() {
    type Variant = fn(&str) -> Vec<u8>;
    let variants: [(&str, Variant); 10] = [
        ("CRLF", |text| text.replace('\n', "\r\n").into()),
        ("CR", |text| text.replace('\n', "\r").into()),
        ("byte-order mark", |text| format!("\u{feff}{text}").into()),
        ("blank lines", |text| text.replace('\n', "\n\n \t\n").into()),
        ("no final newline", |text| text.trim_end().into()),
        ("sorted keys", |text| reformat(text, sorted)),
        ("spaces", |text| {
            reformat(text, |value| format!("{value:#}").replace('\n', " "))
        }),
        ("pretty-printed", |text| {
            reformat(text, |value| format!("{value:#}"))
        }),
        ("unpaired surrogate", |text| {
            text.replace("-7f3a", r"\ud83d").into()
        }),
        ("invalid UTF-8", |text| {
            text.split("-7f3a")
                .map(str::as_bytes)
                .collect::<Vec<_>>()
                .join(&b"\xff\xc3"[..])
        }),
    ];
    for case in ["c-tools", "mixed-upgrade"] {
        let clean = essence(&User::with_case(case));
        for (name, variant) in variants {
            let user = User::with_case(case);
            user.files("wire.jsonl")
                .iter()
                .for_each(|wire| write(wire, variant(&fs::read_to_string(wire).unwrap())));
            assert_eq!(essence(&user), clean, "{case}: {name}");
            assert_eq!(user.run(&["report"]).ok().err, "", "{case}: {name}");
            let session = clean[0]["session.id"].as_str().unwrap();
            assert!(
                user.run(&["show", "--session", session])
                    .ok()
                    .out
                    .contains("Done. CANARY"),
                "{case}: {name}"
            );
        }
    }
}

#[test]
fn a_missing_or_half_written_state_json_changes_nothing() {
    let clean = essence(&User::with_case("c-fork"));
    for (which, damage) in [
        (0, None),
        (1, None),
        (0, Some(r#"{"id":"sess"#)),
        (1, Some("")),
    ] {
        let user = User::with_case("c-fork");
        let state = &user.files("state.json")[which];
        damage
            .map_or_else(|| fs::remove_file(state), |text| fs::write(state, text))
            .unwrap();
        assert_eq!(essence(&user), clean, "{which} {damage:?}");
    }
}

#[test]
fn any_one_line_lost_or_overwritten_costs_at_most_its_own_call_and_repeats_no_call_or_decision() {
    let text = fs::read_to_string(&User::with_case("c-approval").files("wire.jsonl")[0]).unwrap();
    let user = User::with_case("c-approval");
    let (wire, all) = (&user.files("wire.jsonl")[0], user.export(&[]).calls().len());
    for (at, line) in text.lines().enumerate() {
        write(
            wire,
            text.replacen(line, &"\0".repeat(at % 2 * line.len()), 1),
        );
        assert_eq!(
            user.run(&["report", "--json"]).json()["totals"]["calls"],
            all - usize::from(line.contains("usage.record")),
            "{line}"
        );
        let sent = user.export(&["--final"]);
        assert_eq!(sent.calls().len(), 0, "{line}");
        assert_eq!(sent.events("tool_decision").len(), 0, "{line}");
    }
}

#[cfg(unix)]
#[test]
fn a_home_with_any_name_named_any_number_of_ways_is_read_once() {
    let user = User::new();
    Writer::new(&user.path("我的 home"), "会话 1").call(1);
    std::os::unix::fs::symlink(user.path("我的 home"), user.path("link")).unwrap();
    let sent = user.export(&[
        "--home",
        "link",
        "--home",
        "./我的 home/",
        "--home",
        "missing",
    ]);
    assert_eq!(
        (
            sent.table("api_request", &["session.id"]),
            &user.status()["wires"]
        ),
        (json!([["会话 1"]]), &json!(1))
    );
}

#[test]
fn an_unreadable_file_is_reported_and_stops_nothing_else() {
    let user = User::new();
    Writer::new(&user.home(), "good").call(1);
    write(&Writer::new(&user.home(), "wide").wire, b"\xff\xfe{\0}\0");
    fs::create_dir_all(user.home().join("sessions/w/folder/agents/main/wire.jsonl")).unwrap();
    user.run(&["export"])
        .exits(1)
        .says("UTF-16")
        .says("not a regular file");
    user.sink.take().assert_has(&[1]);
    assert_eq!(user.status()["unreadable"].as_array().unwrap().len(), 2);
}

#[test]
fn a_line_of_a_hundred_megabytes_is_ordinary() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.append(r#"{"type":"turn.prompt","origin":{"kind":"user"},"input":[{"type":"text","text":"hé😀"},{"imageUrl":{"url":"data:"#);
    wire.append("A".repeat(100 << 20) + "\"}}]}\n");
    wire.call(1);
    let sent = user.export(&[]);
    assert_eq!(
        (
            sent.table("user_prompt", &["prompt_length"]),
            sent.distinct_outputs()
        ),
        (json!([["4"]]), vec![1])
    );
}

#[test]
fn a_line_past_the_limit_costs_only_itself() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.call(1);
    wire.append(r#"{"type":"turn.prompt","input":""#);
    let file = fs::File::options().write(true).open(&wire.wire).unwrap();
    file.set_len(300 << 20).unwrap();
    wire.append("\"}\n");
    wire.call(2);
    user.run(&["export"]).ok().says("1 damaged line");
    user.sink.take().assert_has(&[1, 2]);
}

#[test]
fn odd_counts_and_names_are_bounded() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    let alias = format!("\u{1b}[2J{}", "x".repeat(9_999));
    for output in [json!(u64::MAX), json!(1e30), json!(-5), json!(null)] {
        wire.record(
            json!({"type": "usage.record", "model": alias, "usage": {"inputOther": 1, "output": output}}),
        );
    }
    let (sent, most) = (user.export(&[]), i64::MAX.cast_unsigned());
    assert_eq!(sent.distinct_outputs(), [0, 0, most, most]);
    assert_eq!(
        sent.total("token.usage", &[("type", "output")]),
        most as f64
    );
    assert_eq!(
        sent.calls()[0]["model_alias"],
        format!("\u{fffd}[2J{}", "x".repeat(196))
    );
}

#[test]
fn our_configuration_and_token_however_they_were_saved() {
    let user = User::with_case("a-requests");
    user.sink.log().demands = Some(format!("Bearer {TOKEN}"));
    let plain = |text: &str| text.as_bytes().to_vec();
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    let wide = |text: &str| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    for save in [plain as fn(&str) -> Vec<u8>, windows, wide] {
        write(
            &user.config(),
            save(&format!(
                "endpoint = '{}'\n\ntoken_file = 'my token'\n",
                user.sink.url
            )),
        );
        write(
            &user.config().with_file_name("my token"),
            save(&format!("{TOKEN}\n")),
        );
        user.export(&[]);
        user.run(&["doctor"]).ok().says("credentials accepted");
    }
}
