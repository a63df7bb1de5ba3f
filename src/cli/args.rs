//! The command line, as typed.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};

use crate::config::{Layer, check_name};
use crate::model::Uid;
use crate::report::Grouping;

const EXAMPLES: &str = "\
Examples:
  kimi-otel init                      Set up, and offer to keep running as a service
  kimi-otel run --endpoint URL        Follow the logs and send each call
  kimi-otel export --final            Send everything and exit, as the last step of a CI job
  kimi-otel report --by model         Totals, with no collector
  kimi-otel view                      See each request and response in a browser
  kimi-otel doctor                    Find out why nothing arrives";

/// Sends Kimi Code's usage to any OpenTelemetry endpoint. No prompt or reply leaves this machine.
#[derive(Debug, Parser)]
#[command(name = "kimi-otel", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub places: Places,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "For every command")]
pub struct Places {
    /// A Kimi Code home, or a pattern with *; repeat for several [env: KIMI_CODE_HOME] [default: ~/.kimi-code and the desktop app's]
    #[arg(long = "home", value_name = "DIR", global = true)]
    pub homes: Vec<PathBuf>,
    /// Where the journal is kept [env: KIMI_OTEL_STATE_DIR] [default: the platform's state folder]
    #[arg(long, value_name = "DIR", global = true)]
    pub state_dir: Option<PathBuf>,
    /// For a service or a hook: where the journal is kept unless a file says otherwise
    #[arg(long, value_name = "DIR", global = true, hide = true)]
    pub default_state_dir: Option<PathBuf>,
    /// The configuration file [env: KIMI_OTEL_CONFIG] [default: kimi-otel/config.toml in the platform's folder]
    #[arg(long, value_name = "FILE", global = true)]
    pub config: Option<PathBuf>,
    /// Log each request [env: KIMI_OTEL_LOG=debug]
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Catch up, then follow the logs until stopped
    #[command(
        after_help = "Example:\n  kimi-otel run --endpoint https://otel.example.com --token-file ~/.otel-token"
    )]
    Run(Sending),
    /// Catch up and exit: 0 once all that is ready is acknowledged, else 1
    #[command(
        after_help = "Examples:\n  kimi-otel export --since 6d\n  kimi-otel export --stdout --signals logs"
    )]
    Export(Export),
    /// Totals from the logs, with no collector and no network
    #[command(
        after_help = "Example:\n  kimi-otel report --by project --since 2027-01-01 --until 2027-01-31 --csv"
    )]
    Report(Report),
    /// Each model that was used, its rates, and where they come from
    Prices {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// One line for Kimi Code's footer, from the JSON that it writes to standard input
    #[command(
        after_help = "In Kimi Code's tui.toml:\n  [status_line]\n  command = \"kimi-otel statusline\""
    )]
    Statusline,
    /// What is read, held, queued, refused and skipped
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Send again what was refused or, with --since, everything from then on
    #[command(
        after_help = "Examples:\n  kimi-otel resend --since 2027-01-01 --endpoint https://new.example.com\n  kimi-otel resend --to company --since all"
    )]
    Resend(Resend),
    /// Delete events from the journal, and captures, for good; they are not read or sent again
    #[command(
        after_help = "Examples:\n  kimi-otel forget --before 90d\n  kimi-otel forget --session session_4f8e…"
    )]
    Forget(Forget),
    /// Choose a destination and write the configuration
    #[command(
        after_help = "Examples:\n  kimi-otel init\n  kimi-otel init --from claude-code --service\n  kimi-otel init --name kikimimi --from kikimimi"
    )]
    Init(Init),
    /// Check homes, state, endpoints and service; exits 1 on a problem
    Doctor(Sending),
    /// Keep `run` running in the background
    Service {
        #[arg(value_enum)]
        action: ServiceAction,
    },
    /// Start `run` in the background, unless a bridge is running
    Start(Start),
    /// Have the running bridge send what it has, and exit
    Stop,
    /// Have Kimi Code start the bridge, where there is no service manager
    Hook {
        #[arg(value_enum)]
        action: ServiceAction,
    },
    /// Run Kimi Code, and keep its exact requests and responses on this machine
    #[command(
        after_help = "Examples:\n  kimi-otel tap\n  kimi-otel tap -- kimi --continue\n  kimi-otel tap -- npx @moonshot-ai/kimi-code -p 'Explain main.rs'"
    )]
    Tap(Tap),
    /// See sessions, requests and responses on a local page
    View(View),
    /// Print a call's request and response as JSON
    #[command(
        after_help = "Examples:\n  kimi-otel show 5f0c9a31d2e84b7c9e1a6f3b8d407c52\n  kimi-otel show --session session_4f8e…"
    )]
    Show(Show),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, or write one for each command into a folder
    Man { dir: Option<PathBuf> },
}

#[derive(Debug, Default, Args)]
pub struct Sending {
    /// Send to this OTLP endpoint alone [env: OTEL_EXPORTER_OTLP_ENDPOINT] [default: http://localhost:4318, or 4317 for gRPC]
    #[arg(long, value_name = "URL")]
    pub endpoint: Option<String>,
    /// [env: OTEL_EXPORTER_OTLP_PROTOCOL] [default: http/protobuf]
    #[arg(long, value_parser = ["http/protobuf", "http/json", "grpc"])]
    pub protocol: Option<String>,
    /// A file with a bearer token, read again after a 401 [env: KIMI_OTEL_TOKEN, for the token itself]
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Allow credentials over plain HTTP to another machine
    #[arg(long)]
    pub insecure: bool,
    /// Any of logs, metrics, traces [default: logs,metrics]
    #[arg(long, value_name = "LIST")]
    pub signals: Vec<String>,
    /// The log records to send, such as api_request,tool_result [default: all]
    #[arg(long, value_name = "LIST")]
    pub events: Vec<String>,
    /// Leave out what is older than a date (2027-01-31) or a duration (6d) [default: all]
    #[arg(long, value_name = "DATE|DURATION|all")]
    pub since: Option<String>,
    /// Add the working directory's name and its Git remote
    #[arg(long)]
    pub project_labels: bool,
    /// With claude-code, dashboards for Claude Code count both agents [default: kimi-code]
    #[arg(long, value_parser = ["kimi-code", "claude-code"])]
    pub naming: Option<String>,
    /// Sent as user.id, so that a person is one on every machine [env: KIMI_OTEL_USER_ID] [default: a random one]
    #[arg(long, value_name = "ID")]
    pub user_id: Option<String>,
    /// Sent as user.email [env: KIMI_OTEL_USER_EMAIL] [default: none]
    #[arg(long, value_name = "EMAIL")]
    pub user_email: Option<String>,
}

#[derive(Debug, Args)]
pub struct Export {
    /// Also send the calls that still wait for their step to end
    #[arg(long = "final")]
    pub is_final: bool,
    /// Print OTLP/JSON lines instead; needs no collector and touches no state
    #[arg(long)]
    pub stdout: bool,
    #[command(flatten)]
    pub sending: Sending,
}

#[derive(Debug, Args)]
pub struct Start {
    /// As Kimi Code's hook: use only the files' settings, print nothing, and exit 0 at once
    #[arg(long)]
    pub hook: bool,
    /// Be the process that `start` leaves behind
    #[arg(long, hide = true, conflicts_with = "hook")]
    pub detached: bool,
}

#[derive(Debug, Args)]
pub struct Resend {
    /// Only to this destination; the one at the top of the configuration is `default`
    #[arg(long, value_name = "NAME")]
    pub to: Option<String>,
    #[command(flatten)]
    pub sending: Sending,
}

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("what").args(["before", "session"]).required(true).multiple(true)))]
pub struct Forget {
    /// What is older than a date (2027-01-31) or a duration (90d)
    #[arg(long, value_name = "DATE|DURATION")]
    pub before: Option<String>,
    /// What belongs to this session.id; with --before, only its older events
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
}

#[derive(Debug, Args)]
pub struct Tap {
    /// Kimi Code, or something that starts it [default: kimi]
    #[arg(trailing_var_arg = true)]
    pub command: Vec<OsString>,
    /// Be the process that stores what `tap`'s command sends
    #[arg(long, hide = true)]
    pub recorder: bool,
}

#[derive(Debug, Args)]
pub struct Report {
    /// What each row is; one or more, as in month,model
    #[arg(long, value_enum, value_delimiter = ',', default_value = "day")]
    pub by: Vec<Grouping>,
    /// Only this model; may be repeated
    #[arg(long, value_name = "ID")]
    pub model: Vec<String>,
    /// Only this project or repository; may be repeated
    #[arg(long, value_name = "NAME")]
    pub project: Vec<String>,
    /// From this date or time, for this long (7d), or today, week or month [default: all]
    #[arg(long, value_name = "DATE|DURATION|all")]
    pub since: Option<String>,
    /// Up to this time; a date includes its whole day
    #[arg(long, value_name = "DATE|DURATION")]
    pub until: Option<String>,
    /// Such as UTC or Asia/Shanghai [default: local time]
    #[arg(long, value_name = "ZONE")]
    pub timezone: Option<String>,
    /// Print JSON
    #[arg(long, conflicts_with = "csv")]
    pub json: bool,
    /// Print CSV
    #[arg(long)]
    pub csv: bool,
}

#[derive(Debug, Args)]
pub struct Init {
    /// Add or replace [destinations.NAME], beside the other destinations
    #[arg(long, value_parser = parse_name)]
    pub name: Option<String>,
    /// Send where this program does, and ask nothing
    #[arg(long, value_enum, conflicts_with = "endpoint")]
    pub from: Option<Neighbour>,
    /// Take the first destination found and each default, and ask nothing
    #[arg(short, long)]
    pub yes: bool,
    /// Install the service too
    #[arg(long)]
    pub service: bool,
    /// Have Kimi Code start the bridge; with --service, only where there is no service manager
    #[arg(long)]
    pub hook: bool,
    /// Send the email that Claude Code reports as user.email; with --git-email, Git's if there is none
    #[arg(long)]
    pub claude_email: bool,
    /// Send your Git email as user.email
    #[arg(long)]
    pub git_email: bool,
    #[command(flatten)]
    pub sending: Sending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Neighbour {
    ClaudeCode,
    Kikimimi,
    /// This shell's OTEL_* variables
    Environment,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum ServiceAction {
    Install,
    Uninstall,
    Status,
}

#[derive(Debug, Args)]
pub struct View {
    /// On 127.0.0.1; the dashboards link to the default, and 0 takes any free one
    #[arg(long, default_value_t = 4380)]
    pub port: u16,
    /// Print the address without opening a browser
    #[arg(long)]
    pub no_open: bool,
}

#[derive(Debug, Args)]
pub struct Show {
    /// A call's log.record.uid
    #[arg(required_unless_present = "session", value_parser = parse_uid)]
    pub uid: Option<Uid>,
    /// A session.id; without a uid, prints each of its calls on a line
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Prints the session's captured requests that Kimi Code recorded no usage for, not its calls
    #[arg(long, requires = "session", conflicts_with = "uid")]
    pub unrecorded: bool,
}

fn parse_name(name: &str) -> Result<String, String> {
    check_name(name).map(|()| name.to_owned())
}

fn parse_uid(text: &str) -> Result<Uid, &'static str> {
    text.parse()
        .map_err(|_| "expected the 32 hex digits of a log.record.uid; for a session, use --session")
}

impl Places {
    /// The strongest layer of settings.
    pub fn layer(&self, sending: &Sending) -> Layer {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let list = |items: Vec<String>| (!items.is_empty()).then_some(items);
        let mut layer = Layer::default();
        layer.flag(
            "homes",
            "--home",
            list(self.homes.iter().map(text).collect()),
        );
        layer.flag(
            "state_dir",
            "--state-dir",
            self.state_dir.as_ref().map(text),
        );
        layer.flag(
            "default_state_dir",
            "--default-state-dir",
            self.default_state_dir.as_ref().map(text),
        );
        layer.flag("endpoint", "--endpoint", sending.endpoint.clone());
        layer.flag("protocol", "--protocol", sending.protocol.clone());
        layer.flag(
            "token_file",
            "--token-file",
            sending.token_file.as_ref().map(text),
        );
        layer.flag("insecure", "--insecure", sending.insecure.then_some(true));
        layer.flag("signals", "--signals", list(sending.signals.clone()));
        layer.flag("events", "--events", list(sending.events.clone()));
        layer.flag("since", "--since", sending.since.clone());
        layer.flag(
            "project_labels",
            "--project-labels",
            sending.project_labels.then_some(true),
        );
        layer.flag("naming", "--naming", sending.naming.clone());
        layer.flag("user_id", "--user-id", sending.user_id.clone());
        layer.flag("user_email", "--user-email", sending.user_email.clone());
        layer
    }
}
