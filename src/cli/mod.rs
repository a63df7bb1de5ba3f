//! The commands. Exit codes: 0 for success, 1 for a failure, 2 for bad usage or a bad setting.

mod args;
mod background;
mod console;
mod doctor;
mod forget;
mod hook;
mod hook_check;
mod init;
mod reload;
mod report;
mod send;
mod service;
mod settled;
mod show;
mod status;
mod statusline;
mod summary;
mod tap;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use self::args::{Cli, Command, Resend, Sending};
use crate::config::{self, Config, ConfigError};
use crate::export::Destination;
use crate::model::Signal;
use crate::platform::process;
use crate::transport::ClientError;

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    console::start_logging(cli.places.verbose);
    dispatch(&cli).unwrap_or_else(|error| {
        // A reader such as `head` has had all that it wants.
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        tracing::error!("{error:#}");
        ExitCode::from(if error.is::<ConfigError>() || error.is::<ClientError>() {
            2
        } else {
            1
        })
    })
}

fn dispatch(Cli { command, places }: &Cli) -> Result<ExitCode> {
    let mut environment = config::environment();
    if places.default_state_dir.is_some() {
        // A service or a hook has one state, whatever the variables of its parent say.
        environment.remove("KIMI_OTEL_STATE_DIR");
    }
    let load = |sending: &Sending| {
        Config::load(
            places.layer(sending),
            places.config.as_deref(),
            &environment,
        )
    };
    let plain = || load(&Sending::default());
    let state_dir = |config: &Result<Config, ConfigError>| match config {
        Ok(config) => config.state_dir(),
        Err(_) => {
            let flags = places.layer(&Sending::default());
            Config::find_state_dir(flags, places.config.as_deref(), &environment)
        }
    };
    match command {
        Command::Run(sending) => send::run(load(sending)?),
        Command::Export(export) if export.stdout => send::print(&load(&export.sending)?),
        Command::Export(export) => send::export(&load(&export.sending)?, export.is_final),
        Command::Resend(Resend { to, sending }) => {
            send::resend(&load(sending)?, to.as_deref(), sending.since.is_some())
        }
        Command::Forget(options) => forget::forget(&plain()?, options),
        Command::Report(options) => report::report(&plain()?, options),
        Command::Prices { json } => report::prices(&plain()?, *json),
        Command::Statusline => statusline::statusline(plain()),
        Command::Status { json } => {
            let config = plain();
            status::status(&state_dir(&config)?, config, *json)
        }
        Command::Init(options) => init::init(places, options, &environment),
        Command::Doctor(sending) => {
            let config = load(sending);
            doctor::doctor(state_dir(&config), config)
        }
        Command::Service { .. } | Command::Hook { .. } if !places.homes.is_empty() => Err(bad_usage(
            "--home",
            "a service or a hook reads its homes from the configuration; give them to `kimi-otel init`",
        )
        .into()),
        Command::Service { action } => service::service(&plain()?, *action),
        Command::Hook { action } => hook::hook(&plain()?, *action),
        Command::Start(start) if start.detached => {
            process::leave_session();
            send::run(plain()?).or_else(background::yield_to_owner)
        }
        Command::Start(start) if start.hook => {
            let started = plain().map_err(Into::into).and_then(|config| background::start_from_hook(&config, places));
            // Kimi Code must not be disturbed, and `doctor` tells the user.
            if let Err(error) = started {
                tracing::debug!("{error:#}");
            }
            Ok(ExitCode::SUCCESS)
        }
        Command::Start(_) => background::start(&plain()?, places),
        Command::Stop => background::stop(&state_dir(&plain())?),
        Command::Tap(options) => tap::tap(&plain()?, options),
        Command::View(options) => show::view(&plain().inspect(tap::tidy)?, options),
        Command::Show(options) => show::show(&plain().inspect(tap::tidy)?, options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "kimi-otel", &mut script);
            Ok(io::stdout()
                .write_all(&script)
                .map(|()| ExitCode::SUCCESS)?)
        }
        Command::Man { dir } => {
            match dir {
                Some(dir) => std::fs::create_dir_all(dir)
                    .and_then(|()| clap_mangen::generate_to(Cli::command(), dir))?,
                None => clap_mangen::Man::new(Cli::command()).render(&mut io::stdout())?,
            }
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn exit_code(is_success: bool) -> ExitCode {
    if is_success {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn bad_usage(setting: &str, problem: impl Into<String>) -> ConfigError {
    ConfigError::Invalid {
        setting: setting.to_owned(),
        problem: problem.into(),
    }
}

/// How the output names one destination's signal.
fn queue_name(destination: &str, signal: Signal) -> String {
    if destination == Destination::DEFAULT {
        signal.to_string()
    } else {
        format!("{signal} ({destination})")
    }
}

/// One thread is enough to keep the connections of all signals alive.
fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
}
