//! Every setting: its key in a file, what it is about, and the variables that set it.

use opentelemetry_otlp::{
    OTEL_EXPORTER_OTLP_COMPRESSION, OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_HEADERS,
    OTEL_EXPORTER_OTLP_PROTOCOL, OTEL_EXPORTER_OTLP_PROTOCOL_HTTP_PROTOBUF,
    OTEL_EXPORTER_OTLP_TIMEOUT,
};

use self::Kind::{ClientIdentity, Connection, Content, Credential, Shared};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One value serves all destinations.
    Shared,
    /// What is sent. A named destination inherits it.
    Content,
    /// Where it goes, and how.
    Connection,
    /// A source of request headers.
    Credential,
    /// Our side of mutual TLS.
    ClientIdentity,
}

impl Kind {
    pub fn identifies_us(self) -> bool {
        matches!(self, Credential | ClientIdentity)
    }

    /// Such a setting must never follow to another endpoint.
    pub fn is_of_endpoint(self) -> bool {
        matches!(self, Connection | Credential | ClientIdentity)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Variable {
    Kimi(&'static str),
    Otel(&'static str),
    /// One that also has a form for each signal. Only these keys can stand in a file's `[logs]`,
    /// `[metrics]` and `[traces]`.
    Exporter(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub name: &'static str,
    pub kind: Kind,
    pub(super) variable: Option<Variable>,
    /// As `doctor` shows it; empty for a setting that has none.
    pub(super) default: &'static str,
}

impl Key {
    pub fn named(name: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| key.name == name)
    }

    pub fn names(is_wanted: impl Fn(Kind) -> bool) -> impl Iterator<Item = &'static str> {
        let wanted = KEYS.iter().filter(move |key| is_wanted(key.kind));
        wanted.map(|key| key.name)
    }

    pub(super) fn is_secret(&self) -> bool {
        matches!(self.name, "token" | "headers" | "headers_command")
    }

    /// A token belongs in a file of its own, which can be rotated.
    pub(super) fn is_for_files(&self) -> bool {
        self.name != "token"
    }

    pub(super) fn is_per_signal(&self) -> bool {
        matches!(self.variable, Some(Variable::Exporter(_)))
    }

    const fn kimi(mut self, name: &'static str) -> Self {
        self.variable = Some(Variable::Kimi(name));
        self
    }

    const fn otel(mut self, name: &'static str) -> Self {
        self.variable = Some(Variable::Otel(name));
        self
    }

    const fn exporter(mut self, name: &'static str) -> Self {
        self.variable = Some(Variable::Exporter(name));
        self
    }
}

const fn key(name: &'static str, kind: Kind, default: &'static str) -> Key {
    Key {
        name,
        kind,
        variable: None,
        default,
    }
}

/// A variable is spelled out where the OpenTelemetry crates export no name for it, or export it
/// only with their metrics SDK.
pub(super) const KEYS: &[Key] = &[
    key("homes", Shared, "~/.kimi-code and the desktop app's").kimi("KIMI_CODE_HOME"),
    key("state_dir", Shared, "the platform's state folder").kimi("KIMI_OTEL_STATE_DIR"),
    key("exclude", Shared, "nothing"),
    key("tap_max_age", Shared, "14d"),
    key("tap_max_size", Shared, "500MB"),
    key(
        "endpoint",
        Connection,
        "http://localhost:4318, or 4317 for gRPC",
    )
    .exporter(OTEL_EXPORTER_OTLP_ENDPOINT),
    key(
        "protocol",
        Connection,
        OTEL_EXPORTER_OTLP_PROTOCOL_HTTP_PROTOBUF,
    )
    .exporter(OTEL_EXPORTER_OTLP_PROTOCOL),
    key("compression", Connection, "none").exporter(OTEL_EXPORTER_OTLP_COMPRESSION),
    key("timeout", Connection, "10s").exporter(OTEL_EXPORTER_OTLP_TIMEOUT),
    key("token", Credential, "").kimi("KIMI_OTEL_TOKEN"),
    key("token_file", Credential, "none"),
    key("kikimimi_config", Credential, ""),
    key("headers", Credential, "none").exporter(OTEL_EXPORTER_OTLP_HEADERS),
    key("headers_command", Credential, ""),
    key("ca_file", Connection, "the system's trust store")
        .exporter("OTEL_EXPORTER_OTLP_CERTIFICATE"),
    key("client_certificate", ClientIdentity, "").exporter("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE"),
    key("client_key", ClientIdentity, "").exporter("OTEL_EXPORTER_OTLP_CLIENT_KEY"),
    key("proxy", Connection, ""),
    key("insecure", Connection, "false"),
    key("signals", Content, "logs, metrics"),
    key("events", Content, "all"),
    key("since", Content, "all history"),
    key("project_labels", Content, "false"),
    key("naming", Content, "kimi-code"),
    key("service_name", Content, "").otel("OTEL_SERVICE_NAME"),
    key("user_id", Content, "a random one").kimi("KIMI_OTEL_USER_ID"),
    key("user_email", Content, "none").kimi("KIMI_OTEL_USER_EMAIL"),
    key("organization_id", Content, ""),
    key("resource_attributes", Content, "").otel("OTEL_RESOURCE_ATTRIBUTES"),
    key("metric_interval", Content, "60s").otel("OTEL_METRIC_EXPORT_INTERVAL"),
    key("temporality", Content, "cumulative")
        .otel("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"),
    key("session_ids_in_metrics", Content, "true").otel("OTEL_METRICS_INCLUDE_SESSION_ID"),
    key("prices", Shared, "list prices"),
];
