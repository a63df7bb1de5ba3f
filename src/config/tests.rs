//! The rules between layers and destinations.

use std::fs;

use super::*;
use crate::export::Destination;
use crate::model::{Millis, Naming, Signal};
use crate::transport::{Compression, Credential, Endpoint, Protocol, Secret};

type Pairs<'a> = &'a [(&'a str, &'a str)];

const OTEL_HEADERS: (&str, &str) = ("OTEL_EXPORTER_OTLP_HEADERS", "from-otel=a%20b");
const TWO: &str = "endpoint = 'https://top.test'\n[destinations.b]\nendpoint = 'https://b.test'\n";

fn layered(
    flags: Pairs,
    user: &str,
    machine: &str,
    variables: Pairs,
) -> Result<Config, ConfigError> {
    let mut layer = Layer::default();
    for &(key, value) in flags {
        layer.flag(key, key, Some(value));
    }
    let environment = variables
        .iter()
        .map(|&(name, value)| (name.into(), value.into()));
    Ok(Config::new(
        layer,
        Some(Layer::parse(Path::new("/etc/c.toml"), user)?),
        Some(Layer::parse(Path::new("machine.toml"), machine)?),
        &environment.collect(),
    ))
}

fn config(flags: Pairs, file: &str) -> Config {
    layered(flags, file, "", &[]).unwrap()
}

fn resolve(flag: Option<&str>, file: &str, variables: Pairs) -> Result<Endpoint, ConfigError> {
    let flag = flag.map(|url| ("endpoint", url));
    layered(flag.as_slice(), file, "", variables)?.endpoint(Destination::DEFAULT, Signal::Logs)
}

fn header(name: &str) -> [Credential; 1] {
    [Credential::Header(name.into(), Secret("a b".into()))]
}

/// Each destination in use, with its signals.
fn sent(config: &Config) -> Vec<String> {
    let describe = |to: Destination| format!("{} {:?}", to.name, Vec::from_iter(to.signals));
    let destinations = config.settings().unwrap().destinations;
    destinations.into_iter().map(describe).collect()
}

#[test]
fn an_endpoint_works_as_people_type_it() {
    for typed in [
        "localhost:4318",
        "http://localhost:4318/",
        "http://localhost:4318/v1/logs",
        "localhost:4318/v1/traces/",
    ] {
        assert_eq!(
            resolve(Some(typed), "", &[]).unwrap().to_string(),
            "http://localhost:4318/v1/logs"
        );
    }
    assert_eq!(
        resolve(Some("https://a.test/otlp"), "", &[])
            .unwrap()
            .to_string(),
        "https://a.test/otlp/v1/logs"
    );
    let own = [("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "https://b.test/in")];
    assert_eq!(
        resolve(None, "", &own).unwrap().url.as_str(),
        "https://b.test/in"
    );
    assert_eq!(
        resolve(None, "endpoint = 'https://c.test'", &own)
            .unwrap()
            .to_string(),
        "https://c.test/v1/logs"
    );
    assert!(
        resolve(Some("a.test:4318"), "", &[])
            .unwrap_err()
            .to_string()
            .contains("write https://a.test:4318")
    );
}

#[test]
fn credentials_go_only_to_their_own_endpoint() {
    let file = "endpoint = 'https://file.test'\nheaders = { from-file = 'a b' }";
    assert_eq!(
        resolve(None, file, &[OTEL_HEADERS]).unwrap().credentials,
        header("from-file")
    );
    assert_eq!(
        resolve(Some("https://flag.test"), file, &[OTEL_HEADERS])
            .unwrap()
            .credentials,
        header("from-otel")
    );
    let elsewhere = [("OTEL_EXPORTER_OTLP_ENDPOINT", "https://otel.test")];
    assert_eq!(
        resolve(None, "token_file = 'token'", &elsewhere)
            .unwrap()
            .credentials,
        []
    );
    assert_eq!(
        resolve(Some("https://flag.test"), "", &[elsewhere[0], OTEL_HEADERS])
            .unwrap()
            .credentials,
        []
    );
}

#[test]
fn plain_http_carries_credentials_only_to_loopback() {
    let token = [("KIMI_OTEL_TOKEN", "secret")];
    assert!(matches!(
        resolve(Some("http://a.test"), "", &token),
        Err(ConfigError::Insecure(_))
    ));
    assert!(matches!(
        resolve(Some("http://localhost.a.test"), "", &[OTEL_HEADERS]),
        Err(ConfigError::Insecure(_))
    ));
    assert!(resolve(Some("http://a.test"), "insecure = true", &token).is_ok());
    assert!(resolve(Some("http://[::1]:4318"), "", &token).is_ok());
}

#[test]
fn no_error_shows_a_secret() {
    for file in [
        "headers = { a = \"secret }",
        "headers = 'secret'",
        "endpoint = 'https://me:secret@a.test'",
        "endpoint = 'ftp://a?k=secret'",
        "endpoint = 'ftp://a/secret'",
        "endpoint = 'a.test/secret'",
        "endpoint = 'https://a.test:port/secret'",
        "endpoint = ['https://a.test/secret']",
        "[destinations.'https://a.test/secret']",
    ] {
        let error = resolve(None, file, &[]).unwrap_err().to_string();
        assert!(
            error.contains("c.toml") && !error.contains("secret"),
            "{error}"
        );
    }
}

#[test]
fn no_explanation_shows_a_secret() {
    let file = "endpoint = 'https://a.test/secret?k=secret'\nlogs.endpoint = ['https://a.test/secret']\n\
        [destinations.b]\ntraces.endpoint = 'https://b.test/secret'\nheaders = { key = 'secret' }";
    let rows = format!("{:?}", config(&[], file).explain());
    assert!(!rows.contains("secret"), "{rows}");
    assert!(rows.contains(r#""destinations.b.traces.endpoint", "https://b.test/(hidden)""#));
}

#[test]
fn a_named_destination_inherits_what_is_sent() {
    let file = "naming = 'claude-code'\nsince = 2027-01-01\nuser_email = 'me@a.test'\nsignals = ['traces']\n\
        resource_attributes = { team = 'a', site = 'a' }\n\
        [destinations.b]\nendpoint = 'https://b.test'\nsince = 'all'\nresource_attributes = { team = 'b' }";
    let variables = [("OTEL_METRICS_INCLUDE_SESSION_ID", "false")];
    let config = layered(&[], file, "organization_id = 'acme'", &variables).unwrap();
    assert_eq!(sent(&config), ["b [Traces]"]);
    let b = config.destination("b").unwrap();
    assert_eq!(
        (b.labels.naming, b.selection.since, b.session_ids_in_metrics),
        (Naming::ClaudeCode, Millis::EPOCH, false)
    );
    assert_eq!(b.labels.user_email.as_deref(), Some("me@a.test"));
    assert_eq!(b.labels.organization_id.as_deref(), Some("acme"));
    assert_eq!(
        Vec::from_iter(b.labels.resource_attributes.values()),
        ["a", "b"]
    );
}

#[test]
fn a_named_destination_inherits_nothing_about_where_or_how() {
    let top = "protocol = 'grpc'\ncompression = 'gzip'\ntimeout = '1s'\ninsecure = true\nca_file = 'ca'\n\
        client_certificate = 'me'\nheaders_command = 'true'\nlogs.headers = { a = 'b' }\n";
    let flags = [("token_file", "token"), ("protocol", "http/json")];
    let variables = [
        OTEL_HEADERS,
        ("KIMI_OTEL_TOKEN", "t"),
        ("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "https://otel.test"),
    ];
    let same_server = TWO.replace("top.test", "b.test/otlp");
    let crowded = layered(&flags, &format!("{top}{same_server}"), top, &variables).unwrap();
    assert_eq!(
        crowded.endpoint("b", Signal::Logs).unwrap(),
        config(&[], TWO).endpoint("b", Signal::Logs).unwrap()
    );
    let exposed = "insecure = true\n[destinations.b]\nendpoint = 'http://b.test'\ntoken_file = 't'";
    assert!(matches!(
        config(&[], exposed).endpoint("b", Signal::Logs),
        Err(ConfigError::Insecure(_))
    ));
}

#[test]
fn a_named_destination_has_tables_for_single_signals() {
    let config = config(
        &[],
        &format!("{TWO}[destinations.b.metrics]\nprotocol = 'grpc'\ncompression = 'gzip'"),
    );
    let how = |signal| {
        config
            .endpoint("b", signal)
            .map(|to| (to.protocol, to.compression))
            .unwrap()
    };
    assert_eq!(how(Signal::Metrics), (Protocol::Grpc, Compression::Gzip));
    assert_eq!(
        how(Signal::Logs),
        (Protocol::HttpProtobuf, Compression::None)
    );
}

#[test]
fn the_users_table_adds_to_the_machines_and_takes_no_credential_elsewhere() {
    let machine = "[destinations.b]\nendpoint = 'https://b.test'\nheaders = { machine = 'a b' }";
    let credentials = |user| {
        let config = layered(&[], user, machine, &[]).unwrap();
        config.endpoint("b", Signal::Logs).unwrap().credentials
    };
    assert_eq!(
        credentials("destinations.b.headers = { user = 'a b' }"),
        [header("machine"), header("user")].concat()
    );
    assert_eq!(
        credentials("destinations.b.endpoint = 'https://mine.test'"),
        []
    );
}

#[test]
fn there_is_a_default_unless_all_endpoints_are_named() {
    let named = "[destinations.b]\nendpoint = 'https://b.test'";
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", "https://otel.test")];
    for (user, machine, want) in [
        ("", "", &["default"][..]),
        (TWO, "", &["default", "b"]),
        (named, "", &["b"]),
        (
            named,
            "logs.endpoint = 'https://machine.test'",
            &["default", "b"],
        ),
    ] {
        let config = layered(&[], user, machine, &variables).unwrap();
        assert_eq!(config.names_in_use().unwrap(), want);
    }
}

#[test]
fn flags_say_what_every_destination_gets() {
    let config = config(
        &[("signals", "traces")],
        &format!("{TWO}signals = ['logs']"),
    );
    assert_eq!(sent(&config), ["default [Traces]", "b [Traces]"]);
}

#[test]
fn the_endpoint_flag_means_that_endpoint_alone() {
    let file = format!("{TWO}project_labels = true\nmetrics.endpoint = 'https://metrics.test/in'");
    for (flag, want) in [
        ("https://b.test/", "b [Logs]"),
        ("https://b.test/v1/logs", "b [Logs]"),
        ("https://metrics.test/in", "b [Metrics]"),
        ("https://b.test?key=other", "default [Logs, Metrics]"),
        ("https://top.test", "default [Logs, Metrics]"),
        ("https://new.test", "default [Logs, Metrics]"),
    ] {
        let config = config(&[("endpoint", flag)], &file);
        assert_eq!(sent(&config), [want], "{flag}");
        assert!(config.reading().unwrap().project_labels);
    }
}

#[test]
fn projects_are_not_read_if_every_destination_declines_them() {
    let file = "project_labels = true\n[destinations.b]\nendpoint = 'https://b.test'\nproject_labels = false";
    assert!(!config(&[], file).reading().unwrap().project_labels);
    let elsewhere = config(&[("endpoint", "https://new.test")], file);
    assert!(elsewhere.reading().unwrap().project_labels);
}

#[test]
fn a_bad_destination_is_named_with_its_fault() {
    for (file, words) in [
        ("destinations = 1", "expected a table"),
        (
            "[destinations]\nendpoint = 'https://a.test'",
            "expected a table",
        ),
        ("[destinations.default]", "choose another name"),
        ("[destinations.'a b']", "letters, digits"),
        (
            "[destinations.b]",
            "[destinations.b] in /etc/c.toml: it has no `endpoint`",
        ),
        (
            "[destinations.b.logs]\nendpoint = 'https://a.test'",
            "no `endpoint` for metrics",
        ),
        ("[destinations.b]\nexclude = []", "move it to the top"),
        ("[destinations.b.prices.m]", "move it to the top"),
        (
            "[destinations.b]\ntoken = 't'",
            "unknown key `destinations.b.token`",
        ),
        (
            "[destinations.b.logs]\nsince = '1d'",
            "unknown key `destinations.b.logs.since`",
        ),
        (
            "endpoint = 'localhost:4318'\ndestinations.b.endpoint = 'http://127.0.0.1:4318/v1/logs'",
            "`default` sends logs to the same endpoint",
        ),
    ] {
        let settings = layered(&[], file, "", &[]).and_then(|config| config.settings());
        let error = settings.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let shared = "endpoint = 'https://a.test'\n[destinations.b]\nendpoint = 'https://a.test'\nsignals = ['traces']";
    assert_eq!(
        sent(&config(&[], shared)),
        ["default [Logs, Metrics]", "b [Traces]"]
    );
}

#[test]
fn an_empty_label_is_none() {
    let file = format!(
        "user_email = 'me@a.test'\n{TWO}user_email = ''\nservice_name = ' '\norganization_id = ''"
    );
    let labels = config(&[], &file).destination("b").unwrap().labels;
    assert_eq!(
        [
            labels.user_email,
            labels.service_name,
            labels.organization_id
        ],
        [None, None, None]
    );
}

#[cfg(unix)]
#[test]
fn exclusions_add_up_and_windows_paths_stay_as_written() {
    let user = r"exclude = ['clients', 'C:\clients', '\\wsl$\Ubuntu']";
    let config = layered(&[], user, "exclude = ['/srv']", &[]).unwrap();
    assert_eq!(
        config.reading().unwrap().exclude,
        ["/etc/clients", r"C:\clients", r"\\wsl$\Ubuntu", "/srv"]
    );
}

#[test]
fn a_reload_takes_new_settings_and_refuses_a_file_that_may_be_half_written() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("config.toml");
    let mut flags = Layer::default();
    flags.flag("signals", "--signals", Some("logs"));
    let missing = Layer::read_if_present(&path).unwrap();
    let config = Config::new(flags, Some(missing), None, &Environment::new());
    assert_eq!(config.files(), std::slice::from_ref(&path));
    assert_eq!(sent(&config.reload().unwrap()), ["default [Logs]"]);

    fs::write(&path, TWO).unwrap();
    let config = config.reload().unwrap();
    assert_eq!(sent(&config), ["default [Logs]", "b [Logs]"]);
    for text in ["", "# kimi-otel's settings.\n"] {
        fs::write(&path, text).unwrap();
        assert!(matches!(config.reload(), Err(ConfigError::Emptied(_))));
    }
    fs::remove_file(&path).unwrap();
    assert!(matches!(config.reload(), Err(ConfigError::Emptied(_))));
}

#[test]
fn the_state_is_found_in_a_file_that_does_not_load() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("config.toml");
    fs::write(&path, "endpiont = 1\nstate_dir = 'state'\nexclude = [").unwrap();
    let found = Config::find_state_dir(Layer::default(), Some(&path), &Environment::new());
    assert_eq!(found.unwrap(), dir.path().join("state"));
}
