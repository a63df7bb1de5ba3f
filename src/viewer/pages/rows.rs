//! A session's rows: their labels, and the waterfall in which they fold.

use std::collections::HashSet;
use std::ops::Range;

use maud::{Markup, html};

use super::pager::Pager;
use super::{Query, call_url, local, row_anchor, row_id, row_url, tool_url, words};
use crate::model::{ApiError, Interval, Millis, Name, SpanId, ToolOutcome, ToolRun};
use crate::report::{grouped, money, percent, ratio};
use crate::viewer::render::{counted, duration};
use crate::viewer::study::{Node, NodeKind, Progress, Study, Tree};
use crate::viewer::transcript::Purpose;

const ROWS_A_PAGE: usize = 1500;
/// A session with no more rows than this begins unfolded.
const MOST_UNFOLDED: usize = 60;
/// A session that was written this recently opens at its end, also between two turns.
const RECENT_MS: u64 = 60 * 60_000;
/// The style sheet indents this far.
const DEEPEST: usize = 6;

pub struct Rows<'p> {
    pub session: &'p Name,
    pub study: &'p Study,
    pub tree: &'p Tree<'p>,
}

/// The rows of one page.
struct Shown {
    range: Range<usize>,
    /// Beside those that are running.
    unfolded: HashSet<SpanId>,
    wanted: Option<SpanId>,
    /// The cost of the costliest turn.
    most_nanos: u64,
}

impl Rows<'_> {
    /// Its own page if it has one, or else its place in the waterfall.
    pub fn address(&self, node: &Node<'_>) -> String {
        match node.kind {
            NodeKind::Call { uid, .. } => call_url(self.session, uid),
            NodeKind::Tool { .. } => tool_url(self.session, node.id),
            _ => row_url(self.session, node.id),
        }
    }

    /// Its kind, name, badges and text. A turn in the waterfall is no link, since a click folds it.
    pub fn label(&self, node: &Node<'_>, links_turn: bool) -> Markup {
        let link = |name: &str| html! { a href=(self.address(node)) { (name) } };
        match &node.kind {
            NodeKind::Turn {
                origin,
                profile,
                prompt,
                progress,
            } => html! {
                @let name = format!("{} {}", if node.parent.is_some() { "Subagent" } else { "Turn" }, node.number);
                strong.turn title=(local(node.span.start)) { @if links_turn { (link(&name)) } @else { (name) } }
                @if !origin.is_main() { span.badge { (origin.agent) @if let Some(profile) = profile { " · " (profile) } } }
                @match progress {
                    Progress::Ended(outcome) => @if **outcome != "completed" { span.badge.bad { (outcome) } },
                    Progress::Running => span.badge.running { "running" },
                    Progress::CutOff => span.badge.bad { "cut off" },
                }
                (excerpt(*prompt))
            },
            NodeKind::Call { uid, call, purpose } => html! {
                span.kind.call { "call" } (link(&call.model))
                @if *purpose != Purpose::Step { span.badge { (words::purpose(*purpose)) } }
                @if call.usage_source.is_some() { span.badge.reconstructed { "estimated tokens" } }
                @if let Some(miss) = self.study.misses.get(uid) { span.badge.miss { "cache miss: " (words::causes(miss)) } }
            },
            NodeKind::Tool { note, progress } => html! {
                span.kind.tool { "tool" } (link(&note.name)) (tool_badges(*progress)) (excerpt(note.asked.as_deref()))
            },
            NodeKind::Failure {
                what,
                error,
                message,
            } => html! {
                span.kind.bad { (what) }
                @if let Some(name) = error.and_then(error_name) { @if links_turn { (link(&name)) } @else { span { (name) } } }
                (excerpt(*message))
            },
        }
    }

    /// The turns and tools that a row is in, the outermost first.
    pub fn ancestry(&self, at: usize) -> Markup {
        let ancestors: Vec<_> = self.tree.ancestors(at).collect();
        html! { @if !ancestors.is_empty() { nav.card #parents aria-label="Parents" {
            @for (depth, node) in ancestors.iter().rev().enumerate() {
                div class={ "label depth-" (DEEPEST.min(depth)) } { (self.label(node, true)) }
            }
        } } }
    }

    pub fn waterfall(&self, query: &Query) -> Markup {
        let rows = &self.tree.rows;
        let wanted = (query.text("row")).and_then(row_id);
        let position = wanted.and_then(|id| self.tree.position(id));
        let page = position
            .map(|at| at / ROWS_A_PAGE + 1)
            .or(query.get("page"));
        let is_recent = Millis::now().since(self.study.last_written) < RECENT_MS;
        let pager = Pager::new(
            page.unwrap_or(if is_recent { usize::MAX } else { 1 }),
            ROWS_A_PAGE,
            rows.len(),
        );
        let around = position.into_iter().flat_map(|at| self.tree.ancestors(at));
        let shown = Shown {
            range: pager.range(),
            unfolded: around.map(|node| node.id).chain(wanted).collect(),
            wanted,
            most_nanos: (rows.iter().map(|row| row.totals.cost_nanos).max()).unwrap_or(0),
        };
        html! { section.card #turns data-page=(pager.page) {
            h2 { "Turns, calls and tools" }
            @if rows.is_empty() { p.note { "Nothing has happened in this session yet." } } @else {
                (pager.links(query, "turns"))
                div.row.head aria-hidden="true" {
                    span {} span.wide { "A turn's cost, and its timeline" }
                    @for name in ["Time", "Tokens", "Cached"] { span.number.wide { (name) } }
                    span.cost { "Cost" }
                }
                div.waterfall { (self.siblings(0..rows.len(), 0, &shown)) }
                (pager.links(query, "turns"))
            }
        } }
    }

    /// A row of an earlier page is shown again if this page has rows that are in it.
    fn siblings(&self, within: Range<usize>, depth: usize, shown: &Shown) -> Markup {
        let rows = &self.tree.rows;
        let all = std::iter::successors(Some(within.start), |at| Some(rows.get(*at)?.end));
        let visible = (all.take_while(|at| *at < within.end.min(shown.range.end)))
            .filter(|at| rows[*at].end > shown.range.start);
        html! { @for at in visible {
            @let node = &rows[at];
            @let is_wanted = shown.wanted == Some(node.id);
            @if node.end == at + 1 {
                div.row.wanted[is_wanted] id=(row_anchor(node.id)) { (self.cells(at, depth, shown)) }
            } @else {
                @let is_open = rows.len() <= MOST_UNFOLDED || node.is_running() || !node.is_turn() || shown.unfolded.contains(&node.id);
                details id=(row_anchor(node.id)) open[is_open] {
                    summary.row.wanted[is_wanted] { (self.cells(at, depth, shown)) }
                    (self.siblings(at + 1..node.end, depth + 1, shown))
                }
            }
        } }
    }

    fn cells(&self, at: usize, depth: usize, shown: &Shown) -> Markup {
        let node = &self.tree.rows[at];
        // With the row itself, as the card of failures counts them.
        let within = &self.tree.rows[at..node.end];
        let failures = within.iter().filter(|row| row.is_failure()).count();
        let totals = Some(&node.totals).filter(|totals| totals.calls > 0);
        html! {
            span class={ "label depth-" (DEEPEST.min(depth)) } {
                (self.label(node, false))
                @if failures > 0 && node.is_turn() { span.badge.bad { (counted(failures, "failure")) } }
            }
            svg.wide aria-hidden="true" {
                // On its own scale, a whole turn's time would always fill the column.
                @if depth > 0 { (bars(node)) } @else if let Some(share) = ratio(node.totals.cost_nanos, shown.most_nanos) {
                    rect.turn width=(percent(Some(share))) height="100%" rx="2" {}
                }
            }
            span.number.wide { (duration(node.span.millis())) }
            span.number.wide { @if let Some(totals) = totals { (grouped(totals.all_tokens())) } }
            span.number.wide { @if let Some(totals) = totals { (percent(totals.cache_hit_rate())) } }
            span.cost { @if let Some(totals) = totals { (money(totals)) } }
        }
    }
}

pub fn excerpt(text: Option<&str>) -> Markup {
    html! { @if let Some(text) = text { span.excerpt title=(text) { (text) } } }
}

pub fn tool_badges(progress: Progress<&ToolRun>) -> Markup {
    html! { @match progress {
        Progress::Running => span.badge.running { "running" },
        Progress::CutOff => span.badge.bad { "no result" },
        Progress::Ended(run) => {
            @if run.outcome != ToolOutcome::Success { span.badge.bad { (words::outcome(run.outcome)) } }
            @if let Some(wait) = run.approval { span.badge { "waited " (duration(wait.millis())) } }
        }
    } }
}

fn error_name(error: &ApiError) -> Option<String> {
    let status = error.status.map(|status| format!("HTTP {status}"));
    let name = error
        .name
        .as_ref()
        .or(error.code.as_ref())
        .or(error.model.as_ref());
    status.or(name.map(Name::to_string))
}

fn bars(node: &Node<'_>) -> Markup {
    let bar = |span: Interval, class: &str| {
        let share = |millis: u64| 100.0 * millis as f64 / node.frame.millis().max(1) as f64;
        let x = share(span.start.since(node.frame.start)).min(99.4);
        let width = share(span.millis()).max(0.6);
        html! { rect class=(class) x=(format!("{x:.1}%")) width=(format!("{width:.1}%")) height="100%" rx="2" {} }
    };
    let class = match node.kind {
        NodeKind::Turn { .. } => "turn",
        NodeKind::Call { .. } => "call",
        _ if node.is_failure() => "failed",
        _ => "tool",
    };
    html! {
        (bar(node.span, class))
        @if let NodeKind::Tool { progress: Progress::Ended(ToolRun { approval: Some(wait), .. }), .. } = node.kind { (bar(*wait, "wait")) }
    }
}
