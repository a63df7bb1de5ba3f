//! `run`, `export` and `resend`.

use std::process::ExitCode;

use anyhow::Result;
use tokio::runtime::Runtime;

use super::console::Meter;
use super::{exit_code, runtime};
use crate::bridge::{Bridge, Outcome, Progress, Settings, Transports};
use crate::config::Config;
use crate::journal::{Fault, Installation, Journal, JournalError, SignalStatus};
use crate::platform;
use crate::read::Reading;
use crate::report::grouped;
use crate::signal::Signal;
use crate::transport::{Client, Stdout};
use crate::wire::layout::has_sessions;

pub fn run(config: &Config) -> Result<ExitCode> {
    let settings = config.settings()?;
    let homes: Vec<_> = settings
        .reading
        .distinct_homes()
        .iter()
        .map(|home| home.display().to_string())
        .collect();
    let endpoint = settings
        .selection
        .signals
        .first()
        .map(|&signal| config.destination(signal))
        .transpose()?;
    let origin = endpoint
        .map(|endpoint| endpoint.url.origin().ascii_serialization())
        .unwrap_or_default();
    let outcome = with_bridge(config, settings, |bridge, meter| {
        bridge.run(&|progress| {
            meter.show(progress);
            if let Progress::Following = progress {
                tracing::info!("following {}; sending to {origin}", homes.join(" and "));
            }
        })
    })?;
    conclude(&outcome);
    Ok(ExitCode::SUCCESS)
}

pub fn export(config: &Config, is_final: bool) -> Result<ExitCode> {
    let settings = config.settings()?;
    warn_if_no_home(&settings.reading);
    let outcome = with_bridge(config, settings, |bridge, meter| {
        bridge.export(is_final, &|progress| meter.show(progress))
    })?;
    Ok(conclude(&outcome))
}

pub fn print(config: &Config) -> Result<ExitCode> {
    let settings = config.settings()?;
    warn_if_no_home(&settings.reading);
    let transports = settings
        .selection
        .signals
        .iter()
        .map(|&signal| (signal, Box::new(Stdout(signal)) as _))
        .collect();
    let bridge = Bridge::new(
        Journal::temporary()?,
        &Installation::default(),
        settings,
        transports,
    )?;
    Ok(conclude(&bridge.export(true, &|_| {})?))
}

pub fn resend(config: &Config, everything: bool) -> Result<ExitCode> {
    let mut settings = config.settings()?;
    settings.selection.signals.remove(&Signal::Metrics);
    if settings.selection.signals.is_empty() {
        return Err(super::bad_usage(
            "signals",
            "counters are never sent again; select logs or traces",
        )
        .into());
    }
    let runtime = runtime()?;
    let transports = clients(config, &settings, &runtime)?;
    let dir = config.state_dir()?;
    let mut visitor = Journal::visit(&dir)?;
    let journal = match Journal::own(&dir) {
        Err(JournalError {
            fault: Fault::InUse,
            ..
        }) => None,
        journal => Some(journal?),
    };
    let running = visitor.last_run()?;
    let is_served = |signal: &Signal| {
        running.selection.signals.contains(signal)
            && running.endpoints.get(signal) == Some(&transports[signal].to_string())
    };
    if journal.is_none() && !transports.keys().all(is_served) {
        anyhow::bail!(
            "a running kimi-otel sends other signals, or to another endpoint; stop it, then resend"
        );
    }
    let count = visitor.requeue(&settings.selection, everything)?;
    let Some(mut journal) = journal.filter(|_| count > 0) else {
        match count {
            0 if everything => tracing::info!("the journal has nothing from that time on"),
            0 => tracing::info!(
                "nothing was refused; --since DATE sends everything from that date again"
            ),
            _ => tracing::info!(
                "queued {} again; the running kimi-otel sends them",
                grouped(count)
            ),
        }
        return Ok(ExitCode::SUCCESS);
    };
    let installation = journal.installation(platform::machine())?;
    let bridge = Bridge::for_resend(journal, &installation, settings, transports)?;
    Ok(conclude(&drive(runtime, bridge, |bridge, meter| {
        bridge.deliver(&|progress| meter.show(progress))
    })?))
}

fn with_bridge(
    config: &Config,
    settings: Settings,
    work: impl FnOnce(Bridge, &Meter) -> Result<Outcome, JournalError>,
) -> Result<Outcome> {
    let runtime = runtime()?;
    let transports = clients(config, &settings, &runtime)?;
    let mut journal = Journal::own(&config.state_dir()?)?;
    let installation = journal.installation(platform::machine())?;
    drive(
        runtime,
        Bridge::new(journal, &installation, settings, transports)?,
        work,
    )
}

/// Lets SIGINT and SIGTERM stop the bridge while `work` runs it.
fn drive(
    runtime: Runtime,
    bridge: Bridge,
    work: impl FnOnce(Bridge, &Meter) -> Result<Outcome, JournalError>,
) -> Result<Outcome> {
    let (requested, stopper) = (
        runtime.block_on(async { platform::stop_requested().map(Box::pin) })?,
        bridge.stopper(),
    );
    runtime.spawn(async move {
        requested.await;
        stopper.stop();
    });
    let outcome = work(bridge, &Meter::start());
    // A courier may still be waiting for a reply, and would panic if its runtime were shut down.
    std::mem::forget(runtime);
    Ok(outcome?)
}

fn clients(config: &Config, settings: &Settings, runtime: &Runtime) -> Result<Transports> {
    let client = |&signal: &Signal| {
        Ok((
            signal,
            Box::new(Client::new(
                config.destination(signal)?,
                runtime.handle().clone(),
            )?) as _,
        ))
    };
    settings.selection.signals.iter().map(client).collect()
}

pub fn warn_if_no_home(reading: &Reading) {
    if !reading.homes.iter().any(|home| has_sessions(home)) {
        let homes: Vec<_> = reading
            .homes
            .iter()
            .map(|home| home.display().to_string())
            .collect();
        tracing::warn!(
            "no Kimi Code sessions in {}; --home names the folder that has `sessions` in it",
            homes.join(" or ")
        );
    }
}

/// Says what was sent and what still waits.
fn conclude(outcome: &Outcome) -> ExitCode {
    let amount = |signal: Signal, count: u64| {
        let unit = match signal {
            Signal::Logs => "log records",
            Signal::Metrics => "counter updates",
            Signal::Traces => "trace events",
        };
        format!("{} {unit}", grouped(count))
    };
    for (signal, delivery) in &outcome.deliveries {
        let endpoint = &delivery.endpoint;
        if !delivery.drained {
            let reason = delivery
                .totals
                .problem
                .as_deref()
                .unwrap_or("no answer in time");
            tracing::error!("could not send {signal} to {endpoint}: {reason}");
        } else if let Some(reason) = delivery
            .totals
            .refusal
            .as_ref()
            .filter(|_| delivery.totals.refused > 0)
        {
            tracing::error!(
                "{endpoint} refused {}: {reason}",
                amount(*signal, delivery.totals.refused)
            );
        }
    }
    let sent: Vec<_> = outcome
        .deliveries
        .iter()
        .map(|(signal, delivery)| amount(*signal, delivery.totals.sent))
        .collect();
    let mut parts = vec![if outcome.interrupted {
        "stopped while reading".to_owned()
    } else {
        format!("sent {}", sent.join(", "))
    }];
    let mut mention = |count: fn(&SignalStatus) -> u64, state: &str| {
        let some = outcome
            .status
            .signals
            .iter()
            .filter(|(_, status)| count(status) > 0);
        parts.extend(
            some.map(|(signal, status)| format!("{} {state}", amount(*signal, count(status)))),
        );
    };
    mention(|status| status.queued, "still queued");
    mention(|status| status.refused, "refused, for `kimi-otel resend`");
    let rejected = outcome
        .deliveries
        .values()
        .map(|delivery| delivery.totals.rejected)
        .sum();
    let open_spans = outcome
        .status
        .signals
        .get(&Signal::Traces)
        .map_or(0, |status| status.held - outcome.status.held_calls);
    let others = [
        (rejected, "rejected by the endpoint"),
        (
            outcome.status.held_calls,
            "call(s) held until their step ends (--final releases them)",
        ),
        (open_spans, "span(s) held until their turn ends"),
        (
            outcome.status.unreadable.len() as u64,
            "file(s) not read (`kimi-otel status` says why)",
        ),
    ];
    parts.extend(
        others
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{} {what}", grouped(*count))),
    );
    if parts.len() == 1 && !outcome.interrupted {
        parts.push("nothing is waiting".to_owned());
    }
    tracing::info!("{}", parts.join("; "));
    exit_code(outcome.is_complete())
}
