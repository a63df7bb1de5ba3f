//! `init --from claude-code` sends where, what and how Claude Code does.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::*;

const INIT: [&str; 3] = ["init", "--from", "claude-code"];

fn newcomer() -> User {
    let user = User {
        variables: Vec::new(),
        ..User::new()
    };
    Writer::new(&user.home(), "s").call(1);
    user
}

/// Settings that send logs and metrics to the user's sink, with `more` variables.
fn sending(user: &User, more: Value) -> Value {
    let mut env = json!({
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_METRICS_EXPORTER": "console,otlp",
        "OTEL_EXPORTER_OTLP_ENDPOINT": user.sink.url,
    });
    env.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    json!({"env": env})
}

fn save(user: &User, file: &str, settings: &Value) {
    write(&user.path(".claude").join(file), settings.to_string());
}

fn written(user: &User) -> Value {
    toml::from_str(&fs::read_to_string(user.config()).unwrap()).unwrap()
}

#[test]
fn a_stale_endpoint_gets_neither_the_logs_nor_the_companys_token() {
    let (user, stale) = (newcomer(), Sink::start(None));
    let own = json!({"env": {
        "OTEL_EXPORTER_OTLP_ENDPOINT": stale.url,
        "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": format!("{}/v1/logs", stale.url),
        "OTEL_EXPORTER_OTLP_LOGS_HEADERS": "Authorization=Bearer stale",
    }});
    save(&user, "settings.json", &own);
    let token = json!({"OTEL_EXPORTER_OTLP_HEADERS": format!("Authorization=Bearer {TOKEN}")});
    user.sink.log().demands = Some(format!("Bearer {TOKEN}"));

    save(&user, "remote-settings.json", &json!({"env": token}));
    user.run(&INIT).exits(1).says("credentials but no endpoint");

    save(&user, "remote-settings.json", &sending(&user, token));
    // As 0.1.0 wrote it.
    user.configure(&format!(
        "endpoint = '{}'\n[logs]\nendpoint = '{}'",
        user.sink.url, stale.url
    ));
    user.run(&INIT).ok();
    assert_eq!(user.export(&[]).calls().len(), 1);
    assert!(stale.log().headers.is_empty());
}

#[test]
fn signals_and_temporality_are_claude_codes() {
    for (more, signals, temporality) in [
        (json!({}), json!(["logs", "metrics"]), "delta"),
        (
            json!({"OTEL_LOGS_EXPORTER": ""}),
            json!(["metrics"]),
            "delta",
        ),
        (
            json!({"OTEL_METRICS_EXPORTER": "prometheus", "OTEL_TRACES_EXPORTER": "otlp"}),
            json!(["logs"]),
            "delta",
        ),
        (
            json!({
                "OTEL_TRACES_EXPORTER": "otlp",
                "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": 1,
                "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "cumulative",
            }),
            json!(["logs", "metrics", "traces"]),
            "cumulative",
        ),
    ] {
        let user = newcomer();
        save(&user, "settings.json", &sending(&user, more));
        user.run(&INIT).ok();
        let config = written(&user);
        assert_eq!(
            (&config["signals"], &config["temporality"]),
            (&signals, &json!(temporality))
        );
    }
    let user = newcomer();
    let off = json!({"CLAUDE_CODE_ENABLE_TELEMETRY": "0"});
    save(&user, "settings.json", &sending(&user, off));
    user.run(&INIT).exits(1).says("sends no signal");
}

#[test]
fn headers_add_up_and_the_helper_may_be_any_path() {
    let user = newcomer().with("OTEL_EXPORTER_OTLP_LOGS_HEADERS", "x-shell=foreign");
    let helper = user.path("Application Support/it's $HOME.sh");
    write(&helper, "#!/bin/sh\necho '{\"x-key\": \"fresh\"}'\n");
    fs::set_permissions(&helper, fs::Permissions::from_mode(0o700)).unwrap();
    let headers = json!({
        "OTEL_EXPORTER_OTLP_HEADERS": "x-team=core,x-set=general",
        "OTEL_EXPORTER_OTLP_METRICS_HEADERS": "X-Set=own",
    });
    let mut settings = sending(&user, headers);
    settings["otelHeadersHelper"] = json!(helper);
    save(&user, "settings.json", &settings);
    user.run(&INIT).ok();
    for (signal, set) in [("logs", "general"), ("metrics", "own")] {
        user.export(&["--signals", signal]);
        let headers = user.sink.log().headers.pop().unwrap();
        let get = |name| {
            headers
                .get(name)
                .map_or("", |value| value.to_str().unwrap())
        };
        assert_eq!(
            ["x-team", "x-set", "x-key", "x-shell"].map(get),
            ["core", set, "fresh", ""]
        );
    }
}

#[test]
fn tls_over_http_comes_from_claude_codes_own_variables() {
    let user = newcomer();
    let authority = user.path("ca.pem");
    write(&authority, "");
    let user = user.with("NODE_EXTRA_CA_CERTS", authority.display());
    let mut more =
        json!({"CLAUDE_CODE_CLIENT_CERT": "/me.pem", "CLAUDE_CODE_CLIENT_KEY": "/me.key"});
    let tls = |table: &Value| {
        json!([
            table["ca_file"],
            table["client_certificate"],
            table["client_key"]
        ])
    };
    let (all, none) = (
        json!([authority, "/me.pem", "/me.key"]),
        json!([null, null, null]),
    );
    save(&user, "settings.json", &sending(&user, more.clone()));
    user.run(&INIT).ok();
    assert_eq!(tls(&written(&user)), all);

    fs::remove_file(user.config()).unwrap();
    more["OTEL_EXPORTER_OTLP_METRICS_PROTOCOL"] = json!("grpc");
    save(&user, "settings.json", &sending(&user, more));
    user.run(&INIT).ok();
    let config = written(&user);
    assert_eq!(
        [&config, &config["metrics"], &config["logs"]].map(tls),
        [none.clone(), none, all]
    );
}

#[test]
fn its_email_is_sent_only_on_request_and_a_missing_one_fails_nothing() {
    let user = newcomer().with("PATH", "/nowhere");
    save(&user, "settings.json", &sending(&user, json!({})));
    let with_email = [&INIT[..], &["--claude-email", "--git-email"]].concat();
    user.run(&with_email).ok().says("found no email");

    let account = json!({"oauthAccount": {"emailAddress": "dev@example.com"}});
    write(&user.path(".claude.json"), account.to_string());
    user.run(&INIT).ok().says("with --claude-email");
    assert_eq!(written(&user)["user_email"], Value::Null);
    user.run(&with_email).ok();
    assert_eq!(user.export(&[]).calls()[0]["user.email"], "dev@example.com");
}

fn has_credentials(sink: &Sink) -> bool {
    let log = sink.log();
    assert!(!log.headers.is_empty());
    log.headers
        .iter()
        .any(|headers| headers.contains_key("authorization"))
}

#[test]
fn a_repeated_init_gives_no_old_credential_to_a_new_endpoint() {
    let (user, own) = (newcomer(), Sink::start(None));
    let metrics = json!({"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": format!("{}/v1/metrics", own.url)});
    let header = "Authorization=Bearer managed";
    let managed = sending(&user, json!({"OTEL_EXPORTER_OTLP_HEADERS": header}));
    let for_logs = sending(
        &user,
        json!({
            "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": format!("{}/v1/logs", user.sink.url),
            "OTEL_EXPORTER_OTLP_LOGS_HEADERS": header,
        }),
    );
    for mut later in [for_logs, sending(&user, json!({}))] {
        save(&user, "remote-settings.json", &managed);
        user.run(&INIT).ok();
        later["env"]["OTEL_EXPORTER_OTLP_METRICS_ENDPOINT"] =
            metrics["OTEL_EXPORTER_OTLP_METRICS_ENDPOINT"].clone();
        save(&user, "remote-settings.json", &later);
        user.run(&INIT).ok();
        assert!(!has_credentials(&own));
    }
    // What Claude Code no longer has is dropped, also for the same server.
    for settings in [managed, sending(&user, json!({}))] {
        save(&user, "remote-settings.json", &settings);
        user.run(&INIT).ok();
    }
    assert_eq!(written(&user)["headers"], Value::Null);
}

#[test]
fn a_typed_endpoint_gets_no_credential_of_another_signals_server() {
    let (user, other) = (newcomer(), Sink::start(None));
    user.configure(&format!(
        "endpoint = '{}'\nheaders = 'Authorization=other'\n[logs]\nendpoint = '{}'\nheaders = 'a=b'",
        other.url, user.sink.url
    ));
    let url = user.sink.url.clone();
    let user = user
        .with("OTEL_EXPORTER_OTLP_ENDPOINT", &url)
        .with("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", &other.url)
        .with("OTEL_EXPORTER_OTLP_METRICS_HEADERS", "Authorization=other");
    user.run(&["init", "--endpoint", &url]).ok();
    assert!(!has_credentials(&user.sink));
}

#[test]
fn credentials_never_go_to_the_default_endpoint() {
    // The invalid timeout would stop any request, so this cannot reach a real collector.
    let unusable = json!({
        "OTEL_EXPORTER_OTLP_ENDPOINT": "",
        "OTEL_EXPORTER_OTLP_TIMEOUT": "never",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer theirs",
    });
    let user = newcomer();
    let mut settings = sending(&user, unusable);
    save(&user, "settings.json", &settings);
    user.run(&INIT).exits(1).says("credentials but no endpoint");
    settings["env"]["OTEL_EXPORTER_OTLP_LOGS_ENDPOINT"] = json!(user.sink.url);
    save(&user, "settings.json", &settings);
    user.run(&[&INIT[..], &["--signals", "logs,metrics"]].concat())
        .exits(1)
        .says("no endpoint for metrics");
    assert!(!user.config().exists());
}

#[test]
fn the_shells_token_does_not_replace_claude_codes() {
    let user = newcomer().with("KIMI_OTEL_TOKEN", "mine");
    user.sink.log().demands = Some("Bearer theirs".to_owned());
    let header = json!({"OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer theirs"});
    save(&user, "settings.json", &sending(&user, header));
    user.run(&INIT).ok().says("KIMI_OTEL_TOKEN is not used");
    assert_eq!(written(&user)["token_file"], Value::Null);
}

#[cfg(target_os = "linux")]
#[test]
fn its_no_proxy_holds_against_the_shells_proxy() {
    let proxy = Sink::start(None);
    let user = newcomer()
        .with("HTTP_PROXY", &proxy.url)
        .with("NO_PROXY", "other.example");
    // This is our sink too, but it does not count as loopback.
    let remote = user.sink.url.replace("127.0.0.1", "0.0.0.0");
    let mut settings = sending(&user, json!({"OTEL_EXPORTER_OTLP_ENDPOINT": remote}));
    save(&user, "settings.json", &settings);
    user.run(&INIT).ok().says(&proxy.url);
    proxy.log().headers.clear();

    settings["env"]["no_proxy"] = json!("0.0.0.0");
    save(&user, "settings.json", &settings);
    user.run(&INIT).ok();
    assert_eq!(user.export(&[]).calls().len(), 1);
    assert!(proxy.log().headers.is_empty());
}
