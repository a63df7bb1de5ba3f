//! One call: its request, its response, and what changed since the one before.

use maud::{Markup, html};

use super::message::{self, badge, body};
use super::rows::Rows;
use super::{Layout, Query, attempts, call_url, changes, fact, local, parts, row_url, words};
use crate::model::Uid;
use crate::report::{Totals, money};
use crate::viewer::render::duration;
use crate::viewer::study::{NodeKind, OwnCall};
use crate::viewer::transcript::{Contents, Session};

/// `None` unless the call is counted in this session.
pub fn call(session: &Session<'_>, rows: &Rows<'_>, uid: Uid, query: &Query) -> Option<Markup> {
    let Rows { study, tree, .. } = rows;
    let own = study.calls().find(|own| own.note.uid == uid)?;
    let open = study.open(own.note).ok()?;
    let at = tree.position(uid.span_id())?;
    let response = open.contents().response();
    let content = html! {
        h1 { (own.call.model) }
        p.muted { (local(own.event.time)) " · " (own.origin.agent) " · " code { (uid) } }
        (neighbours(rows, own))
        (rows.ancestry(at))
        @if let Some(note) = open.fallback_note() { p.note #fallback { (note) } }
        div.columns { (request_card(open.contents(), own)) (response_card(own, &tree.rows[at].totals)) }
        @if let Ok(captured) = &open.captured { (attempts::of_call(rows, captured, &Vec::from_iter(study.attempts.of_call(uid)))) }
        (changes::card(&open, own.note, study.misses.get(&uid)))
        section.card #reply {
            h2 { "Reply" (badge(response.provenance)) }
            (body(&response, |reply| message::one(reply, None)))
            @for node in &tree.rows {
                @if matches!(node.kind, NodeKind::Tool { note, .. } if note.caller == Some(uid)) { p.label { (rows.label(node, true)) } }
            }
        }
        (parts::request(open.contents(), own.call.tokens.total_input(), query))
    };
    let title = format!("{} call", own.call.model);
    Some(Layout::below(session, &row_url(&session.id, uid.span_id()), &title).around(&content))
}

/// Among its agent's calls. A fork's first call follows one of its source's.
fn neighbours(rows: &Rows<'_>, own: OwnCall<'_>) -> Markup {
    let of_agent = rows.study.calls().filter(|it| it.origin == own.origin);
    let mut calls: Vec<_> = of_agent
        .map(|it| (it.call.span.start, it.note.uid))
        .collect();
    calls.sort_by_key(|(start, _)| *start);
    let at = (calls.iter().position(|(_, uid)| *uid == own.note.uid)).unwrap_or_default();
    let earlier = at.checked_sub(1).map(|at| calls[at].1);
    let previous = earlier.or(own.note.previous.as_ref().map(|step| step.uid));
    let next = calls.get(at + 1).map(|(_, uid)| *uid);
    html! { nav.jump aria-label="Calls" {
        @for (uid, rel, key, text) in [(previous, "prev", "p", "← Previous call"), (next, "next", "n", "Next call →")] {
            @match uid {
                Some(uid) => a href=(call_url(rows.session, uid)) rel=(rel) accesskey=(key) { (text) },
                None => span.muted { (text) },
            }
        }
        a href=(row_url(rows.session, own.note.uid.span_id())) { "Its row" }
        a href="#changes" { "Changes" } a href="#reply" { "Reply" } a href="#messages" { "Request" }
    } }
}

fn or_dash(millis: Option<u64>) -> String {
    millis.map_or("-".to_owned(), duration)
}

fn request_card(contents: &dyn Contents, OwnCall { call, note, .. }: OwnCall<'_>) -> Markup {
    let parameters = contents.parameters();
    html! { section.card {
        h2 { "Request" (badge(parameters.provenance)) }
        dl.facts {
            (fact("Model", html! { (call.model) " " span.muted { "(" (words::model_source(call.model_source)) ")" } }))
            (fact("Alias", &*call.alias))
            (fact("Purpose", words::purpose(note.purpose)))
            (parts::parameters(&parameters, &call.model))
            (fact("First token after", or_dash(call.ttft_ms)))
            (fact("Duration", or_dash(call.duration_ms)))
            @if let Some(id) = &call.request_id { (fact("Request id", &**id)) }
        }
        @if let Some(note) = parameters.note { p.note { (note) } }
    } }
}

fn response_card(OwnCall { call, .. }: OwnCall<'_>, totals: &Totals) -> Markup {
    let stop = call.finish_reason.as_deref().unwrap_or("-");
    html! { section.card {
        h2 { "Response" @if let Some(source) = &call.usage_source { span.badge.reconstructed { (source) " by Kimi Code" } } }
        dl.facts {
            (fact("Cost, at list prices", html! { strong { (money(totals)) } }))
            (parts::tokens(totals))
            (fact("Stop reason", stop.replace('_', " ")))
        }
    } }
}
