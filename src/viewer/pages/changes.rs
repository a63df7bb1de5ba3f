//! What changed since the agent's previous call, and what that did to the cache.

use maud::{Markup, html};

use super::{estimated, message, words};
use crate::model::{Name, printable};
use crate::report::grouped;
use crate::viewer::render::{self, counted, duration};
use crate::viewer::study::{Cause, Miss, OpenCall};
use crate::viewer::transcript::{CallNote, Comparison, Contents, Difference, Provenance};

const MOST_MESSAGES: usize = 12;

pub fn card(open: &OpenCall<'_>, note: &CallNote, miss: Option<&Miss>) -> Markup {
    let title = "What changed since the previous call";
    let pause_ms = note.previous.as_ref().map_or(0, |it| it.pause_ms);
    let compared = open.compared(|comparison| {
        let mut miss = miss.cloned();
        miss.iter_mut().for_each(|miss| miss.explain(comparison));
        let is_captured = comparison.provenance == Provenance::Captured;
        html! {
            h2 { (title) @if is_captured { (message::badge(comparison.provenance)) } }
            @if let Some(miss) = &miss { (cache_miss(miss)) }
            @if open.captured.is_ok() && !is_captured { p.note { "The previous call has no capture, so this compares what the wire has of both." } }
            (since(comparison, pause_ms))
        }
    });
    html! { section.card #changes { @if let Some(compared) = compared { (compared) } @else {
        h2 { (title) }
        @if let Some(miss) = miss { (cache_miss(miss)) }
        p.note { @match (&open.captured, &note.previous) {
            (Ok(_), None) => "This request goes on from no earlier step.",
            (Ok(_), Some(_)) => "The previous call has no capture to compare this one with.",
            (Err(_), _) => "This agent has no earlier step, or the wire does not hold this call's request.",
        } }
    } } }
}

fn since(comparison: &Comparison<'_>, pause_ms: u64) -> Markup {
    let Comparison {
        changes, messages, ..
    } = comparison;
    html! {
        p {
            "The previous call ended " (duration(pause_ms)) " before this one. "
            @match (comparison.only_appends, comparison.provenance, &comparison.first_difference) {
                (true, Provenance::Captured, _) => "This request only adds to that one.",
                (true, ..) => "As far as the wire shows, this request only adds to that one.",
                (false, Provenance::Captured, None) => strong { "It has another model, protocol or setting, which may have a cache of its own." },
                (false, ..) => strong { "The start of the request changed, so the cache ends at the first difference." },
            }
        }
        @if let Some(difference) = &comparison.first_difference { (first_difference(difference)) }
        (all_but_messages(comparison))
        // A rewrite says in a line what its removed messages would say in pages.
        (changed_messages(comparison.before, &messages.removed, "removed", changes.rewrites.is_empty()))
        (changed_messages(comparison.after, &messages.added, "added", true))
        @if messages.shared > 0 { p.note { "Unchanged at the start: " (counted(messages.shared, "message")) "." } }
    }
}

fn first_difference(difference: &Difference) -> Markup {
    // What breaks a cache is often white space, or a character that does not show.
    let visible = |text: &str| {
        text.escape_debug()
            .to_string()
            .replace("\\\"", "\"")
            .replace("\\'", "'")
    };
    let line = |sign: &str, rest: &Option<String>| {
        html! {
            (sign) (visible(&difference.shared))
            @match rest.as_deref() {
                None => em { "(nothing here)" },
                Some("") => em { "(ends here)" },
                Some(rest) => mark { (visible(rest)) },
            }
        }
    };
    html! { div #difference {
        h3 {
            "First difference: in " (words::section(difference.section)) ", at " code { (String::from_iter(printable(&difference.path))) }
            @if let Some(character) = difference.character { ", character " (grouped(character as u64)) }
        }
        pre.diff { del { (line("- ", &difference.old)) } ins { (line("+ ", &difference.new)) } }
    } }
}

fn cache_miss(miss: &Miss) -> Markup {
    html! { p.callout #miss {
        strong { "Cache miss: " (words::causes(miss)) ". " }
        "About " (grouped(miss.tokens)) " tokens that the previous call had sent were not read from the cache."
        @if !miss.extra.is_all_unpriced() { " That cost " strong { (estimated(&miss.extra)) } " more than a hit." }
        @match miss.cause {
            Cause::Unknown if miss.is_from_captures => " The requests show no reason; the provider may have dropped its cache.",
            Cause::Unknown => " The wire shows no reason; the provider may have dropped its cache.",
            Cause::NoCache => " No call to this model in this session had any cached input.",
            _ => {}
        }
    } }
}

fn all_but_messages(comparison: &Comparison<'_>) -> Markup {
    let changes = &comparison.changes;
    let value = |value: &Option<String>| html! { @if let Some(value) = value { code { (value) } } @else { "not set" } };
    html! {
        ul {
            @for rewrite in &changes.rewrites { li { strong { (words::rewrite(*rewrite)) } } }
            @if let Some((old, new)) = &changes.model { li { "The model went from " code { (old) } " to " code { (new) } "." } }
            @for (name, old, new) in &changes.parameters { li { (words::parameter(&Name::new(name), comparison.provenance)) " went from " (value(old)) " to " (value(new)) "." } }
            @for (name, how) in changes.tools.iter().flatten() { li { "The tool " code { (Name::new(name)) } " was " (how) "." } }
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

fn changed_messages(side: &dyn Contents, places: &[usize], how: &str, is_open: bool) -> Markup {
    html! { @if !places.is_empty() { details class=(how) open[is_open] {
        summary { h3 { (counted(places.len(), "message")) " " (how) } }
        @for at in places.iter().take(MOST_MESSAGES) {
            (message::list(&side.messages(*at..at + 1).value.unwrap_or_default(), *at))
        }
        @if places.len() > MOST_MESSAGES { p.note { "And " (places.len() - MOST_MESSAGES) " more." } }
    } } }
}
