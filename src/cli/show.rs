//! `view` and `show`, the two commands that display content.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::args::{Show, View};
use super::settled::{Change, Settled};
use super::{runtime, tap};
use crate::config::Config;
use crate::ingest::Families;
use crate::model::Name;
use crate::tap::Captures;
use crate::viewer::transcript::{self, Session};
use crate::viewer::{Listing, NewSettings, Server, Shown, show_call};

/// It waits while the configuration settles, and leaves no capture that the settings do not allow.
fn new_settings(mut settled: Settled) -> NewSettings {
    Box::new(move || {
        match settled.wait(|config| Ok(config.reading()?), || false)? {
            Change::New(reading) => {
                tap::tidy(settled.config());
                return Some(reading);
            }
            Change::Rejected(problem) => {
                tracing::warn!("{problem}; the earlier settings stay in force");
            }
            Change::None => {}
        }
        tap::trim(settled.config());
        None
    })
}

pub fn view(config: &Config, options: &View) -> Result<ExitCode> {
    let settled = Settled::new(config)?;
    let reading = settled.config().reading()?;
    let state_dir = config.state_dir().inspect_err(|error| {
        tracing::warn!("{error}; a browser stays logged in only while this `view` runs");
    });
    let server = Server::bind(
        reading,
        new_settings(settled),
        options.port,
        state_dir.as_deref().ok(),
    )
    .with_context(|| {
        format!(
            "cannot listen on port {}; another `view` may be running, or choose another --port",
            options.port
        )
    })?;
    writeln!(io::stdout(), "{}", server.url())?;
    tracing::info!(
        "open that address, and keep it to yourself: its token logs a browser in; Ctrl-C stops the server"
    );
    if !options.no_open && open::that_detached(server.one_time_url()?).is_err() {
        tracing::debug!("no browser could be started");
    }
    runtime()?.block_on(server.serve())?;
    Ok(ExitCode::SUCCESS)
}

pub fn show(config: &Config, options: &Show) -> Result<ExitCode> {
    let reading = config.reading()?;
    let id = match (&options.session, options.uid) {
        (None, Some(uid)) => transcript::session_of(&reading, uid)?,
        (session, _) => Name::new(session.as_deref().unwrap_or_default()),
    };
    let captures = config.state_dir().ok().map(|dir| Captures::in_state(&dir));
    let session = Session::find(&reading, captures.as_ref(), &mut Families::default(), &id)?;
    let mut out = WithoutControls(BufWriter::new(io::stdout().lock()));
    let mut print = |shown: &Shown<'_>| {
        let write = if options.uid.is_some() {
            serde_json::to_writer_pretty
        } else {
            serde_json::to_writer
        };
        write(&mut out, shown)?;
        writeln!(out)
    };
    match options.uid {
        Some(uid) => show_call(&session, uid, &mut print)??,
        None if options.unrecorded => Listing::of(&session)?.unrecorded(&mut print)?,
        None => {
            (session.unshown()).for_each(|warning| tracing::warn!("{warning}"));
            let listing = Listing::of(&session)?;
            listing.calls(&mut print)?;
            if let count @ 1.. = listing.unrecorded_count() {
                tracing::info!(
                    "{count} captured request(s) have no usage in the wire; --unrecorded prints them"
                );
            }
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// JSON leaves the C1 controls unescaped, and some terminals obey them. Each write is whole characters.
struct WithoutControls<W>(W);

impl<W: Write> Write for WithoutControls<W> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        let mut written = 0;
        for at in memchr::memchr_iter(0xc2, json) {
            if let Some(control @ 0x80..0xa0) = json.get(at + 1) {
                self.0.write_all(&json[written..at])?;
                write!(self.0, "\\u{control:04x}")?;
                written = at + 2;
            }
        }
        self.0.write_all(&json[written..]).map(|()| json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
