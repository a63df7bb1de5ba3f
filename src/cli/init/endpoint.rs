//! Asks the endpoint which signals it takes, and whether it takes gzip.

use std::io::Write;

use anyhow::{Result, bail};
use strum::IntoEnumIterator;
use url::Url;

use super::as_a_service_sees;
use crate::cli::runtime;
use crate::config::{Config, Environment, Key, Kind};
use crate::model::Signal;
use crate::setup::{self, Acceptance, ConfigFile};
use crate::transport::{Compression, Endpoint, Proxy, is_loopback};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Answers,
    Silent,
}

/// Writes down the proxy that this shell would use, since a service would go without. Where
/// another program's destination is copied, `theirs` decide, also against an earlier choice.
pub fn keep_proxy(
    file: &mut ConfigFile,
    theirs: Option<&Environment>,
    shell: &Environment,
    out: &mut impl Write,
) -> Result<()> {
    let names_proxy = |name: &String| name.to_lowercase().ends_with("_proxy");
    if theirs.is_some_and(|theirs| theirs.keys().any(names_proxy)) {
        file.remove("proxy");
    }
    let variables = theirs.unwrap_or(shell);
    let config = as_a_service_sees(file)?;
    let urls = Signal::iter().filter_map(|signal| config.named_url(&file.destination, signal));
    let remote: Vec<_> = urls.filter(|url| !is_loopback(url)).collect();
    let mut proxies: Vec<_> = remote
        .iter()
        .map(|url| setup::proxy_for(url, variables))
        .collect();
    proxies.dedup();
    match &proxies[..] {
        _ if config.is_set(&file.destination, "proxy") => {}
        [None]
            if remote
                .iter()
                .any(|url| setup::proxy_for(url, shell).is_some()) =>
        {
            writeln!(out, "proxy: none, although this shell has one")?;
            file.set("proxy", &Proxy::NONE.into());
        }
        [] | [None] => {}
        [Some(proxy)] => {
            writeln!(out, "proxy: {proxy}")?;
            file.set(
                "proxy",
                &proxy.url().map_or(Proxy::NONE, Url::as_str).into(),
            );
        }
        _ => tracing::warn!(
            "the signals' endpoints are reached in different ways, which a service will not do; give each its own destination and `proxy`"
        ),
    }
    Ok(())
}

/// Writes down what the endpoint takes, where nobody has chosen. One that is merely down is no
/// error: the bridge waits for it, and the next `init` asks again.
pub fn check(file: &mut ConfigFile, out: &mut impl Write) -> Result<Backend> {
    let (config, runtime) = (as_a_service_sees(file)?, runtime()?);
    let probe = |endpoint: &Endpoint| setup::probe(endpoint, runtime.handle());
    let name = file.destination.clone();
    // The signals at the top of the file are those that another endpoint takes.
    let is_chosen = file.has("signals") || file.is_default() && config.is_set(&name, "signals");
    let candidates = if is_chosen {
        config.destination(&name)?.signals
    } else {
        let has_endpoint = |signal: &Signal| config.named_url(&name, *signal).is_some();
        Signal::iter().filter(has_endpoint).collect()
    };
    for &signal in &candidates {
        let has =
            |key| config.is_set(&name, key) || config.is_set(&name, &format!("{signal}.{key}"));
        if config.named_url(&name, signal).is_none() && Key::names(Kind::identifies_us).any(has) {
            bail!(
                "there are credentials but no endpoint for {signal}, so nothing was written; name one, or leave it out of --signals"
            );
        }
    }
    let (mut accepted, mut is_unsure) = (Vec::new(), false);
    for signal in candidates {
        let endpoint = config.endpoint(&name, signal)?;
        let finding = match probe(&endpoint) {
            Acceptance::Accepted => {
                accepted.push(endpoint.clone());
                "accepted".to_owned()
            }
            Acceptance::Unreachable(reason) => {
                is_unsure = true;
                format!("could not be checked: {reason}")
            }
            Acceptance::NoPipeline(_) => "not taken there".to_owned(),
            Acceptance::Refused(reason) => reason,
        };
        writeln!(out, "{signal} at {endpoint}: {finding}")?;
    }
    if is_unsure && accepted.is_empty() {
        return Ok(Backend::Silent);
    }
    if is_unsure {
        return Ok(Backend::Answers);
    }
    if accepted.is_empty() {
        bail!(
            "the endpoint accepts no signal, so nothing was written; check its URL and credentials"
        );
    }
    if !is_chosen {
        let signals: Vec<&str> = accepted.iter().map(|to| to.signal.into()).collect();
        file.set("signals", &signals.into());
    }
    if !has_compression(&config, &name) {
        let takes_gzip = accepted.into_iter().all(|mut endpoint| {
            endpoint.compression = Compression::Gzip;
            probe(&endpoint) == Acceptance::Accepted
        });
        let (compression, finding) = if takes_gzip {
            (Compression::Gzip, "accepted")
        } else {
            (Compression::None, "not taken there")
        };
        writeln!(out, "gzip: {finding}")?;
        file.set("compression", &compression.to_string().into());
    }
    Ok(Backend::Answers)
}

fn has_compression(config: &Config, destination: &str) -> bool {
    config.is_set(destination, "compression")
        || Signal::iter().any(|signal| config.is_set(destination, &format!("{signal}.compression")))
}
