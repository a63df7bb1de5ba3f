//! Every setting: its key in a file, and the variables that set it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    None,
    Kimi(&'static str),
    Otel(&'static str),
    /// The end of `OTEL_EXPORTER_OTLP_…` and of its form for each signal. Only these keys can
    /// stand in a file's `[logs]`, `[metrics]` and `[traces]`.
    Exporter(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub name: &'static str,
    pub variable: Variable,
    /// As `doctor` shows it; empty for a setting that has none.
    pub default: &'static str,
}

impl Key {
    pub fn is_secret(&self) -> bool {
        matches!(self.name, "token" | "headers" | "headers_command")
    }

    /// A token belongs in a file of its own, which can be rotated.
    pub fn is_for_files(&self) -> bool {
        self.name != "token"
    }
}

const fn key(name: &'static str, variable: Variable, default: &'static str) -> Key {
    Key {
        name,
        variable,
        default,
    }
}

pub const KEYS: &[Key] = &[
    key(
        "homes",
        Variable::Kimi("KIMI_CODE_HOME"),
        "~/.kimi-code and the desktop app's",
    ),
    key(
        "state_dir",
        Variable::Kimi("KIMI_OTEL_STATE_DIR"),
        "the platform's state folder",
    ),
    key("exclude", Variable::None, "nothing"),
    key(
        "endpoint",
        Variable::Exporter("ENDPOINT"),
        "http://localhost:4318, or 4317 for gRPC",
    ),
    key("protocol", Variable::Exporter("PROTOCOL"), "http/protobuf"),
    key("compression", Variable::Exporter("COMPRESSION"), "none"),
    key("timeout", Variable::Exporter("TIMEOUT"), "10s"),
    key("token", Variable::Kimi("KIMI_OTEL_TOKEN"), ""),
    key("token_file", Variable::None, "none"),
    key("kikimimi_config", Variable::None, ""),
    key("headers", Variable::Exporter("HEADERS"), "none"),
    key("headers_command", Variable::None, ""),
    key(
        "ca_file",
        Variable::Exporter("CERTIFICATE"),
        "the system's trust store",
    ),
    key(
        "client_certificate",
        Variable::Exporter("CLIENT_CERTIFICATE"),
        "",
    ),
    key("client_key", Variable::Exporter("CLIENT_KEY"), ""),
    key("insecure", Variable::None, "false"),
    key("signals", Variable::None, "logs, metrics"),
    key("events", Variable::None, "all"),
    key("since", Variable::None, "all history"),
    key("project_labels", Variable::None, "false"),
    key("naming", Variable::None, "kimi-code"),
    key("service_name", Variable::Otel("OTEL_SERVICE_NAME"), ""),
    key("user_email", Variable::None, "none"),
    key("organization_id", Variable::None, ""),
    key(
        "resource_attributes",
        Variable::Otel("OTEL_RESOURCE_ATTRIBUTES"),
        "",
    ),
    key(
        "metric_interval",
        Variable::Otel("OTEL_METRIC_EXPORT_INTERVAL"),
        "60s",
    ),
    key(
        "temporality",
        Variable::Otel("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"),
        "cumulative",
    ),
    key(
        "session_ids_in_metrics",
        Variable::Otel("OTEL_METRICS_INCLUDE_SESSION_ID"),
        "true",
    ),
    key("prices", Variable::None, "list prices"),
];
