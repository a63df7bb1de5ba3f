//! What changed since the agent's previous call, and what that did to the cache.

use maud::{Markup, html};

use super::{estimated, message, words};
use crate::report::grouped;
use crate::viewer::render::{self, counted, duration};
use crate::viewer::study::{Cause, Miss};
use crate::viewer::transcript::{Changes, Exchange, MessageChanges, PreviousStep};

const MOST_MESSAGES: usize = 12;

pub fn since(
    previous: &PreviousStep,
    before: &Exchange,
    exchange: &Exchange,
    miss: Option<&Miss>,
) -> Markup {
    let (changes, messages) = (&previous.changes, MessageChanges::between(before, exchange));
    let has_same_start = messages.only_appends && changes.keeps_the_start();
    html! {
        @if let Some(miss) = miss { (cache_miss(miss)) }
        p {
            "The previous call ended " (duration(previous.pause_ms)) " before this one. "
            @if has_same_start { "As far as the wire shows, this request only adds to that one." }
            @else { strong { "The start of the request changed, so the cache ends at the first difference." } }
        }
        (all_but_messages(changes))
        // A rewrite says in a line what its removed messages would say in pages.
        (changed_messages(before, &messages.removed, "removed", changes.rewrites.is_empty()))
        (changed_messages(exchange, &messages.added, "added", true))
        @if messages.shared > 0 { p.note { "Unchanged at the start: " (counted(messages.shared, "message")) "." } }
    }
}

pub fn cache_miss(miss: &Miss) -> Markup {
    html! { p.callout #miss {
        strong { "Cache miss: " (words::causes(miss)) ". " }
        "About " (grouped(miss.tokens)) " tokens that the previous call had sent were not read from the cache."
        @if !miss.extra.is_all_unpriced() { " That cost " strong { (estimated(&miss.extra)) } " more than a hit." }
        @match miss.cause {
            Cause::Unknown => " The wire shows no reason; the provider may have dropped its cache.",
            Cause::NoCache => " No call to this model in this session had any cached input.",
            _ => {}
        }
    } }
}

fn all_but_messages(changes: &Changes) -> Markup {
    let value = |value: &Option<String>| html! { @if let Some(value) = value { code { (value) } } @else { "not set" } };
    html! {
        ul {
            @for rewrite in &changes.rewrites { li { strong { (words::rewrite(*rewrite)) } } }
            @if let Some((old, new)) = &changes.model { li { "The model went from " code { (old) } " to " code { (new) } "." } }
            @for (name, old, new) in &changes.parameters { li { (words::parameter(name)) " went from " (value(old)) " to " (value(new)) "." } }
            @for (name, how) in changes.tools.iter().flatten() { li { "The tool " code { (name) } " was " (how) "." } }
            @if changes.system_prompt_differs_unseen { li { "The system prompt changed, in text that the wire does not hold." } }
            @for (part, unknown) in [("Tools", changes.tools.as_ref().err()), ("System prompt", changes.system_prompt.as_ref().err())] {
                @if let Some(unknown) = unknown { li.muted { (part) ": " (words::unknown(*unknown)) "." } }
            }
        }
        @if let Some(lines) = changes.system_prompt.as_ref().ok().filter(|lines| !lines.is_empty()) {
            h3 { "System prompt" }
            (render::diff(lines))
        }
    }
}

fn changed_messages(side: &Exchange, places: &[usize], how: &str, is_open: bool) -> Markup {
    html! { @if !places.is_empty() { details class=(how) open[is_open] {
        summary { h3 { (counted(places.len(), "message")) " " (how) } }
        @for at in places.iter().take(MOST_MESSAGES) {
            (message::list(&side.messages(*at..at + 1).value.unwrap_or_default(), *at))
        }
        @if places.len() > MOST_MESSAGES { p.note { "And " (places.len() - MOST_MESSAGES) " more." } }
    } } }
}
