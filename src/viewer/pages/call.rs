//! One call: its request, its response, and what changed since the one before.

use std::ops::Range;

use maud::{Markup, Render, html};
use serde_json::Value;

use super::message::{self, badge, body};
use super::{Options, Pager, call_url, layout, local, session_url};
use crate::model::Call;
use crate::report::{Totals, grouped, money, percent};
use crate::viewer::render::{self, duration};
use crate::viewer::transcript::{Changes, DiffLine, Exchange, Session, Tool};

const MESSAGES_A_PAGE: usize = 40;
const MOST_IN_DIFF: usize = 12;

pub fn call(session: &Session<'_>, exchange: &Exchange, options: &Options) -> Markup {
    let (event, origin) = (&exchange.event, &exchange.origin);
    let Some(call) = event.call() else {
        return super::not_found("That is not a call.");
    };
    // The newest messages are the interesting ones.
    let pager = Pager::new(
        options.page.unwrap_or(usize::MAX),
        MESSAGES_A_PAGE,
        exchange.message_count(),
    );
    let (prompt, tools, response) = (
        exchange.system_prompt(),
        exchange.tools(),
        exchange.response(),
    );
    let messages = exchange.messages(pager.range());
    let content = html! {
        h1 { (call.model) }
        p.muted { (local(event.time)) " · " (origin.agent) " · " code { (event.uid()) } }
        nav.jump aria-label="Sections" {
            a href="#changes" { "Changes" } a href="#reply" { "Reply" } a href="#system" { "System prompt" }
            a href="#tools" { "Tools" } a href="#messages" { "Messages" }
        }
        div.columns { (request_card(exchange, call)) (response_card(exchange, call)) }
        section.card #changes { h2 { "What changed since the previous call" } (changes(exchange)) }
        section.card #reply { h2 { "Reply" (badge(response.provenance)) } (body(&response, |reply| message::one(reply, None))) }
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
            (body(&messages, |messages| html! { (pager.links("#messages")) (message::list(messages, pager.range().start)) }))
        }
    };
    let title = session.title().unwrap_or(session.id.to_string());
    let trail = [
        html! { a href=(session_url(&session.id)) accesskey="s" { (title) } },
        html! { span { "call" } },
    ];
    layout(&format!("{} call", call.model), &trail, &content)
}

fn fact(name: &str, value: impl Render) -> Markup {
    html! { dt { (name) } dd { (value) } }
}

fn or_dash(millis: Option<u64>) -> String {
    millis.map_or("-".to_owned(), duration)
}

fn request_card(exchange: &Exchange, call: &Call) -> Markup {
    let parameters = exchange.parameters();
    let shown = parameters
        .value
        .iter()
        .flatten()
        .filter(|(key, _)| !key.starts_with("model"));
    html! { section.card {
        h2 { "Request" (badge(parameters.provenance)) }
        dl.facts {
            (fact("Model", html! { (call.model) " " span.muted { "(source: " (<&str>::from(call.model_source)) ")" } }))
            (fact("Alias", &*call.alias))
            (fact("Scope", &*call.scope))
            @for (key, value) in shown { (fact(key, value.as_str().map_or_else(|| Value::to_string(value), str::to_owned))) }
            (fact("First token after", or_dash(call.ttft_ms)))
            @if let Some(id) = &call.request_id { (fact("Request id", &**id)) }
        }
        @if let Some(note) = parameters.note { p.note { (note) } }
    } }
}

fn response_card(exchange: &Exchange, call: &Call) -> Markup {
    let mut totals = Totals::default();
    totals.add(&exchange.event, exchange.cost);
    html! { section.card {
        h2 { "Response" @if let Some(source) = &call.usage_source { span.badge.reconstructed { (source) " by Kimi Code" } } }
        dl.facts {
            (fact("Stop reason", call.finish_reason.as_deref().unwrap_or("-")))
            (fact("Input tokens", grouped(call.tokens.input)))
            (fact("Cache read", format!("{} ({})", grouped(call.tokens.cache_read), percent(totals.cache_hit_rate()))))
            (fact("Cache write", grouped(call.tokens.cache_creation)))
            (fact("Output tokens", grouped(call.tokens.output)))
            (fact("Cost, at list prices", money(&totals)))
            (fact("Duration", or_dash(call.duration_ms)))
        }
    } }
}

fn changes(exchange: &Exchange) -> Markup {
    let Some(previous) = &exchange.previous else {
        return html! { p.note { "This agent has no earlier step to compare with, or this call is not a step." } };
    };
    let changes = Changes::between(previous, exchange);
    let gap = duration(exchange.event.time.since(previous.event.time));
    html! {
        p {
            a href={ (call_url(&exchange.origin.session, previous.event.uid())) "#changes" } accesskey="p" { "The previous call" }
            " was " (gap) " earlier. "
            @if changes.only_appends() { "As far as the wire shows, this request only adds to that one." }
            @else { strong { "The start of the request changed, so the cache ends at the first difference." } }
        }
        @for (name, old, new) in &changes.parameters { p { "The " (name) " went from " code { (old) } " to " code { (new) } "." } }
        @for (name, how) in &changes.tools { p { "The tool " code { (name) } " was " (how) "." } }
        @if !changes.system_prompt.is_empty() {
            h3 { "System prompt" }
            pre.diff { @for line in &changes.system_prompt { @match line {
                DiffLine::Removed(text) => del { "- " (text) },
                DiffLine::Added(text) => ins { "+ " (text) },
            } } }
        }
        (changed_messages(previous, changes.removed, "removed"))
        (changed_messages(exchange, changes.added, "added"))
    }
}

fn changed_messages(side: &Exchange, range: Range<usize>, how: &str) -> Markup {
    let shown = side
        .messages(range.start..range.end.min(range.start + MOST_IN_DIFF))
        .value
        .unwrap_or_default();
    html! { @if !range.is_empty() { div class=(how) {
        h3 { (range.len()) @if range.len() == 1 { " message " } @else { " messages " } (how) ", after " (range.start) " unchanged" }
        (message::list(&shown, range.start))
        @if range.len() > shown.len() { p.note { "And " (range.len() - shown.len()) " more." } }
    } } }
}

fn definition(tool: &Tool) -> Markup {
    html! { details.message {
        summary { strong { (tool.name) } }
        (render::markdown(&tool.description))
        (render::json(&tool.parameters))
    } }
}
