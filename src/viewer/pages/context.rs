//! How a session's context grew, and what filled it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};

use super::rows::{Rows, excerpt};
use super::{Query, call_url, estimate_badge, estimated, tool_url, words};
use crate::model::Name;
use crate::report::{grouped, money, percent, ratio};
use crate::viewer::charts::context::{self, Step};
use crate::viewer::charts::swatch;
use crate::viewer::render::{abbreviated, counted};
use crate::viewer::study::{self, CarriedResult, OwnCall, UnusedServer};
use crate::viewer::transcript::{Contents, Provenance, Purpose, Rewrite};

const MOST_AGENTS: usize = 12;
const MOST_RESULTS: usize = 6;

/// Of one agent, since each has a context of its own.
pub fn chart(rows: &Rows<'_>, query: &Query) -> Markup {
    let mut by_agent = BTreeMap::<(bool, &Name), Vec<OwnCall<'_>>>::new();
    for own in (rows.study.calls()).filter(|own| own.note.purpose == Purpose::Step) {
        let agent = (!own.origin.is_main(), &own.origin.agent);
        by_agent.entry(agent).or_default().push(own);
    }
    let mut agents: Vec<_> = by_agent.into_iter().collect();
    agents.sort_by_key(|((is_subagent, _), calls)| (*is_subagent, Reverse(calls.len())));
    let named = (agents.iter()).find(|((_, agent), _)| query.text("agent") == Some(agent));
    let Some(((_, chosen), calls)) = named.or(agents.first()) else {
        return Markup::default();
    };
    let steps: Vec<_> = calls.iter().map(|own| step(rows, own)).collect();
    html! { figure.card #context {
        figcaption { "Context size by call" }
        p.note.legend {
            span { (swatch("cached")) "Cached" } span { (swatch("uncached")) "Not cached" }
            @if steps.iter().any(|step| step.follows_compaction) { span { (swatch("compaction")) "Compaction" } }
            @if agents.len() > 1 { span.agents { @for ((_, agent), _) in agents.iter().take(MOST_AGENTS) {
                @if agent == chosen { strong { (agent) } }
                @else { a href={ (query.with(&[("agent", agent)])) "#context" } { (agent) } }
            } } }
        }
        (context::bars(&steps))
        @let size = context::steps_a_bar(steps.len());
        @if size > 1 { p.note { "Of each " (size) " calls, the bar shows the one with the most input that was not cached." } }
    } }
}

fn step(rows: &Rows<'_>, own: &OwnCall<'_>) -> Step {
    let mut rewrites = (own.note.previous.iter()).flat_map(|previous| &previous.changes.rewrites);
    Step {
        address: call_url(rows.session, own.note.uid),
        tokens: own.call.tokens,
        cost: money(&rows.study.costs().totals(own.event)),
        follows_compaction: rewrites.any(|rewrite| matches!(rewrite, Rewrite::Compaction { .. })),
    }
}

pub fn contents(rows: &Rows<'_>) -> Markup {
    let Some(largest) = &rows.study.largest_context() else {
        return Markup::default();
    };
    let event = &largest.rebuilt.event;
    let results = study::carried_results(rows.study, MOST_RESULTS);
    let servers = study::unused_servers(rows.study);
    html! { section.card #contents {
        h2 { "What fills the context" (estimate_badge()) }
        p.note { "Tokens are counted as four bytes each. A cost is a share of the input of the calls that were sent the text." }
        div.columns {
            div {
                h3 { "In " a href=(call_url(rows.session, event.uid())) { "the largest request" } }
                (shares(largest.contents(), event.call().map_or(0, |call| call.tokens.total_input())))
            }
            @if !results.is_empty() || !servers.is_empty() { div {
                @if !results.is_empty() { h3 { "Largest tool results" } (largest_results(rows.session, &results)) }
                @if !servers.is_empty() { h3 { "MCP tools that were never called" } (unused_tools(&servers)) }
            } }
        }
    } }
}

/// What one request is made of. `billed` is its input in tokens, or 0 if that is not known.
pub fn shares(request: &dyn Contents, billed: u64) -> Markup {
    let named = |(share, tokens)| (words::share(share), tokens);
    let mut shares: Vec<_> = request.shares().into_iter().map(named).collect();
    shares.sort_by_key(|(_, tokens)| Reverse(*tokens));
    let whole: u64 = shares.iter().map(|(_, tokens)| tokens).sum();
    let is_captured = request.messages(0..0).provenance == Provenance::Captured;
    shares.extend((billed > whole).then(|| ("Not accounted for", billed - whole)));
    html! {
        table.shares { tbody { @for (share, tokens) in shares { tr {
            @let part = percent(ratio(tokens, whole.max(billed)));
            td { (share) }
            td.bar.wide { svg aria-hidden="true" { rect.call width=(part) height="100%" rx="2" {} } }
            td.number { "≈ " (abbreviated(tokens as f64)) }
            td.number.muted { (part) }
        } } } }
        p.note {
            "≈ " (grouped(whole)) " tokens are text in the " @if is_captured { "captured request." } @else { "wire." }
            @if billed > 0 || !is_captured { " The call had " (grouped(billed)) "." }
        }
    }
}

fn largest_results(session: &str, results: &[CarriedResult<'_>]) -> Markup {
    html! { table #results { tbody { @for CarriedResult { tool, tokens, cost } in results { tr {
        td.name { span.label { a href=(tool_url(session, tool.id)) { (tool.name) } (excerpt(tool.asked.as_deref())) } }
        td.number { "≈ " (abbreviated(*tokens as f64)) }
        td.number.wide.muted { "in " (counted(cost.calls, "call")) }
        td.cost { (estimated(cost)) }
    } } } } }
}

fn unused_tools(servers: &[UnusedServer<'_>]) -> Markup {
    html! { table #unused { tbody { @for (at, UnusedServer { name, tools, tokens, cost }) in servers.iter().enumerate() { tr {
        td.name { details id={ "unused-" (at) } {
            summary { (name) span.muted { ", " (counted(tools.len(), "tool")) } }
            @for tool in tools { div.note { (tool) } }
        } }
        td.number { "≈ " (abbreviated(*tokens as f64)) }
        td.number.wide.muted { "in " (counted(cost.calls, "call")) }
        td.cost { (estimated(cost)) }
    } } } } }
}
