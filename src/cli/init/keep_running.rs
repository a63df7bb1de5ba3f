//! The end of `init`: a service, a hook, or what to do next.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::endpoint::Backend;
use super::questions::Questions;
use crate::cli::args::{Init, ServiceAction};
use crate::cli::{background, hook, service};
use crate::config::Config;
use crate::platform::UserDirs;
use crate::setup::{Service, ServiceState};

const NO_BACKEND: &str = "\
Nothing answers at that endpoint yet. With no backend:
  kimi-otel report    totals by day, model or project
  kimi-otel view      each request and response, in a browser
  examples/stack      in the repository: Grafana and its stores, for `docker compose up`";

pub fn offer(
    config: &Config,
    dirs: &UserDirs,
    options: &Init,
    questions: &Questions,
    backend: Backend,
) -> Result<ExitCode> {
    let (service, mut out) = (Service::of(dirs), io::stdout());
    if backend == Backend::Silent {
        writeln!(out, "\n{NO_BACKEND}")?;
    }
    // A flag holds even so: a fleet's laptop may be off the network just now.
    let asks = questions.asks && backend == Backend::Answers;
    if options.service || asks && !options.hook {
        if service.is_possible() {
            if options.service || questions.confirm("Keep it running as a service?", true)? {
                return service::service(config, ServiceAction::Install);
            }
        } else if !options.hook {
            let question = "There is no service manager here. Have Kimi Code start the bridge, by a hook in its config.toml?";
            if questions.asks && questions.confirm(question, true)? {
                return hook::hook(config, ServiceAction::Install);
            }
            writeln!(
                out,
                "\nThere is no service manager here. `kimi-otel start` runs the bridge until this machine stops, and `kimi-otel hook install` has Kimi Code start it."
            )?;
            return if options.service {
                background::start_as_a_service(config)
            } else {
                Ok(ExitCode::SUCCESS)
            };
        }
    }
    if options.hook {
        return hook::hook(config, ServiceAction::Install);
    }
    let next = if service.state() != ServiceState::Absent {
        "A running service takes up changes to its file by itself. `kimi-otel service install` restarts it with this one."
    } else if backend == Backend::Silent {
        "Once it answers, run `kimi-otel init` again."
    } else if hook::is_installed(config) {
        "Kimi Code starts the bridge, which takes up changes to its file by itself."
    } else {
        "Next: `kimi-otel run`, or `kimi-otel service install` to keep it running. With no service manager: `kimi-otel hook install`."
    };
    writeln!(out, "\n{next}")?;
    Ok(ExitCode::SUCCESS)
}
