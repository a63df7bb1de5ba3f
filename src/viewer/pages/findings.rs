//! What a session opens with: its costliest turns and calls, its cache misses, and its failures.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::rows::Rows;
use super::{call_url, estimate_badge, estimated, row_url, weight, words};
use crate::model::Uid;
use crate::report::{Totals, money, percent, ratio};
use crate::viewer::render::{abbreviated, counted};
use crate::viewer::study::{Cause, Miss, Node, NodeKind};

const MOST_LISTED: usize = 5;
const MOST_FAILURES: usize = 200;

fn costliest<'r>(rows: &'r Rows<'_>, is_wanted: impl Fn(&Node<'_>) -> bool) -> Vec<&'r Node<'r>> {
    let paid = rows.tree.rows.iter().filter(|node| node.totals.calls > 0);
    let mut nodes: Vec<_> = paid.filter(|node| is_wanted(node)).collect();
    nodes.sort_by_key(|node| weight(&node.totals));
    nodes.truncate(MOST_LISTED);
    nodes
}

pub fn costliest_turns(rows: &Rows<'_>) -> Markup {
    let whole = rows.study.totals.cost_nanos;
    html! { section.card #costliest-turns {
        h2 { "Costliest turns" }
        table { tbody { @for node in costliest(rows, |node| node.is_turn()) { tr {
            td.name { span.label { (rows.label(node, true)) } }
            td.number.wide.muted { (counted(node.totals.calls, "call")) }
            td.number.wide.muted title="Of the session's cost" { (percent(ratio(node.totals.cost_nanos, whole))) }
            td.cost { (money(&node.totals)) }
        } } } }
    } }
}

pub fn costliest_calls(rows: &Rows<'_>) -> Markup {
    let calls = costliest(rows, |node| matches!(node.kind, NodeKind::Call { .. }));
    html! { section.card #costliest-calls {
        h2 { "Costliest calls" }
        table { tbody { @for node in calls { tr {
            td.name { span.label { (rows.label(node, true)) } }
            td.number { (place(rows, node)) }
            td.number.wide.muted { (abbreviated(node.totals.all_tokens() as f64)) " tokens" }
            td.cost { (money(&node.totals)) }
        } } } }
    } }
}

/// A link to its row.
fn place(rows: &Rows<'_>, node: &Node<'_>) -> Markup {
    html! { a.muted href=(row_url(rows.session, node.id)) {
        @if node.number.is_empty() { "between turns" } @else { "turn " (node.number) }
    } }
}

/// Where the money went by kind of token, and the part of it that a cache could have saved.
pub fn cache(rows: &Rows<'_>) -> Markup {
    let (study, mut costs) = (rows.study, [Totals::default(); 3]);
    for own in study.calls() {
        for (sum, cost) in costs.iter_mut().zip(study.costs().by_kind(own.event)) {
            *sum += cost;
        }
    }
    let tokens = study.totals.tokens;
    let kinds = [
        ("Cache read", tokens.cache_read),
        ("Input not from the cache", tokens.not_from_cache()),
        ("Output", tokens.output),
    ];
    html! { section.card {
        h2 { "Cost by kind of token" }
        table #kinds { tbody { @for ((name, tokens), cost) in kinds.into_iter().zip(costs) { tr {
            td.name { (name) }
            td.number.muted { (abbreviated(tokens as f64)) " tokens" }
            td.number.wide.muted { (percent(ratio(cost.cost_nanos, study.totals.cost_nanos))) }
            td.cost { (money(&cost)) }
        } } } }
        (misses(rows))
    } }
}

struct Misses<'m> {
    extra: Totals,
    tokens: u64,
    costliest: (Uid, &'m Miss),
}

fn misses(rows: &Rows<'_>) -> Markup {
    let mut all: Vec<_> = rows.study.misses.iter().collect();
    all.sort_by_key(|(uid, miss)| (weight(&miss.extra), **uid));
    let (mut by_cause, mut extra) = (BTreeMap::<Cause, Misses<'_>>::new(), Totals::default());
    for (uid, miss) in all {
        let group = by_cause.entry(miss.cause).or_insert(Misses {
            extra: Totals::default(),
            tokens: 0,
            costliest: (*uid, miss),
        });
        group.extra += miss.extra;
        group.tokens = group.tokens.saturating_add(miss.tokens);
        extra += miss.extra;
    }
    let mut groups: Vec<_> = by_cause.into_iter().collect();
    groups.sort_by_key(|(_, group)| weight(&group.extra));
    html! { @if !groups.is_empty() { div #misses {
        h3 { "Cache misses" (estimate_badge()) }
        p.note {
            (counted(extra.calls, "call")) " paid again for input that had just been sent: "
            strong { (estimated(&extra)) } " more than with a hit. Each link opens the costliest."
        }
        table { tbody { @for (cause, group) in groups { tr {
            td.name { a.cause href={ (call_url(rows.session, group.costliest.0)) "#changes" } title=(words::causes(group.costliest.1)) { (words::cause(cause)) } }
            td.number.muted { (counted(group.extra.calls, "call")) }
            td.number.wide.muted { "≈ " (abbreviated(group.tokens as f64)) " tokens" }
            td.cost { (estimated(&group.extra)) }
        } } } }
    } } }
}

/// The latest first.
pub fn failures(rows: &Rows<'_>) -> Markup {
    let all: Vec<_> = rows
        .tree
        .rows
        .iter()
        .rev()
        .filter(|node| node.is_failure())
        .collect();
    let (first, rest) = all.split_at(all.len().min(MOST_LISTED));
    let table = |nodes: &[&Node<'_>]| {
        html! { table { tbody { @for node in nodes { tr {
            td.name {
                span.label { (rows.label(node, true)) }
                @if let NodeKind::Tool { note, .. } = node.kind { @if let Some(error) = &note.error { div.error { (error) } } }
            }
            td.number { (place(rows, node)) }
        } } } } }
    };
    html! { @if !all.is_empty() { section.card #failures {
        h2 { (counted(all.len(), "failure")) }
        (table(first))
        @if !rest.is_empty() { details #earlier-failures {
            summary { "Earlier ones" }
            (table(&rest[..rest.len().min(MOST_FAILURES)]))
            @if rest.len() > MOST_FAILURES { p.note { "The others are in their turns, below." } }
        } }
    } } }
}
