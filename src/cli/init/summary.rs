//! What `init` says will be sent, and what will not.

use std::io::{self, Write};
use std::path::{self, Path};

use jiff::tz::TimeZone;

use crate::counters::Temporality;
use crate::export::{Destination, Settings};
use crate::model::{Millis, Name, Signal};
use crate::platform::{APP, UserDirs, process};
use crate::report::grouped;
use crate::setup::{self, Findings};

/// It covers every destination, since named ones inherit from the top of the file.
pub fn write(
    out: &mut impl Write,
    path: &Path,
    settings: &Settings,
    findings: &Findings,
) -> io::Result<()> {
    writeln!(out, "\nWrote {}.", path.display())?;
    for destination in &settings.destinations {
        if settings.destinations.len() > 1 || destination.name != Destination::DEFAULT {
            writeln!(out, "\nThe destination `{}`:", destination.name)?;
        }
        write_destination(out, destination)?;
        write_calls(out, destination, findings)?;
    }
    for (model, calls) in &findings.unpriced {
        write!(out, "\n{model} has no price ({} calls)", grouped(*calls))?;
        if let Some(problem) = findings.stand_in_problem(model) {
            writeln!(out, "; {problem}.")?;
            continue;
        }
        writeln!(
            out,
            ". To give it one, add this to that file. It also counts for calls that have been sent:"
        )?;
        writeln!(out, "{}", setup::override_to_paste(model))?;
    }
    Ok(())
}

pub fn write_status_line(out: &mut impl Write, config: Option<&Path>) -> io::Result<()> {
    let quoted =
        |path: &Path| path::absolute(path).map(|path| process::quote(&path.to_string_lossy()));
    let program = UserDirs::find().map(|dirs| setup::lasting_path(&dirs));
    let (mut command, condition) = match program.transpose()?.flatten() {
        Some(program) => (format!("{} statusline", quoted(&program)?), ""),
        None => (
            format!("{APP} statusline"),
            "keep kimi-otel on your PATH, and ",
        ),
    };
    if let Some(config) = config {
        command = format!("{command} --config {}", quoted(config)?);
    }
    writeln!(
        out,
        "\nTo see the cost in Kimi Code's footer, {condition}add this to tui.toml in its home:\n    [status_line]\n    command = {}",
        toml::Value::from(command)
    )
}

fn write_calls(
    out: &mut impl Write,
    destination: &Destination,
    findings: &Findings,
) -> io::Result<()> {
    if destination.signals.contains(&Signal::Metrics) {
        writeln!(
            out,
            "Metrics begin now: earlier calls are in no chart of them, and `kimi-otel report` has their totals."
        )?;
        if destination.signals.len() == 1 {
            return Ok(());
        }
    }
    let (all, recent) = (
        findings.calls(),
        findings.calls_since(destination.selection.since),
    );
    match (grouped(recent), grouped(all)) {
        _ if all == 0 => Ok(()),
        (_, count) if recent == all => {
            writeln!(out, "All {count} call(s) on disk will go, each once.")
        }
        (_, all) if recent == 0 => writeln!(
            out,
            "The {all} call(s) on disk are too old to go; `kimi-otel init --since all` includes them."
        ),
        (recent, all) => writeln!(
            out,
            "{recent} of the {all} calls on disk will go, each once. The others are older; `kimi-otel init --since all` includes them."
        ),
    }
}

fn write_destination(out: &mut impl Write, destination: &Destination) -> io::Result<()> {
    let mut sent = vec![
        "token counts, costs and timings",
        "names of models, tools, skills and agents",
        "session ids, this host's name",
    ];
    let mut kept = vec![
        "prompts, replies, tool arguments and output",
        "titles, paths, error messages",
    ];
    let labels = &destination.labels;
    let attributes = &labels.resource_attributes;
    let has_email = labels.user_email.is_some() || attributes.contains_key("user.email");
    for (is_sent, what) in [
        (labels.projects, "project names and Git remotes"),
        (has_email, "your email"),
    ] {
        if is_sent { &mut sent } else { &mut kept }.push(what);
    }
    let signals: Vec<&str> = destination.signals.iter().map(Into::into).collect();
    let since = match destination.selection.since {
        _ if destination.signals.iter().eq([&Signal::Metrics]) => "now".to_owned(),
        Millis::EPOCH => "the first session".to_owned(),
        since => since.local(&TimeZone::system()).date().to_string(),
    };
    let (signals, sent) = (signals.join(", "), sent.join("; "));
    writeln!(out, "To be sent, as {signals}, from {since} on: {sent}.")?;
    if destination.temporality == Temporality::Delta
        && destination.signals.contains(&Signal::Metrics)
    {
        writeln!(
            out,
            "Counters go as deltas. Prometheus needs `temporality = \"cumulative\"`."
        )?;
    }
    if let Some(id) = &labels.user_id {
        writeln!(out, "Also sent, as user.id: {}", Name::new(id))?;
    }
    for (key, value) in attributes {
        let attribute = Name::new(&format!("{key}={value}"));
        writeln!(out, "Also sent, from resource_attributes: {attribute}")?;
    }
    writeln!(out, "Not sent: {}.", kept.join("; "))
}
