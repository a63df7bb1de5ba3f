//! `init`, `doctor` and `service`.
#![cfg(unix)]

use std::fs;

use kimi_otel::signal::Signal;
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
        .ok()
        .says("service: not installed");
    let sent = user.sink.take();
    assert!(sent.logs.is_empty() && sent.points.is_empty() && !user.journal().exists());
}

#[cfg(target_os = "linux")]
#[test]
fn the_service_is_installed_with_no_secret_and_removed_again() {
    use std::os::unix::fs::PermissionsExt;
    let user = newcomer().with("KIMI_OTEL_TOKEN", TOKEN);
    write(
        &user.path("bin/systemctl"),
        "#!/bin/sh\necho \"$*\" >> \"$HOME/calls\"\n",
    );
    fs::set_permissions(
        user.path("bin/systemctl"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    let bin = user.path("bin").display().to_string();
    let user = user.with("PATH", bin);
    user.run(&["service", "install", "--home", "x"])
        .exits(2)
        .says("kimi-otel init");
    user.run(&["init", "--endpoint", &user.sink.url, "--service"])
        .ok();
    let unit_file = user.path(".config/systemd/user/kimi-otel.service");
    let unit = fs::read_to_string(&unit_file).unwrap();
    assert!(
        unit.contains("Restart=on-failure")
            && unit.contains(user.config().to_str().unwrap())
            && !unit.contains(TOKEN),
        "{unit}"
    );
    user.run(&["service", "status"]).ok().says("running");
    user.run(&["service", "uninstall"]).ok();
    user.run(&["service", "status"])
        .exits(1)
        .says("not installed");
    let calls = fs::read_to_string(user.path("calls"))
        .unwrap()
        .replace(" kimi-otel.service", "")
        .replace("--user ", "");
    assert_eq!(
        (&*calls, unit_file.exists()),
        (
            "daemon-reload\nenable\nrestart\nis-active\ndisable --now\n",
            false
        )
    );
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
