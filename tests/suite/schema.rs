//! `proto-notes/schema.md` says exactly what is sent.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const WHO: &str = "user_email = 'dev@example.com'\norganization_id = 'acme'";

/// For each record, span and metric, its attributes as `key` or `key:type`.
type Schema = BTreeMap<String, BTreeSet<String>>;

/// In the page's tables, the first cell names things, and the last lists their attributes or groups of them.
fn documented() -> Schema {
    let page = fs::read_to_string(repository("proto-notes/schema.md")).unwrap();
    let code = |cell: &str| {
        cell.split('`')
            .skip(1)
            .step_by(2)
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let (mut groups, mut schema, mut section) = (Schema::new(), Schema::new(), "");
    for line in page.lines() {
        section = line.strip_prefix("## ").unwrap_or(section);
        let cells: Vec<_> = line.trim_matches('|').split('|').collect();
        if !line.starts_with("| `")
            || !["Groups", "Log records", "Metrics", "Spans"].contains(&section)
        {
            continue;
        }
        let expand = |key: String| groups.get(&key).cloned().unwrap_or([key].into());
        let keys: BTreeSet<_> = code(cells[cells.len() - 1])
            .into_iter()
            .flat_map(expand)
            .collect();
        let unit = if section == "Metrics" {
            format!(" [{}]", cells[1].trim().trim_matches('`'))
        } else {
            String::new()
        };
        let table = if section == "Groups" {
            &mut groups
        } else {
            &mut schema
        };
        table.extend(
            code(cells[0])
                .into_iter()
                .map(|name| (format!("{name}{unit}"), keys.clone())),
        );
    }
    schema
}

/// Has what no recording has.
fn write_rare_records(user: &User) {
    let wire = Writer::new(&user.home(), "rare");
    write(
        &user.path("repo/.git/config"),
        "[remote \"origin\"]\n\turl = git@example.com:acme/shop.git",
    );
    wire.works_in(user.path("repo").to_str().unwrap());
    wire.record(json!({"type": "turn.prompt", "origin": {"kind": "skill_activation", "trigger": "user-slash", "skillName": "review"}}));
    wire.begin(1);
    wire.event(json!({"type": "step.end", "uuid": "step-1", "requestId": "r", "model": "k3"}));
    wire.record(json!({"type": "interaction.request", "id": "i", "toolCallId": "c"}));
    wire.tool("mcp__a__b", json!({}), json!({"output": ""}));
    wire.tool(
        "Bash",
        json!({"command": "git commit; gh pr create"}),
        json!({"output": ""}),
    );
    wire.record(json!({"type": "llm.request", "model": "k3"}));
    wire.event(json!({"type": "step.end", "finishReason": "error"}));
    wire.record(json!({"type": "turn.ended", "reason": "failed", "error": {"code": "provider.x", "details": {"requestId": "r"}}}));
}

#[test]
fn the_documented_schema_is_the_sent_one() {
    let user = User::new();
    user.configure(WHO);
    write_rare_records(&user);
    let mut unpriced = Writer::new(&user.home(), "unpriced");
    unpriced.model = "unlisted";
    unpriced.call(2);
    let homes: Vec<_> = cases()
        .iter()
        .map(|case| {
            format!(
                "--home={}",
                repository(&format!("fixtures/cases/{case}/home")).display()
            )
        })
        .collect();
    let flags = ["--final", "--project-labels", "--home=.kimi-code"]
        .into_iter()
        .chain(ALL_SIGNALS)
        .chain(homes.iter().map(String::as_str));
    let flags: Vec<_> = flags.collect();
    let mut sent = user.export(&flags);
    user.configure(&format!("{WHO}\n[prices.unlisted]\nlike = 'k3'"));
    let late = user.export(&flags);
    sent.logs.extend(late.logs);
    sent.points.extend(late.points);

    let named = sent.logs.iter().map(|log| (log.name.clone(), log));
    let named = named.chain(
        sent.spans
            .iter()
            .map(|span| (span.name.split(' ').next().unwrap().to_owned(), span)),
    );
    let mut found = Schema::new();
    for (name, item) in named.chain(
        sent.points
            .iter()
            .map(|point| (format!("{} [{}]", point.name, point.unit), point)),
    ) {
        found
            .entry(name)
            .or_default()
            .extend(item.attributes.iter().map(|(key, value)| match value {
                Value::String(_) => key.clone(),
                Value::Bool(_) => format!("{key}:bool"),
                Value::Array(_) => format!("{key}:array"),
                number => format!("{key}:{}", if number.is_f64() { "double" } else { "int" }),
            }));
    }
    let documented = documented();
    assert_eq!(
        found.keys().collect::<Vec<_>>(),
        documented.keys().collect::<Vec<_>>()
    );
    // These come from the session and the turn, so it is enough that any one thing has shown them.
    let is_context =
        |key: &str| key.starts_with("vcs.") || matches!(key, "prompt.id" | "agent.name");
    let anywhere: BTreeSet<_> = found.values().flatten().collect();
    for (name, keys) in &found {
        let is_excused =
            |key: &&String| !keys.contains(*key) && is_context(key) && anywhere.contains(key);
        let differences: Vec<_> = keys
            .symmetric_difference(&documented[name])
            .filter(|key| !is_excused(key))
            .collect();
        assert!(differences.is_empty(), "{name}: {differences:?}");
    }
    let resource: Vec<_> = sent.logs[0].resource.keys().collect();
    assert_eq!(
        resource,
        [
            "host.arch",
            "host.name",
            "os.type",
            "service.instance.id",
            "service.name"
        ]
    );
}

#[test]
fn a_custom_attribute_gives_way_only_to_a_key_of_ours() {
    let custom = "cost_center=team,team=platform,provider=moonshot,model=mine";
    let user = User::new().with("OTEL_RESOURCE_ATTRIBUTES", custom);
    Writer::new(&user.home(), "s").call(1);
    let sent = user.export(&["--final", ALL_SIGNALS[0], ALL_SIGNALS[1]]);
    let chat = sent.spans.iter().find(|span| span.name.starts_with("chat"));
    let tokens = sent.series("token.usage", &[])[0][0];
    for item in [sent.calls()[0], chat.unwrap(), tokens] {
        assert_eq!(
            item.pick(&["cost_center", "team", "provider", "model"]),
            json!(["team", "platform", "moonshot", "kimi-k2.5"])
        );
        assert_eq!(item.resource["model"], "mine");
    }
    assert_eq!(sent.series("session.count", &[])[0][0]["model"], "mine");
}

#[test]
fn an_empty_service_name_is_no_name() {
    let user = User::with_case("a-requests");
    user.configure("service_name = ''");
    assert_eq!(
        user.export(&[]).logs[0].resource["service.name"],
        "kimi-code"
    );
}
