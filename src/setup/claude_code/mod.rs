//! Where and how Claude Code sends its telemetry. Its files are only read.
//!
//! `sources` finds its settings, `precedence` says which of them are in effect, and `offer` turns
//! those into ours.

mod offer;
mod precedence;
mod sources;

use strum::IntoEnumIterator;

use self::sources::Settings;
use super::Offer;
use super::neighbours::json;
use crate::config::Environment;
use crate::model::Signal;
use crate::platform::UserDirs;

/// `None` unless it sends over OTLP.
pub fn offer(dirs: &UserDirs, shell: &Environment) -> Option<Offer> {
    let sources = sources::read(dirs, shell);
    let names_endpoint = |settings: &Settings| {
        let mut signals = Signal::iter().map(Some).chain([None]);
        signals.any(|signal| {
            settings
                .variables
                .contains_key(&variable(signal, "ENDPOINT"))
        })
    };
    let had_endpoint = names_endpoint(&sources.user);
    let settings = precedence::in_effect(sources, shell);
    if had_endpoint && !names_endpoint(&settings) {
        // Whatever listens on the default port has no claim to them either.
        tracing::warn!(
            "Claude Code's managed settings have credentials but no endpoint, and they are not sent to yours"
        );
        return None;
    }
    offer::of(settings)
}

/// What it reports as `user.email`: that of the account which is signed in.
pub fn email(dirs: &UserDirs, shell: &Environment) -> Option<String> {
    let dir = sources::moved_dir(shell).unwrap_or_else(|| dirs.home.clone());
    let state = json(&dir.join(".claude.json"))?;
    let email = state["oauthAccount"]["emailAddress"].as_str()?.trim();
    (!email.is_empty()).then(|| email.to_owned())
}

/// The variable for `what`, such as `ENDPOINT`: a signal's own, or the general one.
fn variable(signal: Option<Signal>, what: &str) -> String {
    match signal {
        Some(signal) => format!("OTEL_EXPORTER_OTLP_{signal}_{what}").to_uppercase(),
        None => format!("OTEL_EXPORTER_OTLP_{what}"),
    }
}
