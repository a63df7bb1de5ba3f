//! `init`: from a destination to a configuration file, and perhaps a service.

mod destination;
mod email;
mod endpoint;
mod keep_running;
mod questions;
mod stand_ins;
mod summary;

use std::io::{self, IsTerminal, Write};
use std::path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use toml::Value;

use self::destination::Chosen;
use self::endpoint::Backend;
use self::questions::Questions;
use super::args::{Init, Places, Sending};
use super::bad_usage;
use crate::config::{Config, ConfigError, Environment, Layer, parse_moment};
use crate::kimi::homes::has_sessions;
use crate::model::{Millis, Signal};
use crate::platform::UserDirs;
use crate::report::grouped;
use crate::setup::{AgeLimit, ConfigFile, Findings};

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
    let path = Config::user_path(places.config.as_deref(), environment);
    let path = path.ok_or(ConfigError::NoHome("--config"))?;
    let mut file = ConfigFile::open(&path::absolute(path)?)?;
    let flags = places.layer(&options.sending);
    let mut out = io::stdout();

    let homes = places.layer(&Sending::default());
    let reading = Config::with_user_layer(homes, Some(file.layer()?), environment)?.reading()?;
    let mut findings = Findings::of(&reading);
    let found: Vec<_> = reading
        .matching_homes()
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
            grouped(findings.calls()),
            homes.join(" and ")
        )?,
    }

    let chosen = destination::choose(&mut file, options, &questions, &dirs, environment)?;
    keep_flags(&mut file, &flags, &chosen, environment)?;
    endpoint::keep_proxy(&mut file, chosen.variables.as_ref(), environment, &mut out)?;
    let backend = if file.has("kikimimi_config") {
        writeln!(
            out,
            "kikimimi files these rows under Claude Code: tell them apart by model or session. It gets logs only."
        )?;
        if !questions.confirm("Send them there?", true)? {
            return Ok(ExitCode::FAILURE);
        }
        Backend::Answers
    } else {
        endpoint::check(&mut file, &mut out)?
    };
    choose_content(&mut file, options, &questions)?;
    email::choose(&mut file, options, &questions, &dirs, environment)?;
    stand_ins::offer(&mut file, &mut findings, &questions, options.yes, &mut out)?;

    let config = as_a_service_sees(&file)?;
    let settings = config.settings()?;
    config.check_sending()?;
    file.save()
        .with_context(|| format!("cannot write {}", file.path.display()))?;
    summary::write(&mut out, &file.path, &settings, &findings)?;
    let named = Config::named_path(places.config.as_deref(), environment);
    summary::write_status_line(&mut out, named.as_deref())?;

    if chosen.has_moved {
        writeln!(
            out,
            "\nWhat the old endpoint got is not sent again by itself; `kimi-otel resend --to {} --since DATE` does that.",
            file.destination
        )?;
    }

    keep_running::offer(&config, &dirs, options, &questions, backend)
}

/// With no flags and no variables.
fn as_a_service_sees(file: &ConfigFile) -> Result<Config, ConfigError> {
    Config::with_user_layer(Layer::default(), Some(file.layer()?), &Environment::new())
}

/// Writes down what flags and `KIMI_*` variables say now, since a service will have neither.
fn keep_flags(
    file: &mut ConfigFile,
    flags: &Layer,
    chosen: &Chosen,
    environment: &Environment,
) -> Result<()> {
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
            ("token", _) if !chosen.takes_shell_token => tracing::warn!(
                "KIMI_OTEL_TOKEN is not used, as it may be meant for another destination; give --token-file"
            ),
            ("token", Some(token)) => file.set_token(token)?,
            ("homes" | "state_dir" | "token_file", _) => file.set(key, &absolute(value)?),
            ("endpoint" | "since" | "default_state_dir", _) => {}
            _ => file.set(key, value),
        }
    }
    Ok(())
}

fn choose_content(file: &mut ConfigFile, options: &Init, questions: &Questions) -> Result<()> {
    let zone = TimeZone::system();
    let parse = |text: &str| parse_moment(text, &zone);
    let config = as_a_service_sees(file)?;
    let logs = config.named_url(&file.destination, Signal::Logs);
    let limit = logs.as_ref().and_then(AgeLimit::of);
    let since = match &options.sending.since {
        Some(text) => Some(text.clone()),
        None if config.is_set(&file.destination, "since") => None,
        None => Some(questions.text(
            "How far back? (a duration, a date, or all)",
            &limit.map_or(DEFAULT_SINCE.to_owned(), AgeLimit::since),
            |text| parse(text).map(drop),
        )?),
    };
    if let Some(text) = since {
        // A fixed time: a duration would move at each start, and skip what a long pause left behind.
        let moment = parse(&text).map_err(|problem| bad_usage("--since", problem))?;
        if let Some(AgeLimit { backend, hours }) = limit
            && moment + Duration::from_hours(hours) < Millis::now()
        {
            tracing::warn!("{backend} drops log records that are over {hours} hours old");
        }
        let fixed = match moment {
            Millis::EPOCH => "all".to_owned(),
            _ => format!("{:.0}", moment.timestamp()),
        };
        file.set("since", &fixed.into());
    }
    let was = as_a_service_sees(file)?
        .destination(&file.destination)?
        .labels;
    let labelled = questions.confirm(
        "Send project labels: each working directory's name and Git remote?",
        was.projects,
    )?;
    if labelled != was.projects {
        file.set("project_labels", &labelled.into());
    }
    Ok(())
}
