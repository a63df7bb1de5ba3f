//! What the pages of a call and of a captured request share.

use maud::{Markup, html};
use serde_json::{Map, Value};

use super::message::{self, badge, body};
use super::pager::Pager;
use super::{Query, context, estimate_badge, fact, words};
use crate::model::Name;
use crate::report::{Totals, grouped, percent};
use crate::viewer::render;
use crate::viewer::transcript::{Contents, Part, Provenance, Tool};

const MESSAGES_A_PAGE: usize = 40;
/// A response's schema, say, is too long for a line.
const LONGEST_PARAMETER: usize = 200;

/// `billed` is its input in tokens, or 0 if that is not known.
pub fn request(contents: &dyn Contents, billed: u64, query: &Query) -> Markup {
    // The newest messages are the interesting ones.
    let page = query.get("page").unwrap_or(usize::MAX);
    let pager = Pager::new(page, MESSAGES_A_PAGE, contents.message_count());
    let (prompt, tools) = (contents.system_prompt(), contents.tools());
    let messages = contents.messages(pager.range());
    html! {
        @if messages.value.is_some() {
            section.card #contents { h2 { "What fills the context" (estimate_badge()) } (context::shares(contents, billed)) }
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
            h2 { "Messages (" (contents.message_count()) ")" (badge(messages.provenance)) }
            (body(&messages, |messages| html! { (pager.links(query, "messages")) (message::list(messages, pager.range().start)) }))
        }
    }
}

fn definition(tool: &Tool) -> Markup {
    html! { details.message {
        summary { strong { (Name::new(&tool.name)) } }
        (render::markdown(&tool.description))
        (render::json(&tool.parameters))
    } }
}

/// As facts. A captured model is among them only if the page names another.
pub fn parameters(parameters: &Part<Map<String, Value>>, named_model: &str) -> Markup {
    let is_model = |key: &str, value: &Value| match parameters.provenance {
        Provenance::Captured => key == "model" && value == named_model,
        _ => ["model", "modelAlias"].contains(&key),
    };
    let shown = (parameters.value.iter().flatten()).filter(|(key, value)| !is_model(key, value));
    html! { @for (key, value) in shown {
        @let name = words::parameter(key, parameters.provenance);
        @let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        @if text.len() > LONGEST_PARAMETER { (fact(name, render::json(value))) } @else { (fact(name, text)) }
    } }
}

/// As facts.
pub fn tokens(totals: &Totals) -> Markup {
    let tokens = totals.tokens;
    html! {
        (fact("Input with cache", grouped(tokens.total_input())))
        (fact("Uncached input", grouped(tokens.input)))
        (fact("Cache read", format!("{} ({})", grouped(tokens.cache_read), percent(totals.cache_hit_rate()))))
        (fact("Cache write", grouped(tokens.cache_creation)))
        (fact("Output", grouped(tokens.output)))
    }
}
