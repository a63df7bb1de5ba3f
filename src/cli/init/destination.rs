//! Which destination `init` writes.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, anyhow};
use strum::IntoEnumIterator;
use url::Url;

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
    Take(Offer),
    Type,
}

/// A destination that the files have already.
struct Present {
    name: String,
    url: Url,
}

impl Present {
    fn all(config: &Config) -> Vec<Self> {
        let with_url = |name: &str| {
            Some(Self {
                url: Signal::iter().find_map(|signal| config.named_url(name, signal))?,
                name: name.to_owned(),
            })
        };
        let names = config.destination_names().into_iter();
        names.filter_map(with_url).collect()
    }

    fn is_at(&self, offer: &Offer) -> bool {
        offer
            .endpoint()
            .is_some_and(|url| url.origin() == self.url.origin())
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

/// Sets `file.destination` and writes its endpoint. True if that replaces another.
pub fn choose(
    file: &mut ConfigFile,
    options: &Init,
    questions: &Questions,
    dirs: &UserDirs,
    environment: &Environment,
) -> Result<bool> {
    let present = Present::all(&as_a_service_sees(file)?);
    let (mut offer, is_typed) = match ask(&present, options, questions, dirs, environment)? {
        Choice::Keep(name) => {
            file.destination = name;
            return Ok(false);
        }
        // kikimimi sets Claude Code up to send to it.
        Choice::Take(offer) => {
            let kikimimi = Offer::kikimimi(dirs, environment);
            let behind = kikimimi.filter(|kikimimi| kikimimi.is_behind(&offer));
            (behind.unwrap_or(offer), false)
        }
        Choice::Type => (typed(options, questions)?, true),
    };
    file.destination = match &options.name {
        Some(name) => name.clone(),
        None => place(file, &offer, &present, questions)?,
    };
    if is_typed {
        add_shell_settings(&mut offer, file, Offer::from_variables(environment));
    }
    allow_plain_http(&mut offer, options, questions)?;
    let old = present.iter().find(|old| old.name == file.destination);
    let stays = old.is_some_and(|old| old.is_at(&offer));
    let has_token = options.sending.token_file.is_some()
        || file.is_default() && environment.contains_key("KIMI_OTEL_TOKEN");
    remove_outdated(file, &offer, stays, has_token);
    write(file, offer);
    Ok(old.is_some() && !stays)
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
            choices.push((format!("{name}: {origin}"), Choice::Take(offer)));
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
        for (key, value) in shell.settings {
            if !key.ends_with("endpoint") {
                offer.settings.entry(key).or_insert(value);
            }
        }
    }
}

/// `stays` if `offer` is for the server that the destination has had.
fn remove_outdated(file: &mut ConfigFile, offer: &Offer, stays: bool, has_token: bool) {
    let is_given = |key: &str| offer.settings.contains_key(key) || has_token && key == "token_file";
    let credentials = || Key::names(|kind| kind == Kind::Credential);
    if !stays || file.has("kikimimi_config") && !is_given("kikimimi_config") {
        file.forget_endpoint();
    } else if credentials().any(is_given) {
        for key in credentials().filter(|key| !is_given(key)) {
            file.remove(key);
        }
    }
    Signal::iter().for_each(|signal| file.remove(signal.into()));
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
