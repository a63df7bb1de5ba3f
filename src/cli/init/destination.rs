//! Which destination `init` writes.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use anyhow::{Result, anyhow};
use strum::IntoEnumIterator;
use url::{Origin, Url};

use super::questions::Questions;
use super::{as_a_service_sees, bad_usage};
use crate::cli::args::{Init, Neighbour};
use crate::config::{Config, Environment, Key, Kind, Layer, check_name, parse_endpoint};
use crate::counters::Temporality;
use crate::export::Destination;
use crate::model::Signal;
use crate::platform::UserDirs;
use crate::setup::{ConfigFile, Offer, claude_code};
use crate::transport::{Protocol, is_loopback};

enum Choice {
    Keep(String),
    Take(Neighbour, Offer),
    Type,
}

#[derive(Default)]
pub struct Chosen {
    /// Whether it replaces another endpoint.
    pub has_moved: bool,
    /// Whether `KIMI_OTEL_TOKEN` can be taken to be meant for it.
    pub takes_shell_token: bool,
    /// Those that choose its proxy, if they are not just the shell's.
    pub variables: Option<Environment>,
}

/// A destination that the files have already.
struct Present {
    name: String,
    url: Url,
    /// Of all its signals.
    origins: HashSet<Origin>,
}

impl Present {
    fn all(config: &Config) -> Vec<Self> {
        let with_url = |name: &str| {
            let urls = || Signal::iter().filter_map(|signal| config.named_url(name, signal));
            Some(Self {
                url: urls().next()?,
                origins: urls().map(|url| url.origin()).collect(),
                name: name.to_owned(),
            })
        };
        let names = config.destination_names().into_iter();
        names.filter_map(with_url).collect()
    }

    fn is_at(&self, offer: &Offer) -> bool {
        let url = |signal| offer.endpoint_of(signal);
        let origins = Signal::iter().filter_map(url).map(|url| url.origin());
        self.origins == origins.collect()
    }
}

impl fmt::Display for Present {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} ({})",
            self.url.origin().ascii_serialization(),
            self.name
        )
    }
}

/// Sets `file.destination` and writes its endpoint.
pub fn choose(
    file: &mut ConfigFile,
    options: &Init,
    questions: &Questions,
    dirs: &UserDirs,
    environment: &Environment,
) -> Result<Chosen> {
    let present = Present::all(&as_a_service_sees(file)?);
    let (mut offer, from) = match ask(&present, options, questions, dirs, environment)? {
        Choice::Keep(name) => {
            file.destination = name;
            return Ok(Chosen {
                takes_shell_token: file.is_default(),
                ..Chosen::default()
            });
        }
        // kikimimi sets Claude Code up to send to it.
        Choice::Take(from, offer) => {
            let kikimimi = Offer::kikimimi(dirs, environment);
            let behind = kikimimi.filter(|kikimimi| kikimimi.is_behind(&offer));
            (behind.unwrap_or(offer), Some(from))
        }
        Choice::Type => (typed(options, questions)?, None),
    };
    file.destination = match &options.name {
        Some(name) => name.clone(),
        None => place(file, &offer, &present, questions)?,
    };
    if from.is_none() {
        add_shell_settings(&mut offer, file, Offer::from_variables(environment));
    }
    allow_plain_http(&mut offer, options, questions)?;
    let old = present.iter().find(|old| old.name == file.destination);
    let stays = old.is_some_and(|old| old.is_at(&offer));
    let takes_shell_token =
        file.is_default() && from.is_none_or(|from| from == Neighbour::Environment);
    let has_token = options.sending.token_file.is_some()
        || takes_shell_token && environment.contains_key("KIMI_OTEL_TOKEN");
    if !stays || file.has("kikimimi_config") && !offer.settings.contains_key("kikimimi_config") {
        file.forget_endpoint();
    } else if from.is_some() {
        remove_others(
            file,
            &offer,
            Key::names(Kind::identifies_us).chain(["endpoint"]),
        );
    } else if has_token || offer.has(|kind| kind == Kind::Credential) {
        remove_others(file, &offer, Key::names(|kind| kind == Kind::Credential));
    }
    Signal::iter().for_each(|signal| file.remove(signal.into()));
    let chosen = Chosen {
        has_moved: old.is_some() && !stays,
        takes_shell_token,
        variables: offer.variables.take(),
    };
    write(file, offer);
    Ok(chosen)
}

fn ask(
    present: &[Present],
    options: &Init,
    questions: &Questions,
    dirs: &UserDirs,
    environment: &Environment,
) -> Result<Choice> {
    if options.sending.endpoint.is_some() {
        return Ok(Choice::Type);
    }
    let mut choices = Vec::new();
    for old in present {
        if options.from.is_none() && options.name.as_ref().is_none_or(|name| *name == old.name) {
            choices.push((
                format!("As configured: {old}"),
                Choice::Keep(old.name.clone()),
            ));
        }
    }
    for (neighbour, name, offer) in [
        (
            Neighbour::ClaudeCode,
            "Claude Code's",
            claude_code::offer(dirs, environment),
        ),
        (
            Neighbour::Kikimimi,
            "kikimimi",
            Offer::kikimimi(dirs, environment),
        ),
        (
            Neighbour::Environment,
            "This shell's",
            Some(Offer::from_variables(environment)),
        ),
    ] {
        if options.from.is_none_or(|from| from == neighbour)
            && let Some(offer) = offer
            && let Some(url) = offer.endpoint()
        {
            let origin = url.origin().ascii_serialization();
            choices.push((format!("{name}: {origin}"), Choice::Take(neighbour, offer)));
        }
    }
    match options.from {
        Some(from) if choices.is_empty() => return Err(not_found(from)),
        _ => choices.push(("Another endpoint".to_owned(), Choice::Type)),
    }
    let (names, mut choices): (Vec<_>, Vec<_>) = choices.into_iter().unzip();
    Ok(choices.swap_remove(questions.select("Where should it go?", &names)?))
}

/// The name that `offer` is written under, when the user has given none.
fn place(
    file: &ConfigFile,
    offer: &Offer,
    present: &[Present],
    questions: &Questions,
) -> Result<String> {
    let mut flags = Layer::default();
    flags.flag(
        "endpoint",
        "the endpoint",
        offer.endpoint().map(String::from),
    );
    let config = Config::with_user_layer(flags, Some(file.layer()?), &Environment::new())?;
    let name = config.names_in_use()?.first().copied();
    let name = name.unwrap_or(Destination::DEFAULT);
    let is_known = name != Destination::DEFAULT
        || present
            .iter()
            .any(|old| old.name == name && old.is_at(offer));
    if is_known || present.is_empty() || !questions.asks {
        return Ok(name.to_owned());
    }
    let mut choices = vec!["Send to this one as well".to_owned()];
    choices.extend(present.iter().map(|old| format!("Replace {old}")));
    let choice = questions.select("There is a destination already.", &choices)?;
    if let Some(replaced) = choice.checked_sub(1).and_then(|at| present.get(at)) {
        return Ok(replaced.name.clone());
    }
    let check = |name: &str| {
        if present.iter().any(|old| old.name == name) {
            return Err("that name is taken".to_owned());
        }
        check_name(name)
    };
    let is_kikimimi = offer.settings.contains_key("kikimimi_config");
    let suggested = if is_kikimimi { "kikimimi" } else { "other" };
    Ok(questions.text("A name for it", suggested, check)?)
}

/// The shell's headers are for `default` unless it names an endpoint, and else for that.
fn add_shell_settings(offer: &mut Offer, file: &ConfigFile, shell: Offer) {
    if shell.is_same_server(offer) || file.is_default() && shell.endpoint().is_none() {
        // A signal that goes to another server has that server's settings.
        let is_elsewhere = |key: &str| {
            let signal = key
                .split_once('.')
                .and_then(|(signal, _)| signal.parse().ok());
            let own = signal.and_then(|signal| shell.endpoint_of(signal));
            own.is_some_and(|own| Some(own.origin()) != shell.endpoint().map(|url| url.origin()))
        };
        for (key, value) in &shell.settings {
            if !key.ends_with("endpoint") && !is_elsewhere(key) {
                offer.settings.entry(key.clone()).or_insert(value.clone());
            }
        }
    }
}

/// Those of `keys` that `offer` has keep their place and their comment.
fn remove_others(file: &mut ConfigFile, offer: &Offer, keys: impl Iterator<Item = &'static str>) {
    for key in keys.filter(|key| !offer.settings.contains_key(*key)) {
        file.remove(key);
    }
}

fn write(file: &mut ConfigFile, mut offer: Offer) {
    let protocol = match offer.endpoint().and_then(|url| url.port()) {
        Some(4317) => Protocol::Grpc,
        _ => Protocol::default(),
    };
    // Written out, so that a shell's `OTEL_*` for another program cannot change them.
    for (key, default) in [
        ("protocol", protocol.to_string()),
        ("temporality", Temporality::default().to_string()),
    ] {
        if !file.has(key) && !offer.settings.contains_key(key) {
            offer.set(key, default);
        }
    }
    let (endpoints, others): (Vec<_>, Vec<_>) = offer
        .settings
        .iter()
        .partition(|(key, _)| key.ends_with("endpoint"));
    for (key, value) in endpoints.into_iter().chain(others) {
        file.set(key, value);
    }
}

fn typed(options: &Init, questions: &Questions) -> Result<Offer> {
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
        .is_some_and(|url| url.scheme() == "http" && !is_loopback(&url));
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
            "Claude Code's configuration names no OTLP endpoint, or sends no signal there; if your shell sets it, use --from environment",
        Neighbour::Kikimimi =>
            "kikimimi has no config.json in ~/.kikimimi or KIKIMIMI_DIR; run `kikimimi init` first",
        Neighbour::Environment =>
            "OTEL_EXPORTER_OTLP_ENDPOINT is not set to a URL; give --endpoint",
    })
}
