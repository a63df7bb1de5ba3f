//! Asks the endpoint which signals it takes, and whether it takes gzip.

use std::io::Write;

use anyhow::{Result, bail};
use strum::IntoEnumIterator;

use super::as_a_service_sees;
use crate::cli::runtime;
use crate::config::Config;
use crate::model::Signal;
use crate::setup::{self, Acceptance, ConfigFile};
use crate::transport::{Compression, Endpoint};

/// Writes down what the endpoint takes, where nobody has chosen. One that is merely down is no
/// error: the bridge waits for it, and the next `init` asks again.
pub fn check(file: &mut ConfigFile, out: &mut impl Write) -> Result<()> {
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
    if is_unsure {
        return Ok(());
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
    Ok(())
}

fn has_compression(config: &Config, destination: &str) -> bool {
    config.is_set(destination, "compression")
        || Signal::iter().any(|signal| config.is_set(destination, &format!("{signal}.compression")))
}
