//! `init`: from a destination to a configuration file, and perhaps a service.

mod destination;
mod questions;

use std::io::{self, IsTerminal, Write};
use std::path::{self, Path};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use jiff::tz::TimeZone;
use strum::IntoEnumIterator;
use toml::Value;

use self::questions::Questions;
use super::args::{Init, Places, ServiceAction};
use super::{bad_usage, runtime, service};
use crate::bridge::Settings;
use crate::config::{Config, ConfigError, Environment, Layer, parse_moment};
use crate::name::Name;
use crate::platform::UserDirs;
use crate::report::grouped;
use crate::setup::{self, Acceptance, ConfigFile, Findings, Service, ServiceState};
use crate::signal::Signal;
use crate::wire::layout::has_sessions;

/// Loki refuses entries over 7 days old.
const DEFAULT_SINCE: &str = "6d";

pub fn init(places: &Places, options: &Init, environment: &Environment) -> Result<ExitCode> {
    let questions = Questions {
        asks: !options.yes && options.from.is_none() && options.sending.endpoint.is_none(),
    };
    if questions.asks && !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Err(bad_usage(
            "init",
            "there is no terminal to ask on; give --from, --endpoint or --yes",
        )
        .into());
    }
    let dirs = UserDirs::find().ok_or(ConfigError::NoHome("HOME"))?;
    let path = Config::named_path(places.config.as_deref(), environment)
        .or(Config::default_path(Some(&dirs)));
    let mut file = ConfigFile::open(&path::absolute(
        path.ok_or(ConfigError::NoHome("--config"))?,
    )?)?;
    let flags = places.layer(&options.sending);
    let mut out = io::stdout();

    let reading =
        Config::with_user_layer(flags.clone(), Some(file.layer()?), environment)?.reading()?;
    let findings = Findings::of(&reading);
    let found: Vec<_> = reading
        .homes
        .iter()
        .filter(|home| has_sessions(home))
        .map(|home| home.display().to_string())
        .collect();
    match &found[..] {
        [] => writeln!(
            out,
            "Kimi Code has no sessions yet. They are picked up when it does."
        )?,
        homes => writeln!(
            out,
            "Found {} calls in {}.",
            grouped(findings.calls),
            homes.join(" and ")
        )?,
    }

    let has_moved = destination::choose(&mut file, options, &questions, &dirs, environment)?;
    keep_flags(&mut file, &flags, environment)?;
    if file.has("kikimimi_config") {
        writeln!(
            out,
            "kikimimi files these rows under Claude Code: tell them apart by model or session. It gets logs only."
        )?;
        if !questions.confirm("Send them there?", true)? {
            return Ok(ExitCode::FAILURE);
        }
    } else {
        check_signals(&mut file, &mut out)?;
    }
    choose_content(&mut file, options, &questions)?;

    let config = as_a_service_sees(&file)?;
    let settings = config.settings()?;
    settings
        .selection
        .signals
        .iter()
        .try_for_each(|&signal| config.destination(signal).map(drop))?;
    file.save()
        .with_context(|| format!("cannot write {}", file.path.display()))?;
    summarize(&mut out, &file.path, &settings, &findings)?;

    if has_moved {
        writeln!(
            out,
            "\nWhat the old endpoint got is not sent again by itself; `kimi-otel resend --since DATE` does that."
        )?;
    }

    let is_installed = Service::of(&dirs).state() != ServiceState::Absent;
    if options.service
        || questions.asks && questions.confirm("Keep it running as a service?", true)?
    {
        return service::service(&config, ServiceAction::Install);
    }
    let next = if is_installed {
        "`kimi-otel service install` restarts the service with these settings."
    } else {
        "Next: `kimi-otel run`, or `kimi-otel service install` to keep it running."
    };
    writeln!(out, "\n{next}")?;
    Ok(ExitCode::SUCCESS)
}

/// With no flags and no variables.
fn as_a_service_sees(file: &ConfigFile) -> Result<Config, ConfigError> {
    let mut config =
        Config::with_user_layer(Layer::default(), Some(file.layer()?), &Environment::new())?;
    config.path = Some(file.path.clone());
    Ok(config)
}

/// Writes down what flags and `KIMI_*` variables say now, since a service will have neither.
fn keep_flags(file: &mut ConfigFile, flags: &Layer, environment: &Environment) -> Result<()> {
    fn absolute(value: &Value) -> io::Result<Value> {
        Ok(match value {
            Value::Array(paths) => {
                Value::Array(paths.iter().map(absolute).collect::<io::Result<_>>()?)
            }
            Value::String(path) if !path.starts_with('~') => {
                path::absolute(path)?.to_string_lossy().as_ref().into()
            }
            other => other.clone(),
        })
    }
    for (key, value) in Layer::kimi(environment).values().chain(flags.values()) {
        match (key, value.as_str()) {
            ("token", Some(token)) => file.set_token(token)?,
            ("homes" | "state_dir" | "token_file", _) => file.set(key, &absolute(value)?),
            ("endpoint" | "since", _) => {}
            _ => file.set(key, value),
        }
    }
    Ok(())
}

/// Turns on the signals that the endpoint takes, unless someone has chosen them. An endpoint that
/// is merely down is no error: the bridge waits for it.
fn check_signals(file: &mut ConfigFile, out: &mut impl Write) -> Result<()> {
    let (config, runtime) = (as_a_service_sees(file)?, runtime()?);
    let is_chosen = config.is_set("signals");
    let candidates = if is_chosen {
        config.selection()?.signals
    } else {
        Signal::iter().collect()
    };
    let (mut accepted, mut is_unsure) = (Vec::<&str>::new(), false);
    for signal in candidates
        .into_iter()
        .filter(|&signal| is_chosen || config.has_endpoint(signal))
    {
        let destination = config.destination(signal)?;
        let finding = match setup::probe(&destination, runtime.handle()) {
            Acceptance::Accepted => {
                accepted.push(signal.into());
                "accepted".to_owned()
            }
            Acceptance::Unreachable(reason) => {
                is_unsure = true;
                format!("could not be checked: {reason}")
            }
            Acceptance::NoPipeline(_) => "not taken there".to_owned(),
            Acceptance::Refused(reason) => reason,
        };
        writeln!(out, "{signal} at {destination}: {finding}")?;
    }
    if accepted.is_empty() && !is_unsure {
        bail!(
            "the endpoint accepts no signal, so nothing was written; check its URL and credentials"
        );
    }
    if !is_chosen && !is_unsure {
        file.set("signals", &accepted.into());
    }
    Ok(())
}

fn choose_content(file: &mut ConfigFile, options: &Init, questions: &Questions) -> Result<()> {
    let zone = TimeZone::system();
    let parse = |text: &str| {
        if text == "all" {
            Ok(crate::time::Millis::EPOCH)
        } else {
            parse_moment(text, &zone)
        }
    };
    let since = match &options.sending.since {
        Some(text) => Some(text.clone()),
        None if as_a_service_sees(file)?.is_set("since") => None,
        None => Some(questions.text(
            "How far back? (a duration, a date, or all)",
            DEFAULT_SINCE,
            |text| parse(text).map(drop),
        )?),
    };
    if let Some(text) = since {
        // A fixed time: a duration would move at each start, and skip what a long pause left behind.
        let moment = parse(&text).map_err(|problem| bad_usage("--since", problem))?;
        file.set("since", &format!("{:.0}", moment.timestamp()).into());
    }
    let was_labelled = as_a_service_sees(file)?.reading()?.project_labels;
    let labelled = questions.confirm(
        "Send project labels: each working directory's name and Git remote?",
        was_labelled,
    )?;
    if labelled != was_labelled {
        file.set("project_labels", &labelled.into());
    }
    match setup::git_email() {
        Some(email) if options.git_email || questions.asks => {
            let wanted = questions.confirm(
                &format!("Send {email} as user.email?"),
                options.git_email || file.has("user_email"),
            )?;
            if wanted {
                file.set("user_email", &email.into())
            } else {
                file.remove("user_email")
            }
        }
        None if options.git_email => {
            return Err(bad_usage("--git-email", "Git has no global user.email").into());
        }
        _ => {}
    }
    Ok(())
}

fn summarize(
    out: &mut impl Write,
    path: &Path,
    settings: &Settings,
    findings: &Findings,
) -> io::Result<()> {
    let signals: Vec<&str> = settings.selection.signals.iter().map(Into::into).collect();
    let since = settings.selection.since.local(&TimeZone::system()).date();
    let mut sent = vec![
        "token counts, costs and timings",
        "names of models, tools, skills and agents",
        "session ids, this host's name",
    ];
    let mut kept = vec![
        "prompts, replies, tool arguments and output",
        "titles, paths, error messages",
    ];
    (if settings.reading.project_labels {
        &mut sent
    } else {
        &mut kept
    })
    .push("project names and Git remotes");
    let attributes = &settings.labels.resource_attributes;
    let has_email = settings.labels.user_email.is_some() || attributes.contains_key("user.email");
    (if has_email { &mut sent } else { &mut kept }).push("your email");
    writeln!(
        out,
        "\nWrote {}.\nTo be sent, as {}, from {since} on: {}.",
        path.display(),
        signals.join(", "),
        sent.join("; ")
    )?;
    for (key, value) in attributes {
        writeln!(
            out,
            "Also sent, from resource_attributes: {}",
            Name::new(&format!("{key}={value}"))
        )?;
    }
    writeln!(out, "Not sent: {}.", kept.join("; "))?;
    for (model, calls) in &findings.unpriced {
        writeln!(
            out,
            "\n{model} has no price ({} calls). Before the first run, fill this in and add it to that file:",
            grouped(*calls)
        )?;
        writeln!(out, "{}", setup::override_to_paste(model))?;
    }
    Ok(())
}
