//! Standard error: our own log, and the progress bar that shares it.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::export::Progress;

/// A catch-up that is over sooner shows no bar.
const LONG: Duration = Duration::from_millis(500);

static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

pub fn start_logging(verbose: bool) {
    let asked = std::env::var("KIMI_OTEL_LOG")
        .ok()
        .filter(|level| !level.is_empty())
        .and_then(|level| level.parse().ok());
    let level = if verbose {
        LevelFilter::DEBUG
    } else {
        asked.unwrap_or(LevelFilter::INFO)
    };
    // Only our own events: a library's could show a header.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let lines = tracing_subscriber::fmt::layer()
        .event_format(Plain)
        .with_writer(|| AboveBar);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

/// A service manager adds the time.
struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for Plain
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        out.write_str(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        })?;
        context.format_fields(out.by_ref(), event)?;
        writeln!(out)
    }
}

struct AboveBar;

impl Write for AboveBar {
    /// A log that cannot be written must not stop the work.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _ = BAR.suspend(|| io::stderr().write_all(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Clears its bar when dropped.
pub struct Meter {
    began: Instant,
    on_terminal: bool,
}

impl Meter {
    pub fn start() -> Self {
        Self {
            began: Instant::now(),
            on_terminal: io::stderr().is_terminal(),
        }
    }

    pub fn show(&self, progress: Progress) {
        if !self.on_terminal || self.began.elapsed() < LONG {
            return;
        }
        let (template, position) = match progress {
            Progress::Read { bytes, of } => {
                BAR.set_length(of);
                ("reading {wide_bar} {bytes} of {total_bytes}", bytes)
            }
            Progress::Sent { items } => ("sending {spinner} {human_pos} acknowledged", items),
            Progress::Following => return BAR.finish_and_clear(),
        };
        if BAR.is_hidden() {
            BAR.set_draw_target(ProgressDrawTarget::stderr());
        }
        BAR.set_style(
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
        );
        BAR.set_position(position);
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        BAR.finish_and_clear();
    }
}
