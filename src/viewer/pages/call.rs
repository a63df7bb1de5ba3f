//! One call: its request, its response, and what changed since the one before.

use maud::{Markup, html};
use serde_json::Value;

use super::message::{self, badge, body};
use super::pager::Pager;
use super::rows::Rows;
use super::{
    Layout, Query, call_url, changes, context, estimate_badge, fact, local, row_url, words,
};
use crate::model::Uid;
use crate::report::{Totals, grouped, money, percent};
use crate::viewer::render::{self, duration};
use crate::viewer::study::{NodeKind, OwnCall};
use crate::viewer::transcript::{Exchange, Session, Tool};

const MESSAGES_A_PAGE: usize = 40;

/// `None` unless the call is counted in this session.
pub fn call(session: &Session<'_>, rows: &Rows<'_>, uid: Uid, query: &Query) -> Option<Markup> {
    let Rows { study, tree, .. } = rows;
    let own = study.calls().find(|own| own.note.uid == uid)?;
    let exchange = &study.exchange(uid)?;
    let at = tree.position(uid.span_id())?;
    let response = exchange.response();
    let content = html! {
        h1 { (own.call.model) }
        p.muted { (local(own.event.time)) " · " (own.origin.agent) " · " code { (uid) } }
        (neighbours(rows, own))
        (rows.ancestry(at))
        div.columns { (request_card(exchange, own)) (response_card(own, &tree.rows[at].totals)) }
        section.card #changes {
            h2 { "What changed since the previous call" }
            @match own.note.previous.as_ref().zip(exchange.previous.as_ref()) {
                Some((previous, before)) => (changes::since(previous, before, exchange, study.misses.get(&uid))),
                None => {
                    @if let Some(miss) = study.misses.get(&uid) { (changes::cache_miss(miss)) }
                    p.note { "This agent has no earlier step, or the wire does not hold this call's request." }
                }
            }
        }
        section.card #reply {
            h2 { "Reply" (badge(response.provenance)) }
            (body(&response, |reply| message::one(reply, None)))
            @for node in &tree.rows {
                @if matches!(node.kind, NodeKind::Tool { note, .. } if note.caller == Some(uid)) { p.label { (rows.label(node, true)) } }
            }
        }
        (request_parts(exchange, query))
    };
    let title = format!("{} call", own.call.model);
    Some(Layout::below(session, uid.span_id(), &title).around(&content))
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

fn request_parts(exchange: &Exchange, query: &Query) -> Markup {
    // The newest messages are the interesting ones.
    let page = query.get("page").unwrap_or(usize::MAX);
    let pager = Pager::new(page, MESSAGES_A_PAGE, exchange.message_count());
    let (prompt, tools) = (exchange.system_prompt(), exchange.tools());
    let messages = exchange.messages(pager.range());
    html! {
        @if messages.value.is_some() {
            section.card #contents { h2 { "What fills the context" (estimate_badge()) } (context::shares(exchange)) }
        }
        details.card #system {
            summary { h2 { "System prompt" (badge(prompt.provenance)) } }
            (body(&prompt, |text| render::markdown(text)))
        }
        details.card #tools {
            summary { h2 { "Tool definitions" @if let Some(tools) = &tools.value { " (" (tools.len()) ")" } (badge(tools.provenance)) } }
            (body(&tools, |tools| html! { @for tool in tools { (definition(tool)) } }))
        }
        section.card #messages {
            h2 { "Messages (" (exchange.message_count()) ")" (badge(messages.provenance)) }
            (body(&messages, |messages| html! { (pager.links(query, "messages")) (message::list(messages, pager.range().start)) }))
        }
    }
}

fn or_dash(millis: Option<u64>) -> String {
    millis.map_or("-".to_owned(), duration)
}

fn request_card(exchange: &Exchange, OwnCall { call, note, .. }: OwnCall<'_>) -> Markup {
    let parameters = exchange.parameters();
    let shown = (parameters.value.iter().flatten()).filter(|(key, _)| !key.starts_with("model"));
    html! { section.card {
        h2 { "Request" (badge(parameters.provenance)) }
        dl.facts {
            (fact("Model", html! { (call.model) " " span.muted { "(" (words::model_source(call.model_source)) ")" } }))
            (fact("Alias", &*call.alias))
            (fact("Purpose", words::purpose(note.purpose)))
            @for (key, value) in shown { (fact(words::parameter(key), value.as_str().map_or_else(|| Value::to_string(value), str::to_owned))) }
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
            (fact("Input with cache", grouped(call.tokens.total_input())))
            (fact("Uncached input", grouped(call.tokens.input)))
            (fact("Cache read", format!("{} ({})", grouped(call.tokens.cache_read), percent(totals.cache_hit_rate()))))
            (fact("Cache write", grouped(call.tokens.cache_creation)))
            (fact("Output", grouped(call.tokens.output)))
            (fact("Stop reason", stop.replace('_', " ")))
        }
    } }
}

fn definition(tool: &Tool) -> Markup {
    html! { details.message {
        summary { strong { (tool.name) } }
        (render::markdown(&tool.description))
        (render::json(&tool.parameters))
    } }
}
