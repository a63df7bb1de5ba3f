//! `run`, `export` and `resend`.

use std::process::ExitCode;

use anyhow::Result;
use tokio::runtime::Handle;

use super::console::Meter;
use super::reload::Reloader;
use super::summary::conclude;
use super::{background, bad_usage, runtime, tap};
use crate::config::Config;
use crate::export::{
    Bridge, Destination, Ending, Progress, Purpose, Reload, Route, Setup, Stopper, requeue,
};
use crate::ingest::Reading;
use crate::model::Signal;
use crate::platform;
use crate::report::grouped;
use crate::store::{SharedStore, Store};
use crate::transport::{Cancel, Client, Stdout};

pub fn run(config: Config) -> Result<ExitCode> {
    let (runtime, stopper) = start()?;
    background::obey_stop(config.state_dir()?, &runtime, stopper.clone());
    let mut settings = Reloader::new(&config, runtime.clone(), stopper.clone())?;
    let store = SharedStore::new(Store::own(&config.state_dir()?)?);
    while let Some(setup) = settings.next.take() {
        let _tidying = tap::keep_tidy(settings.config(), settings.permit(), &runtime);
        let (greeting, meter) = (greeting(&setup), Meter::start());
        let ending = Bridge::new(store.clone(), setup, Purpose::Usual, stopper.clone())?.run(
            &mut settings,
            &|progress| {
                meter.show(progress);
                if let Progress::Following = progress {
                    tracing::info!("{greeting}");
                }
            },
        )?;
        match ending {
            Ending::Stopped(outcome) => _ = conclude(&outcome),
            Ending::Outdated => tracing::info!("the configuration has changed"),
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn greeting(setup: &Setup) -> String {
    let homes = setup.reading.distinct_homes();
    let homes: Vec<_> = homes
        .iter()
        .map(|home| home.display().to_string())
        .collect();
    let destinations = setup
        .routes
        .chunk_by(|a, b| a.destination.name == b.destination.name);
    let endpoints: Vec<_> = destinations
        .map(|routes| routes[0].transport.to_string())
        .collect();
    format!(
        "following {}; sending to {}",
        homes.join(" and "),
        endpoints.join(" and ")
    )
}

pub fn export(config: &Config, is_final: bool) -> Result<ExitCode> {
    let (runtime, stopper) = start()?;
    let setup = set_up(config, &runtime)?;
    warn_if_no_home(&setup.reading);
    tap::tidy(config);
    let store = SharedStore::new(Store::own(&config.state_dir()?)?);
    let purpose = if is_final {
        Purpose::Final
    } else {
        Purpose::Usual
    };
    let meter = Meter::start();
    let outcome =
        Bridge::new(store, setup, purpose, stopper)?.export(&|progress| meter.show(progress))?;
    drop(meter);
    Ok(conclude(&outcome))
}

/// With the settings of the first destination.
pub fn print(config: &Config) -> Result<ExitCode> {
    let settings = config.settings()?;
    warn_if_no_home(&settings.reading);
    let routes = settings
        .destinations
        .iter()
        .take(1)
        .flat_map(|destination| {
            let route = |signal: &Signal| Route {
                destination: destination.clone(),
                signal: *signal,
                transport: Box::new(Stdout),
            };
            destination.signals.iter().map(route)
        });
    let setup = Setup {
        routes: routes.collect(),
        reading: settings.reading,
        cancel: Cancel::default(),
    };
    let store = SharedStore::new(Store::temporary()?);
    Ok(conclude(
        &Bridge::new(store, setup, Purpose::Final, Stopper::default())?.export(&|_| {})?,
    ))
}

pub fn resend(config: &Config, to: Option<&str>, everything: bool) -> Result<ExitCode> {
    let (runtime, stopper) = start()?;
    let mut setup = set_up(config, &runtime)?;
    if let Some(name) = to {
        let mut names: Vec<_> = setup
            .routes
            .iter()
            .map(|route| route.destination.name.clone())
            .collect();
        names.dedup();
        setup.routes.retain(|route| route.destination.name == name);
        if setup.routes.is_empty() {
            return Err(bad_usage(
                "--to",
                format!(
                    "there is no such destination; choose from {}",
                    names.join(", ")
                ),
            )
            .into());
        }
    }
    setup.routes.retain(|route| route.signal != Signal::Metrics);
    if setup.routes.is_empty() {
        return Err(bad_usage(
            "signals",
            "counters are never sent again; select logs or traces",
        )
        .into());
    }
    let store = Store::own_or_visit(&config.state_dir()?)?;
    match requeue(&store, &setup.routes, everything)? {
        None => anyhow::bail!(
            "a running kimi-otel sends other signals, or to another endpoint; stop it, then resend"
        ),
        Some(0) if everything => tracing::info!("the journal has nothing from that time on"),
        Some(0) => tracing::info!(
            "nothing was refused; --since DATE sends everything from that date again"
        ),
        Some(count) if !store.is_owned() => tracing::info!(
            "queued {} again; the running kimi-otel sends them",
            grouped(count)
        ),
        Some(_) => {
            let meter = Meter::start();
            let bridge = Bridge::new(SharedStore::new(store), setup, Purpose::Resend, stopper)?;
            let outcome = bridge.deliver(&|progress| meter.show(progress))?;
            drop(meter);
            return Ok(conclude(&outcome));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The runtime for all requests, and a stopper that SIGINT and SIGTERM ask.
fn start() -> Result<(Handle, Stopper)> {
    // An exporter may still be in a request at an exit, and would panic if this were shut down.
    let runtime = Box::leak(Box::new(runtime()?));
    let requested = runtime.block_on(async { platform::stop_requested().map(Box::pin) })?;
    let stopper = Stopper::default();
    let asked = stopper.clone();
    runtime.spawn(async move {
        requested.await;
        asked.stop();
    });
    Ok((runtime.handle().clone(), stopper))
}

pub fn set_up(config: &Config, runtime: &Handle) -> Result<Setup> {
    let (settings, cancel, mut routes) = (config.settings()?, Cancel::default(), Vec::new());
    for destination in &settings.destinations {
        for &signal in &destination.signals {
            let client = Client::new(
                config.endpoint(&destination.name, signal)?,
                runtime.clone(),
                cancel.clone(),
            )?;
            let mut destination = destination.clone();
            if config.has_guest()? {
                Destination::GUEST.clone_into(&mut destination.name);
            }
            routes.push(Route {
                destination,
                signal,
                transport: Box::new(client),
            });
        }
    }
    Ok(Setup {
        reading: settings.reading,
        routes,
        cancel,
    })
}

pub fn warn_if_no_home(reading: &Reading) {
    if let Some(warning) = reading.no_home_warning() {
        tracing::warn!("{warning}");
    }
}
