//! `forget`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use jiff::tz::TimeZone;

use super::args::Forget;
use super::bad_usage;
use super::tap::{self, Forgotten};
use crate::config::{Config, ConfigError, parse_moment};
use crate::kimi::layout::wires_of;
use crate::model::{Millis, Name, SessionKey};
use crate::report::grouped;
use crate::store::{Fault, Forgetting, Store, Survives};

pub fn forget(config: &Config, options: &Forget) -> Result<ExitCode> {
    let before = options.before.as_deref().map(parse_limit).transpose()?;
    let (before, session) = (before.unwrap_or(Millis::MAX), options.session.as_deref());
    let dir = config.state_dir()?;
    let is_captured = session.is_some_and(|id| tap::has_session(config, id));
    let store = match (Store::own_or_visit(&dir), session) {
        (Err(error), Some(id))
            if matches!(error.fault, Fault::Missing) && is_in_homes(config, id)? =>
        {
            Store::own(&dir)
        }
        (store, _) => store,
    };
    let key = match (&store, session) {
        (Ok(store), Some(id)) if !is_captured => Some(find_session(store, config, id)?),
        _ => session.map(SessionKey::of),
    };
    let what = Forgetting {
        before,
        session: key,
    };
    // A fault in the one does not keep the other.
    let is_known = store.is_ok() || is_captured || session.is_none();
    let captures = is_known.then(|| forget_captures(config, before, session));
    match (store, captures.unwrap_or(Ok(false))) {
        (Err(error), captures @ (Ok(true) | Err(_))) if matches!(error.fault, Fault::Missing) => {
            captures?;
        }
        (store, captures) => forget_events(&store?, what).and(captures.map(drop))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// False if nothing has ever been captured.
fn forget_captures(config: &Config, before: Millis, session: Option<&str>) -> Result<bool> {
    let deleted = match tap::forget(config, before, session)? {
        Forgotten::NoCaptures => return Ok(false),
        Forgotten::Attempts(count, forks) => {
            let mut deleted = format!("{} captured request(s)", grouped(count as u64));
            if !forks.is_empty() {
                deleted += ", with those of the forks that repeat its text: ";
                deleted += &forks.join(", ");
            }
            deleted
        }
        Forgotten::All => "all captured requests, since their file was damaged".to_owned(),
    };
    writeln!(io::stdout(), "Deleted {deleted}.")?;
    Ok(true)
}

fn forget_events(store: &Store, what: Forgetting) -> Result<()> {
    let is_of_session = what.session.is_some();
    let deleted = store.write(Survives::PowerLoss, |tx| tx.forget(what))?;
    let scrubbed = store.scrub();
    writeln!(
        io::stdout(),
        "Deleted {} event(s) from the journal. What an endpoint has got stays there, and so do Kimi Code's own files.",
        grouped(deleted)
    )?;
    if is_of_session {
        writeln!(
            io::stdout(),
            "What has not been read of that time will not be sent either."
        )?;
    }
    scrubbed.context("their bytes are still in the file, until `forget` is run again")
}

fn parse_limit(text: &str) -> Result<Millis, ConfigError> {
    match parse_moment(text, &TimeZone::system()) {
        Ok(Millis::EPOCH) => Err(bad_usage(
            "--before",
            "nothing is that old; to forget everything, give 0s",
        )),
        limit => limit.map_err(|problem| bad_usage("--before", problem)),
    }
}

fn find_session(store: &Store, config: &Config, id: &str) -> Result<SessionKey> {
    let key = SessionKey::of(id);
    if !store.read(|tx| tx.session_keys())?.contains(&key) && !is_in_homes(config, id)? {
        bail!(
            "the journal has no session `{}`, nor has any home; give its whole id, as `kimi-otel report --by session` shows it",
            Name::new(id)
        );
    }
    Ok(key)
}

fn is_in_homes(config: &Config, id: &str) -> Result<bool, ConfigError> {
    let homes = config.reading()?.distinct_homes();
    Ok(homes.iter().any(|home| !wires_of(home, id).is_empty()))
}
