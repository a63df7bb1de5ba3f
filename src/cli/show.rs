//! `view` and `show`, the two commands that display content.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::args::{Show, View};
use super::runtime;
use crate::config::Config;
use crate::name::Name;
use crate::transcript::{self, Session};
use crate::view::Server;

pub fn view(config: &Config, options: &View) -> Result<ExitCode> {
    let server = Server::bind(config.reading()?, options.port).with_context(|| {
        format!(
            "cannot listen on port {}; another `view` may be running, or choose another --port",
            options.port
        )
    })?;
    writeln!(io::stdout(), "{}", server.url())?;
    tracing::info!(
        "open that address; its token lets anyone on this machine read your sessions until you press Ctrl-C"
    );
    if !options.no_open && open::that_detached(server.url()).is_err() {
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
    let session = Session::find(&reading, &id)?;
    let mut out = BufWriter::new(io::stdout().lock());
    match options.uid {
        Some(uid) => write_json(&mut out, &format!("{:#}", session.exchange(uid)?.to_json()))?,
        None => session.exchanges(|exchange| write_json(&mut out, &exchange.to_json().to_string()))??,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// JSON leaves the C1 controls unescaped, and some terminals obey them.
fn write_json(out: &mut impl Write, json: &str) -> io::Result<()> {
    let mut written = 0;
    for (at, control) in json.match_indices(|c| matches!(c, '\u{7f}'..='\u{9f}')) {
        write!(out, "{}\\u{:04x}", &json[written..at], control.chars().map(u32::from).sum::<u32>())?;
        written = at + control.len();
    }
    writeln!(out, "{}", &json[written..])
}
