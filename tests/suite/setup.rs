//! `init` and `doctor`.
#![cfg(unix)]

use std::fs;

use kimi_otel::model::Signal;
use serde_json::json;

use crate::support::*;

/// A user whose shell names no endpoint.
fn newcomer() -> User {
    let user = User {
        variables: Vec::new(),
        ..User::new()
    };
    user.sink.log().demands = Some(format!("Bearer {TOKEN}"));
    Writer {
        model: "house-model",
        ..Writer::new(&user.home(), "s")
    }
    .call(1);
    user
}

#[test]
fn init_takes_claude_codes_destination_and_is_safe_to_repeat() {
    let user = newcomer();
    let env = json!({
        "OTEL_EXPORTER_OTLP_ENDPOINT": user.sink.url,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
        "OTEL_EXPORTER_OTLP_HEADERS": format!("Authorization=Bearer {TOKEN}"),
        "OTEL_RESOURCE_ATTRIBUTES": "team.id=core,service.name=claude-code",
    });
    let settings =
        json!({"env": env, "otelHeadersHelper": r#"echo '{"x-helper": "yes"}'"#}).to_string();
    write(&user.path(".claude/settings.json"), &settings);
    let run = user
        .run(&["init", "--from", "claude-code"])
        .ok()
        .says("[prices.house-model]")
        .says("as logs, metrics, traces");
    assert!(
        !run.out.contains(TOKEN)
            && user.sink.take().logs.is_empty()
            && !user.path(".config/systemd").exists()
    );

    let edited = format!(
        "exclude = ['/secret'] # mine\n{}",
        fs::read_to_string(user.config()).unwrap()
    );
    user.configure(&edited);
    user.run(&["init", "--from", "claude-code"]).ok();
    user.run(&["init", "--yes"]).ok();
    assert_eq!(fs::read_to_string(user.config()).unwrap(), edited);
    assert_eq!(
        fs::read_to_string(user.path(".claude/settings.json")).unwrap(),
        settings
    );

    let sent = user.export(&[]);
    assert_eq!(
        (
            &sent.calls()[0]["team.id"],
            &sent.calls()[0].resource["service.name"]
        ),
        (&json!("core"), &json!("kimi-code"))
    );
    assert_eq!(user.sink.log().headers.last().unwrap()["x-helper"], "yes");
    assert!(
        !user
            .run(&["doctor"])
            .ok()
            .says("(hidden)")
            .out
            .contains(TOKEN)
    );

    let other = Sink::start(None);
    user.run(&["init", "--endpoint", &other.url]).ok();
    assert!(
        other
            .log()
            .headers
            .iter()
            .all(|headers| !headers.contains_key("authorization"))
    );
}

#[test]
fn kikimimi_gets_logs_only_and_its_new_token_is_picked_up() {
    let user = newcomer();
    let port: u16 = user.sink.url.rsplit(':').next().unwrap().parse().unwrap();
    let configure = |token| {
        write(
            &user.path(".kikimimi/config.json"),
            json!({"otlp_port": port, "otlp_token": token}).to_string(),
        )
    };
    configure("an-old-token");
    user.run(&["init", "--from", "kikimimi"])
        .ok()
        .says("under Claude Code");
    configure(TOKEN);
    let sent = user.export(&[]);
    assert_eq!((sent.calls().len(), sent.points.len()), (1, 0));
    assert!(
        user.sink
            .log()
            .headers
            .iter()
            .all(|headers| !headers.contains_key("content-encoding"))
    );

    let other = Sink::start(None);
    user.run(&["init", "--endpoint", &other.url])
        .ok()
        .says("as logs, metrics, traces");
}

#[test]
fn init_turns_on_the_signals_that_are_accepted_and_goes_back_six_days() {
    let user = newcomer().with("KIMI_OTEL_TOKEN", TOKEN);
    Writer {
        age: std::time::Duration::from_hours(6 * 24 + 1),
        ..Writer::new(&user.home(), "old")
    }
    .call(2);
    user.sink.set(Mood::Only(&[Signal::Logs]));
    user.run(&["init", "--endpoint", &user.sink.url])
        .ok()
        .says("sent, as logs, from");
    let user = User {
        variables: Vec::new(),
        ..user
    };
    assert_eq!(user.export(&[]).distinct_outputs(), [1]);
    user.run(&["doctor", "--signals", "metrics"])
        .exits(1)
        .says("pipeline for metrics");
}

#[test]
fn a_failed_init_changes_nothing_and_a_repeated_one_keeps_choices_and_drops_old_credentials() {
    let user = newcomer().with("KIMI_OTEL_TOKEN", TOKEN);
    let url = user.sink.url.clone();
    user.run(&["init", "--endpoint", &url, "--signals", "logs"])
        .ok();
    let files = |user: &User| {
        files_under(&user.path(".config"))
            .iter()
            .map(|file| fs::read(file).unwrap())
            .collect::<Vec<_>>()
    };
    let before = files(&user);
    user.run(&["init", "--yes"]).ok().says("as logs, from");
    let user = user.with("KIMI_OTEL_TOKEN", "wrong");
    user.run(&["init", "--endpoint", &url])
        .exits(1)
        .says("401")
        .says("nothing was written");
    assert_eq!(files(&user), before);

    user.sink.log().demands = Some("Basic new".to_owned());
    let user = User {
        variables: Vec::new(),
        ..user
    }
    .with("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic new")
    .with("OTEL_RESOURCE_ATTRIBUTES", "user.email=me@example.com");
    user.run(&["init", "--endpoint", &url])
        .ok()
        .says("host's name; your email");
}

#[test]
fn init_adds_a_named_destination_and_leaves_the_rest_alone() {
    let user = newcomer().with("KIMI_OTEL_TOKEN", TOKEN);
    user.run(&["init", "--endpoint", &user.sink.url, "--signals", "logs"])
        .ok();
    let config = |user: &User| fs::read_to_string(user.config()).unwrap();
    let before = config(&user);
    let (first, second) = (Sink::start(None), Sink::start(None));
    let user = user.with("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic shell");
    write(&user.path("own-token"), "own");
    user.run(&[
        "init",
        "--name",
        "b",
        "--endpoint",
        &first.url,
        "--token-file",
        "own-token",
    ])
    .ok()
    .says("`b`:\nTo be sent, as logs, metrics, traces");
    let added = config(&user);
    assert!(
        added
            .strip_prefix(&before)
            .unwrap()
            .starts_with("\n[destinations.b]\n"),
        "{added}"
    );
    assert!(
        first
            .log()
            .headers
            .iter()
            .all(|headers| headers["authorization"] == "Bearer own")
    );

    // Its endpoint finds it, with no name.
    user.run(&["init", "--endpoint", &first.url]).ok();
    assert_eq!(config(&user), added);
    user.run(&["init", "--name", "c", "--endpoint", &first.url])
        .exits(2)
        .says("twice");
    user.run(&["init", "--name", "default", "--yes"])
        .exits(2)
        .says("another name");
    assert_eq!(config(&user), added);

    user.run(&["init", "--name", "b", "--endpoint", &second.url])
        .ok()
        .says("resend --to b");
    assert!(config(&user).starts_with(&before));
    user.run(&["export"]).ok();
    user.run(&["doctor"]).ok();
    assert!(
        second
            .log()
            .headers
            .iter()
            .all(|headers| !headers.contains_key("authorization"))
    );
    assert_eq!(
        [&user.sink, &first, &second].map(|sink| sink.take().calls().len()),
        [1, 0, 1]
    );
}

#[test]
fn a_repeated_init_adds_no_default_to_named_destinations() {
    let (user, sink) = (newcomer(), Sink::start(None));
    user.configure(&format!(
        "destinations = {{ a = {{ endpoint = '{}' }} }}",
        sink.url
    ));
    user.run(&["init", "--yes", "--home", ".kimi-code"]).ok();
    let other = Sink::start(None);
    user.run(&["init", "--name", "b", "--endpoint", &other.url])
        .ok();
    let config: toml::Table = fs::read_to_string(user.config()).unwrap().parse().unwrap();
    assert_eq!(Vec::from_iter(config.keys()), ["destinations", "homes"]);
    assert_eq!(
        config["destinations"]["b"]["endpoint"].as_str(),
        Some(&*other.url)
    );
}

#[test]
fn init_keeps_gzip_if_it_is_accepted_and_nobody_has_chosen() {
    let refusing_gzip = Mood::Refusing("\x1f");
    for (mood, chosen, want) in [
        (Mood::Accepting, "", "gzip"),
        (refusing_gzip, "", "none"),
        (Mood::Accepting, "compression = 'none'", "none"),
    ] {
        let user = User::new();
        user.sink.set(mood);
        user.configure(&format!("endpoint = '{}'\n{chosen}", user.sink.url));
        user.run(&["init", "--yes"]).ok();
        let config: toml::Table = fs::read_to_string(user.config()).unwrap().parse().unwrap();
        assert_eq!(config["compression"].as_str(), Some(want));
    }
}

#[test]
fn a_key_in_the_endpoint_is_shown_by_neither_init_nor_doctor() {
    let user = User::new();
    let url = format!("{}/in/{CANARY}?key={CANARY}", user.sink.url);
    for (mood, code) in [(Mood::Accepting, 0), (Mood::Status(401), 1)] {
        user.sink.set(mood);
        for command in ["init", "doctor"] {
            write(&user.home().join("sessions/keep"), "");
            let run = user.run(&[command, "--endpoint", &url]).exits(code);
            assert!(!format!("{run:?}").contains(CANARY), "{run:?}");
        }
    }
}

#[test]
fn doctor_shows_exclusions_and_fails_on_a_change_of_format() {
    let user = User::new();
    let wire = Writer::new(&user.home(), "s");
    wire.call(1);
    user.configure(r"exclude = ['C:\clients']");
    let run = user.run(&["doctor"]).says(r"excluded: C:\clients");
    assert_eq!(run.err, "");
    let renamed = fs::read_to_string(&wire.wire)
        .unwrap()
        .replace("inputOther", "inputFresh");
    write(&wire.wire, renamed);
    user.run(&["doctor"])
        .exits(1)
        .says("PROBLEM format: 1 call(s) lack a token count");
    user.export(&[]);
    fs::remove_dir_all(&wire.session).unwrap();
    user.run(&["status"]).ok().says("lack a token count");
    user.run(&["doctor"]).exits(1).says("when last read");
}

#[test]
fn doctor_fails_on_a_damaged_row_for_a_week() {
    let user = User::with_case("a-requests");
    user.export(&[]);
    let damage = "UPDATE events SET body = x'ff' WHERE key = (SELECT min(key) FROM events)";
    rusqlite::Connection::open(user.journal())
        .unwrap()
        .execute(damage, [])
        .unwrap();
    user.run(&["doctor"]).exits(1).says("1 row(s) are damaged");
    let journal = rusqlite::Connection::open(user.journal()).unwrap();
    let a_week_passes = "UPDATE set_aside SET time = time - 7 * 86400000";
    assert_eq!(journal.execute(a_week_passes, []), Ok(1));
    user.run(&["doctor"]).ok();
}

#[test]
fn init_says_what_it_lacks() {
    let user = newcomer();
    user.run(&["init"]).exits(2).says("--yes");
    user.run(&["init", "--from", "claude-code"])
        .exits(1)
        .says("names no OTLP endpoint");
    assert!(!user.config().exists());
}

#[test]
fn doctor_names_a_wrong_token_and_sends_no_data() {
    let user = newcomer();
    user.run(&["doctor", "--endpoint", &user.sink.url])
        .exits(1)
        .says("401")
        .says("check the token")
        .says("(--endpoint)");
    let user = user.with("KIMI_OTEL_TOKEN", TOKEN);
    user.run(&["doctor", "--endpoint", &user.sink.url])
        .says("credentials accepted")
        .says("service: not installed");
    let sent = user.sink.take();
    assert!(sent.logs.is_empty() && sent.points.is_empty() && !user.journal().exists());
}

#[test]
fn completions_and_the_manual_cover_the_commands() {
    let user = User::new();
    user.run(&["completions", "bash"])
        .ok()
        .says("--project-labels");
    user.run(&["man", "pages"]).ok();
    assert!(
        fs::read_to_string(user.path("pages/kimi-otel-export.1"))
            .unwrap()
            .contains("final")
    );
}
