//! Captured attempts: a call's, and those of a session for which the wire has no usage.

use maud::{Markup, html};

use super::rows::Rows;
use super::{call_url, local, request_url, words};
use crate::report::{Totals, grouped, money};
use crate::viewer::render::{abbreviated, counted, duration};
use crate::viewer::study::{Listed, Role};
use crate::viewer::transcript::Captured;

const MOST_OPEN: usize = 8;
const MOST_LISTED: usize = 200;
/// Each one's body is read for its error.
const MOST_OF_A_CALL: usize = 20;

/// A captured body, at an address of its own, where it is plain text and never cut.
#[derive(Clone, Copy, strum::EnumString, strum::Display)]
pub enum Raw {
    #[strum(serialize = "request.json")]
    Request,
    #[strum(serialize = "response.txt")]
    Response,
    #[strum(serialize = "response.json")]
    Assembled,
}

impl Raw {
    pub fn of(self, captured: Captured) -> Option<Vec<u8>> {
        match self {
            Self::Request => Some(captured.capture.request),
            Self::Response => Some(captured.capture.response),
            Self::Assembled => Some(format!("{:#}\n", captured.assembled?).into()),
        }
    }
}

pub fn raw_links(session: &str, captured: &Captured) -> Markup {
    let (capture, base) = (&captured.capture, request_url(session, captured.id));
    let link = |raw: Raw, text: &str, bytes: &[u8]| {
        html! { @if !bytes.is_empty() { span {
            a href={ (base) "/" (raw) } { (text) } span.muted { " (" (counted(bytes.len(), "byte")) ")" }
        } } }
    };
    html! {
        nav.jump #raw aria-label="Raw bodies" {
            (link(Raw::Request, "The request as sent", &capture.request))
            (link(Raw::Response, "The response as it came", &capture.response))
            @if captured.assembled.is_some() { a href={ (base) "/" (Raw::Assembled) } { "The response as one JSON document" } }
        }
        p.note {
            code { "POST " (capture.attempt.url) } " · " (words::protocol(capture.attempt.protocol))
            @if let Some(encoding) = &capture.attempt.encoding { " · it came as " (encoding) }
        }
        @if capture.attempt.is_redacted { p.note { "A body held a credential, and has " code { "(hidden)" } " in its place. A stream that held one in pieces is kept only as one document." } }
    }
}

pub fn outcome(listed: &Listed) -> Markup {
    html! { span.badge.bad[!listed.attempt.is_success()] { (words::attempt(&listed.attempt)) } }
}

pub fn of_call(rows: &Rows<'_>, captured: &Captured, all: &[&Listed]) -> Markup {
    let attempts = &rows.study.attempts;
    let skipped = all.len().saturating_sub(MOST_OF_A_CALL);
    html! { section.card #attempts {
        h2 { (counted(all.len(), "attempt")) span.badge.captured { "captured" } }
        table { tbody { @for (at, listed) in all.iter().enumerate().skip(skipped) { tr {
            @let is_answer = listed.id == captured.id;
            td.name {
                span.label {
                    @let name = format!("Attempt {}", at + 1);
                    @if is_answer { (name) } @else { a href=(request_url(rows.session, listed.id)) { (name) } }
                    (outcome(listed))
                }
                @if !is_answer { @if let Some(error) = attempts.load(listed).ok().and_then(|it| it.error()) { div.error { (error) } } }
            }
            td.number.wide.muted { (local(listed.attempt.started)) }
            td.number { (duration(listed.attempt.duration_ms)) }
        } } } }
        (raw_links(rows.session, captured))
    } }
}

/// The latest first.
pub fn of_session(rows: &Rows<'_>) -> Markup {
    let study = rows.study;
    let all: Vec<_> = study.unrecorded().rev().collect();
    let captured = study
        .calls()
        .filter(|own| study.attempts.has_call(own.note.uid))
        .count();
    let (mut extra, mut uncounted, mut partial) = (Totals::default(), 0, 0);
    for listed in all.iter().filter(|listed| listed.role != Role::Uncertain) {
        extra += study.totals_of(&listed.attempt);
        uncounted += u64::from(listed.attempt.tokens.is_none());
        partial += u64::from(listed.attempt.has_partial_usage());
    }
    let (first, rest) = all.split_at(all.len().min(MOST_OPEN));
    let table = |some: &[&Listed]| html! { table { tbody { @for listed in some { (row(rows, listed)) } } } };
    html! {
        @if let Some(problem) = &study.attempts.problem { p.warning { "The captures cannot be read, so requests are rebuilt from the wires: " (problem) } }
        @if captured > 0 || !all.is_empty() { section.card #captures {
            h2 { "Captured requests" }
            p.note { (grouped(captured as u64)) " of " (counted(study.totals.calls, "call")) " captured." }
            @if !all.is_empty() {
                h3 { (counted(all.len(), "request")) " with no usage in the wire" }
                p.note {
                    "No total has these, and the provider may have billed them."
                    @if extra.calls > 0 { " Their responses count " (grouped(extra.all_tokens())) " tokens: " strong { (cost(&extra, uncounted + partial > 0)) } "." }
                    @if uncounted > 0 { " " (grouped(uncounted)) " gave no counts." }
                    @if partial > 0 { " " (grouped(partial)) " stopped early, with partial counts." }
                }
                (table(first))
            }
            @if !rest.is_empty() { details #earlier-requests {
                summary { "Earlier ones" }
                (table(&rest[..rest.len().min(MOST_LISTED)]))
                @if rest.len() > MOST_LISTED { p.note { code { "show --unrecorded" } " has the others." } }
            } }
        } }
    }
}

pub fn cost(totals: &Totals, is_partial: bool) -> Markup {
    html! { @if is_partial && !totals.is_all_unpriced() { "at least " } (money(totals)) }
}

fn row(rows: &Rows<'_>, listed: &Listed) -> Markup {
    let is_partial = listed.attempt.has_partial_usage();
    let totals = Some(rows.study.totals_of(&listed.attempt)).filter(|totals| totals.calls > 0);
    html! { tr {
        td.name { span.label {
            a href=(request_url(rows.session, listed.id)) { (words::requested(&listed.attempt)) }
            (outcome(listed))
            @match listed.role {
                Role::Repeated(uid) => a.muted href={ (call_url(rows.session, uid)) "#attempts" } { "tried again" },
                Role::Uncertain => span.badge.reconstructed { "may be one of the calls" },
                Role::Answered(_) | Role::Unrecorded => {}
            }
        } }
        td.number.wide.muted { (local(listed.attempt.started)) }
        td.number.muted { @if let Some(totals) = totals { (abbreviated(totals.all_tokens() as f64)) " tokens" @if is_partial { ", partial" } } }
        td.cost { @if let Some(totals) = totals { (cost(&totals, is_partial)) } }
    } }
}
