//! Messages, and the label that says how far a part can be trusted.

use maud::{Markup, html};

use super::words;
use crate::model::Name;
use crate::viewer::render;
use crate::viewer::transcript::{Block, Message, Part, Provenance};

pub fn badge(provenance: Provenance) -> Markup {
    let word: &str = provenance.into();
    html! { span class={ "badge " (word) } { (word) } }
}

/// The part's note, then its value if it has one.
pub fn body<T>(part: &Part<T>, show: impl FnOnce(&T) -> Markup) -> Markup {
    html! {
        @if let Some(note) = part.note { p.note { (note) } }
        @if let Some(value) = &part.value { (show(value)) }
    }
}

/// `first` is the index of the first of them in its request.
pub fn list(messages: &[Message], first: usize) -> Markup {
    html! { @for (at, message) in messages.iter().enumerate() { (one(message, Some(first + at + 1))) } }
}

pub fn one(message: &Message, number: Option<usize>) -> Markup {
    let role = ["user", "assistant", "tool"]
        .into_iter()
        .find(|role| *role == message.role)
        .unwrap_or("other");
    let is_reminder = message.is_reminder();
    html! { details class={ "message " (role) } open[!is_reminder] {
        summary {
            strong { (Name::new(&message.role)) }
            @if let Some(origin) = message.origin.as_ref().filter(|origin| **origin != message.role) {
                span.badge { @if role == "tool" { (Name::new(origin)) } @else { (words::origin(&Name::new(origin))) } }
            }
            @if let Some(asked) = &message.answers { " " code.answers { (asked) } }
            @if let Some(id) = &message.tool_call_id { " " code.muted { (Name::new(id)) } }
            @if !matches!(message.provenance, Provenance::Recorded | Provenance::Captured) { (badge(message.provenance)) }
            @if let Some(number) = number { span.index { "#" (number) } }
        }
        (blocks(message))
    } }
}

pub fn blocks(message: &Message) -> Markup {
    html! { @for it in &message.content { (block(it, message.role == "assistant")) } }
}

fn block(block: &Block, is_markdown: bool) -> Markup {
    match block {
        Block::Text { text } if is_markdown => render::markdown(text),
        Block::Text { text } => render::plain(text),
        Block::Thinking { text } => {
            html! { details.thinking open { summary { "Thinking" } (render::plain(text)) } }
        }
        Block::ToolCall {
            id,
            name,
            arguments,
            arguments_error,
        } => html! { div.tool-call {
            span.kind.tool { "tool" } " " strong { (Name::new(name)) } " " code.muted { (Name::new(id)) }
            @match arguments_error {
                Some(error) => { span.badge.bad { "unreadable arguments" } (render::plain(error)) }
                None => (render::arguments(arguments)),
            }
        } },
        Block::Media { kind, reference } => {
            html! { p.note { (Name::new(kind)) ", not loaded: " code { (reference) } } }
        }
        Block::Decoration { text } => {
            html! { pre.muted title="Not in the wire: Kimi Code adds this when sending" { (text) } }
        }
        Block::Other { value } => render::json(value),
        Block::Missing { reason } => html! { p.note { (reason) } },
    }
}
