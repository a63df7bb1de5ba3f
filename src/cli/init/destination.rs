//! Which destination `init` writes.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use strum::IntoEnumIterator;
use url::Url;

use super::questions::Questions;
use super::{as_a_service_sees, bad_usage};
use crate::cli::args::{Init, Neighbour};
use crate::config::{Environment, parse_endpoint};
use crate::platform::UserDirs;
use crate::setup::{CREDENTIAL_KEYS, ConfigFile, Offer};
use crate::signal::Signal;
use crate::transport::{Destination, Protocol};

enum Choice {
    Keep,
    Take(Offer),
    Type,
}

/// True if it replaces another endpoint.
pub fn choose(
    file: &mut ConfigFile,
    options: &Init,
    questions: &Questions,
    dirs: &UserDirs,
    environment: &Environment,
) -> Result<bool> {
    let kikimimi = Offer::kikimimi(dirs, environment);
    let shell = Offer::from_variables(environment);
    let neighbours = [
        (
            Neighbour::ClaudeCode,
            "Claude Code's",
            Offer::claude_code(dirs, environment),
        ),
        (Neighbour::Kikimimi, "kikimimi", kikimimi.clone()),
        (Neighbour::Environment, "This shell's", Some(shell.clone())),
    ];
    let config = as_a_service_sees(file)?;
    let current = Signal::iter()
        .find(|&signal| config.has_endpoint(signal))
        .and_then(|signal| config.endpoint(signal).ok());

    let mut choices = Vec::new();
    if let Some(url) = current.as_ref().filter(|_| options.from.is_none()) {
        choices.push((
            format!("As configured: {}", url.origin().ascii_serialization()),
            Choice::Keep,
        ));
    }
    for (_, name, offer) in neighbours
        .into_iter()
        .filter(|(neighbour, ..)| options.from.is_none_or(|from| from == *neighbour))
    {
        if let Some((url, offer)) = offer.and_then(|offer| Some((offer.endpoint()?, offer))) {
            choices.push((
                format!("{name}: {}", url.origin().ascii_serialization()),
                Choice::Take(offer),
            ));
        }
    }
    match options.from {
        Some(from) if choices.is_empty() => return Err(not_found(from)),
        _ if options.sending.endpoint.is_some() => choices = vec![(String::new(), Choice::Type)],
        _ => choices.push(("Another endpoint".to_owned(), Choice::Type)),
    }
    let (names, mut choices): (Vec<_>, Vec<_>) = choices.into_iter().unzip();
    let mut offer = match choices.swap_remove(questions.select("Where should it go?", &names)?) {
        Choice::Keep => return Ok(false),
        // kikimimi sets Claude Code up to send to it.
        Choice::Take(offer) => kikimimi
            .filter(|kikimimi| kikimimi.is_behind(&offer))
            .unwrap_or(offer),
        Choice::Type => typed(options, questions, shell)?,
    };
    let is_move = current.as_ref().map(Url::origin) != offer.endpoint().as_ref().map(Url::origin);
    let has_token =
        options.sending.token_file.is_some() || environment.contains_key("KIMI_OTEL_TOKEN");
    let is_given =
        |key: &&str| offer.settings.contains_key(*key) || has_token && *key == "token_file";
    if is_move || file.has("kikimimi_config") && !is_given(&"kikimimi_config") {
        file.forget_destination();
    } else if CREDENTIAL_KEYS.iter().any(is_given) {
        CREDENTIAL_KEYS
            .iter()
            .filter(|key| !is_given(key))
            .for_each(|key| file.remove(key));
    }
    Signal::iter().for_each(|signal| file.remove(signal.into()));
    // Written out, so that a shell's `OTEL_*` for another program cannot change them.
    let is_grpc_port = offer.endpoint().and_then(|url| url.port()) == Some(4317);
    for (key, default) in [
        (
            "protocol",
            if is_grpc_port {
                "grpc"
            } else {
                "http/protobuf"
            },
        ),
        ("compression", "none"),
        ("temporality", "cumulative"),
    ] {
        if !file.has(key) {
            offer
                .settings
                .entry(key.to_owned())
                .or_insert(default.into());
        }
    }
    allow_plain_http(&mut offer, options, questions)?;
    let (endpoints, others): (Vec<_>, Vec<_>) = offer
        .settings
        .iter()
        .partition(|(key, _)| key.ends_with("endpoint"));
    endpoints
        .into_iter()
        .chain(others)
        .for_each(|(key, value)| file.set(key, value));
    Ok(is_move && current.is_some())
}

fn typed(options: &Init, questions: &Questions, shell: Offer) -> Result<Offer> {
    let protocol = options
        .sending
        .protocol
        .as_deref()
        .and_then(|name| name.parse::<Protocol>().ok());
    let default = protocol.unwrap_or_default().default_endpoint();
    let url = match &options.sending.endpoint {
        Some(url) => url.clone(),
        None => questions.text("The OTLP endpoint", default, |text| {
            parse_endpoint(text).map(drop)
        })?,
    };
    parse_endpoint(&url).map_err(|problem| bad_usage("--endpoint", problem))?;
    let mut offer = Offer::default();
    offer.set("endpoint", url.as_str());
    // The shell's headers are for this endpoint unless it names another.
    if shell.endpoint().is_none() || shell.is_same_server(&offer) {
        offer.settings.extend(
            shell
                .settings
                .into_iter()
                .filter(|(key, _)| !key.ends_with("endpoint")),
        );
    }
    let secret = questions.secret(
        "A bearer token, or a whole Authorization value such as `Basic …` (Enter for none)",
    )?;
    if !secret.trim().is_empty() {
        let value = if secret.trim().contains(' ') {
            secret.trim().to_owned()
        } else {
            format!("Bearer {}", secret.trim())
        };
        offer.set("headers", BTreeMap::from([("Authorization", value)]));
    }
    Ok(offer)
}

fn allow_plain_http(offer: &mut Offer, options: &Init, questions: &Questions) -> Result<()> {
    let is_exposed = offer
        .endpoint()
        .is_some_and(|url| url.scheme() == "http" && !Destination::is_loopback(&url));
    if is_exposed
        && !options.sending.insecure
        && offer.settings.keys().any(|key| key.contains("headers"))
        && questions.confirm(
            "This endpoint is plain HTTP. Send the credentials unencrypted?",
            false,
        )?
    {
        offer.set("insecure", true);
    }
    Ok(())
}

fn not_found(neighbour: Neighbour) -> anyhow::Error {
    anyhow!(match neighbour {
        Neighbour::ClaudeCode =>
            "Claude Code's settings.json names no OTLP endpoint; if your shell sets it, use --from environment",
        Neighbour::Kikimimi =>
            "kikimimi has no config.json in ~/.kikimimi or KIKIMIMI_DIR; run `kikimimi init` first",
        Neighbour::Environment =>
            "OTEL_EXPORTER_OTLP_ENDPOINT is not set to a URL; give --endpoint",
    })
}
