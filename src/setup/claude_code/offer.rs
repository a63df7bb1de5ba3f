//! Claude Code's settings as ours, where it reads a variable otherwise than OpenTelemetry says.

use std::path::Path;

use strum::IntoEnumIterator;
use toml::{Table, Value};

use super::sources::Settings;
use super::variable;
use crate::config::{Environment, Kind};
use crate::model::Signal;
use crate::platform::process;
use crate::setup::Offer;
use crate::transport::Protocol;

/// Where it takes TLS from, except over gRPC.
const TLS_OVER_HTTP: [(&str, &str); 3] = [
    ("ca_file", "NODE_EXTRA_CA_CERTS"),
    ("client_certificate", "CLAUDE_CODE_CLIENT_CERT"),
    ("client_key", "CLAUDE_CODE_CLIENT_KEY"),
];

pub fn of(Settings { variables, helper }: Settings) -> Option<Offer> {
    let mut offer = Offer::from_variables(&variables);
    let names_endpoint = offer.endpoint().is_some();
    if let Some(mut signals) = signals(&variables) {
        if !names_endpoint {
            let protocol = protocol(&variables, *signals.first()?);
            offer.set("endpoint", protocol.default_endpoint());
        }
        let has = |key: &str| offer.settings.contains_key(key);
        signals.retain(|signal| has("endpoint") || has(&format!("{signal}.endpoint")));
        signals.first()?;
        offer.set("signals", Vec::from_iter(signals.iter().map(<&str>::from)));
    }
    offer.endpoint()?;
    if !offer.settings.contains_key("temporality") {
        offer.set("temporality", "delta");
    }
    add_general_headers(&mut offer);
    add_tls(&mut offer, &variables);
    match helper {
        Some(path) if Path::new(&path).is_file() => {
            offer.set("headers_command", process::quote(&path))
        }
        Some(script) => offer.set("headers_command", script),
        None => {}
    }
    if !names_endpoint && offer.has(Kind::identifies_us) {
        tracing::warn!(
            "Claude Code's settings have credentials but no endpoint, and they are not sent to the default one"
        );
        return None;
    }
    offer.variables = Some(variables);
    Some(offer)
}

/// Those that it sends over OTLP. `None` if nothing that we see chooses any exporter.
fn signals(variables: &Environment) -> Option<Vec<Signal>> {
    let switch = |name: &str| {
        let value = variables.get(name)?.trim().to_lowercase();
        Some(matches!(value.as_str(), "1" | "true" | "yes" | "on"))
    };
    if switch("CLAUDE_CODE_ENABLE_TELEMETRY") == Some(false) {
        return Some(Vec::new());
    }
    let has_traces = [
        "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA",
        "ENABLE_ENHANCED_TELEMETRY_BETA",
    ]
    .into_iter()
    .any(|name| switch(name) == Some(true));
    let exporters = |signal| variables.get(&format!("OTEL_{signal}_EXPORTER").to_uppercase());
    let is_sent = |&signal: &Signal| {
        let has_otlp = |list: &String| list.split(',').any(|name| name.trim() == "otlp");
        exporters(signal).is_some_and(has_otlp) && (signal != Signal::Traces || has_traces)
    };
    let is_chosen = Signal::iter().any(|signal| exporters(signal).is_some());
    is_chosen.then(|| Signal::iter().filter(is_sent).collect())
}

fn protocol(variables: &Environment, signal: Signal) -> Protocol {
    let named = |signal| variables.get(&variable(signal, "PROTOCOL"));
    let name = named(Some(signal)).or_else(|| named(None));
    name.and_then(|name| name.trim().parse().ok())
        .unwrap_or_default()
}

/// It adds a signal's headers to the general ones, where ours would replace them.
fn add_general_headers(offer: &mut Offer) {
    let general = offer.settings.get("headers").and_then(Value::as_table);
    let general: Table = general.cloned().unwrap_or_default();
    for signal in Signal::iter() {
        if let Some(Value::Table(own)) = offer.settings.get_mut(&format!("{signal}.headers")) {
            for (name, value) in &general {
                if !own.keys().any(|own| own.eq_ignore_ascii_case(name)) {
                    own.insert(name.clone(), value.clone());
                }
            }
        }
    }
}

fn add_tls(offer: &mut Offer, variables: &Environment) {
    let is_http = |signal: &Signal| protocol(variables, *signal) != Protocol::Grpc;
    for (key, name) in TLS_OVER_HTTP {
        let Some(path) = variables.get(name).map(|path| path.trim()) else {
            continue;
        };
        // Node only warns of a file that is missing.
        if key == "ca_file" && !Path::new(path).is_file() {
            continue;
        }
        if Signal::iter().all(|signal| is_http(&signal)) {
            offer.set(key, path);
        } else {
            for signal in Signal::iter().filter(is_http) {
                offer.set(&format!("{signal}.{key}"), path);
            }
        }
    }
}
