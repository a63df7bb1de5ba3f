//! The pages, and what they share. Maud escapes all that is put into them.

mod attempts;
mod call;
mod changes;
mod context;
mod filter;
mod findings;
mod front;
mod message;
mod pager;
mod parts;
mod query;
mod request;
mod rows;
mod session;
mod sessions;
mod tool;
mod words;

use std::cmp::Reverse;

use jiff::tz::TimeZone;
use maud::{DOCTYPE, Markup, Render, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::attempts::Raw;
pub use self::call::call;
pub use self::front::front;
pub use self::query::Query;
pub use self::request::request;
pub use self::rows::Rows;
pub use self::session::session;
pub use self::tool::tool;
use super::transcript::{Session, TranscriptError};
use crate::ingest::Health;
use crate::model::{Millis, Name, SpanId, Uid};
use crate::report::{Totals, grouped, money, percent};
use crate::tap::AttemptId;

const IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub fn not_found(why: &str, forks: &[Name]) -> Markup {
    let content = html! {
        h1 { "Not found" }
        p { (why) }
        @for fork in forks { p { "Its fork " a href=(session_url(fork)) { (fork) } " holds a copy of it." } }
    };
    Layout::titled("Not found").around(&content)
}

pub fn failure(error: &TranscriptError) -> Markup {
    match error {
        TranscriptError::NoSession(_, forks) => not_found(&error.to_string(), forks),
        _ => not_found(&error.to_string(), &[]),
    }
}

struct Layout<'p> {
    title: &'p str,
    trail: Markup,
    /// The page follows this session, which is running or not.
    live: Option<(&'p Session<'p>, bool)>,
}

impl<'p> Layout<'p> {
    fn titled(title: &'p str) -> Self {
        Self {
            title,
            trail: Markup::default(),
            live: None,
        }
    }

    /// For a page whose place in its session is at the address `back`.
    fn below(session: &Session<'_>, back: &str, title: &'p str) -> Self {
        let trail = html! {
            span.separator { "/" } a href=(back) accesskey="s" { (session.title()) }
        };
        Self {
            trail,
            ..Self::titled(title)
        }
    }

    fn around(&self, content: &Markup) -> Markup {
        let watched = self.live.map(|(session, _)| session);
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · kimi-otel" }
                    link rel="stylesheet" href="/style.css";
                    @if watched.is_some() { script src="/live.js" defer {} }
                }
                body {
                    a.skip href="#content" { "Skip to content" }
                    header { nav aria-label="Breadcrumb" { a.brand href="/" accesskey="h" { "kimi-otel" } (self.trail) } }
                    @if watched.is_some() {
                        p #stale role="status" hidden { "Not updating: " code { "kimi-otel view" } " has stopped, or the session is gone." }
                    }
                    main #content
                        data-watch=[watched.map(|session| session_url(&session.id) + "/version")]
                        data-version=[watched.map(Session::page_version)]
                        data-running[self.live.is_some_and(|(_, is_running)| is_running)]
                    { (content) }
                }
            }
        }
    }
}

/// Sorts the costliest first, and by tokens where there is no price.
fn weight(totals: &Totals) -> Reverse<(u64, u64)> {
    Reverse((totals.cost_nanos, totals.all_tokens()))
}

fn session_url(session: &str) -> String {
    format!("/session/{}", utf8_percent_encode(session, IN_SEGMENT))
}

pub fn call_url(session: &str, uid: Uid) -> String {
    format!("{}/call/{uid}", session_url(session))
}

pub fn tool_url(session: &str, SpanId(id): SpanId) -> String {
    format!("{}/tool/{id:016x}", session_url(session))
}

fn request_url(session: &str, AttemptId(id): AttemptId) -> String {
    format!("{}/request/{id}", session_url(session))
}

/// As an address has it.
pub fn row_id(hex: &str) -> Option<SpanId> {
    u64::from_str_radix(hex, 16).ok().map(SpanId)
}

fn row_anchor(SpanId(id): SpanId) -> String {
    format!("row-{id:016x}")
}

/// The query chooses the page and unfolds the row, and the fragment scrolls to it.
fn row_url(session: &str, row: SpanId) -> String {
    format!(
        "{}?row={:016x}#{}",
        session_url(session),
        row.0,
        row_anchor(row)
    )
}

fn local(time: Millis) -> String {
    time.local(&TimeZone::system())
        .strftime("%F %T")
        .to_string()
}

fn estimated(totals: &Totals) -> String {
    let about = if totals.is_all_unpriced() {
        ""
    } else {
        "≈\u{a0}"
    };
    format!("{about}{}", money(totals))
}

fn estimate_badge() -> Markup {
    html! { span.badge.reconstructed { "estimate" } }
}

fn fact(name: &str, value: impl Render) -> Markup {
    html! { dt { (name) } dd { (value) } }
}

fn warnings(health: &Health) -> Markup {
    html! { @for warning in health.warnings() { p.warning { (warning) } } }
}

fn stats(totals: &Totals) -> Markup {
    let stat = |name: &str, value: String| html! { div.stat { (fact(name, value)) } };
    html! { dl.stats {
        (stat("Cost, at list prices", money(totals)))
        (stat("Calls", grouped(totals.calls)))
        (stat("Input with cache", grouped(totals.tokens.total_input())))
        (stat("Output", grouped(totals.tokens.output)))
        (stat("Cache hit rate", percent(totals.cache_hit_rate())))
    } }
}
