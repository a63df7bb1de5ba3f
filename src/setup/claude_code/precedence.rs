//! Which of Claude Code's settings are in effect. The rules are those of its manual, and they keep
//! managed credentials from any endpoint but the one that came with them.

use strum::IntoEnumIterator;

use super::sources::{Settings, Sources};
use super::variable;
use crate::config::Environment;
use crate::model::Signal;

const CREDENTIALS: [&str; 3] = ["HEADERS", "CLIENT_KEY", "CLIENT_CERTIFICATE"];

pub fn in_effect(Sources { mut user, managed }: Sources, shell: &Environment) -> Settings {
    let managed = combine(managed);
    remove_conflicts(&mut user.variables, &managed);
    // The shell's endpoint and headers may be meant for another program: `--from environment`.
    let mut variables = shell.clone();
    variables.retain(|name, _| !name.starts_with("OTEL_") || name.ends_with("_EXPORTER"));
    // A proxy's variable has two spellings, and the shell's must not win by the other.
    for name in user.variables.keys().chain(managed.variables.keys()) {
        variables.retain(|other, _| {
            !(other.to_lowercase().ends_with("_proxy") && other.eq_ignore_ascii_case(name))
        });
    }
    variables.extend(user.variables);
    variables.extend(managed.variables);
    variables.retain(|_, value| !value.trim().is_empty());
    Settings {
        variables,
        helper: managed.helper.or(user.helper),
    }
}

/// The variables that all come from one managed source.
fn is_in_unit(name: &str) -> bool {
    name.starts_with("OTEL_EXPORTER_OTLP_")
        || name.starts_with("OTEL_LOG_")
        || matches!(
            name,
            "OTEL_LOGS_EXPORTER" | "ENABLE_BETA_TRACING_DETAILED" | "BETA_TRACING_ENDPOINT"
        )
}

/// Only the strongest source gives a helper. A weaker one that has its own gives none of the unit.
fn combine(sources: Vec<Settings>) -> Settings {
    let mut combined = Settings::default();
    let mut is_claimed = false;
    for (rank, Settings { variables, helper }) in sources.into_iter().enumerate() {
        let gives_unit = !is_claimed && (rank == 0 || helper.is_none());
        is_claimed |= helper.is_some() || variables.keys().any(|name| is_in_unit(name));
        for (name, value) in variables {
            if gives_unit || !is_in_unit(&name) {
                combined.variables.entry(name).or_insert(value);
            }
        }
        if rank == 0 {
            combined.helper = helper;
        }
    }
    combined
}

fn remove_conflicts(user: &mut Environment, managed: &Settings) {
    let has = |signal, what| managed.variables.contains_key(&variable(signal, what));
    let has_credential = |signal| CREDENTIALS.iter().any(|what| has(signal, what));
    let is_locked = has_credential(None) || managed.helper.is_some();
    if is_locked {
        user.remove(&variable(None, "ENDPOINT"));
    }
    for signal in Signal::iter().map(Some) {
        for what in ["ENDPOINT", "PROTOCOL"].into_iter().chain(CREDENTIALS) {
            if has(None, what) {
                user.remove(&variable(signal, what));
            }
        }
        if is_locked || has_credential(signal) {
            user.remove(&variable(signal, "ENDPOINT"));
        }
        // Else this signal's credential would go to the user's general endpoint.
        if has_credential(signal) && !has(signal, "ENDPOINT") {
            user.remove(&variable(None, "ENDPOINT"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each value is the name of its source.
    fn source(name: &str, random: &mut fastrand::Rng) -> Settings {
        let mut settings = Settings::default();
        for signal in Signal::iter().map(Some).chain([None]) {
            for what in ["ENDPOINT", "PROTOCOL"].into_iter().chain(CREDENTIALS) {
                if random.u8(..8) == 0 {
                    settings
                        .variables
                        .insert(variable(signal, what), name.to_owned());
                }
            }
        }
        settings.helper = (random.u8(..5) == 0).then(|| name.to_owned());
        settings
    }

    #[test]
    fn a_managed_credential_goes_only_to_the_endpoint_of_its_own_source() {
        let (mut random, mut pairs) = (fastrand::Rng::with_seed(15), 0);
        for _ in 0..3000 {
            let sources = Sources {
                user: source("user", &mut random),
                managed: ["server", "files"]
                    .map(|name| source(name, &mut random))
                    .into(),
            };
            let shell = source("shell", &mut random).variables;
            let Settings { variables, helper } = in_effect(sources, &shell);
            for signal in Signal::iter() {
                let get = |what| [Some(signal), None].map(|of| variables.get(&variable(of, what)));
                let Some(endpoint) = get("ENDPOINT").into_iter().flatten().next() else {
                    continue;
                };
                let credentials = CREDENTIALS.into_iter().flat_map(get).flatten();
                for credential in credentials.chain(&helper).filter(|from| *from != "user") {
                    assert_eq!(credential, endpoint, "{signal} in {variables:?}");
                    pairs += 1;
                }
            }
        }
        assert!(pairs > 100);
    }
}
