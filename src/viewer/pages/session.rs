//! A session's waterfall.

use maud::{Markup, html};

use super::{Options, Pager, call_url, layout, local, stats};
use crate::kimi::wire::Depth;
use crate::model::{Interval, ToolOutcome};
use crate::report::{Totals, grouped, money, percent, ratio};
use crate::viewer::render::duration;
use crate::viewer::timeline::{NodeKind, Row, Timeline};
use crate::viewer::transcript::Session;

const ROWS_A_PAGE: usize = 300;
/// The style sheet indents this far.
const DEEPEST: usize = 6;

pub fn session(session: &Session<'_>, options: &Options) -> Markup {
    let (mut timeline, mut totals) = (Timeline::default(), Totals::default());
    session.events(Depth::Events, |origin, event| {
        let cost = session.prices.cost(event);
        timeline.add(origin, event, cost);
        if event.call().is_some() {
            totals.add(event, cost);
        }
    });
    let rows = timeline.rows();
    let pager = Pager::new(options.page.unwrap_or(1), ROWS_A_PAGE, rows.len());
    let title = session.title().unwrap_or(session.id.to_string());
    let content = html! {
        h1 { (title) }
        p.muted { code { (session.id) } }
        (stats(&totals))
        section.card {
            h2 { "Turns, calls and tools" }
            p.note { "Each turn has its own scale. What a fork inherited is listed under its source." }
            table.waterfall {
                thead { tr {
                    th { "Span" } th { "Timeline" }
                    @for name in ["Time", "Input", "Cached", "Output", "Cost"] { th.number { (name) } }
                } }
                tbody { @for row in &rows[pager.range()] { (waterfall_row(&session.id, row)) } }
            }
            (pager.links(""))
        }
    };
    layout(&title, &[html! { span { (title) } }], &content)
}

fn waterfall_row(session: &str, Row { node, depth, frame }: &Row<'_>) -> Markup {
    let bar = |span: Interval, class: &str| {
        let share = |millis: u64| 100.0 * millis as f64 / frame.millis().max(1) as f64;
        let (x, width) = (
            share(span.start.since(frame.start)).min(99.6),
            share(span.millis()).max(0.4),
        );
        html! { rect class=(class) x=(format!("{x:.2}%")) width=(format!("{width:.2}%")) height="100%" rx="2" {} }
    };
    let (label, bars) = match &node.kind {
        NodeKind::Turn { agent, outcome } => {
            let outcome = outcome.as_deref().unwrap_or("unfinished");
            let label = html! {
                span.kind.turn { "turn" } strong { (agent) } " "
                span.muted { @if *depth == 0 { (local(node.span.start)) } @else { (node.name) } }
                @if outcome != "completed" { span.badge.bad { (outcome) } }
            };
            (label, bar(node.span, "turn"))
        }
        NodeKind::Call { uid, scope, .. } => {
            let label = html! {
                span.kind.call { "call" } a href=(call_url(session, *uid)) { (node.name) }
                @if *scope != "turn" { span.badge { (scope) } }
            };
            (label, bar(node.span, "call"))
        }
        NodeKind::Tool { outcome, approval } => {
            let failed = *outcome != ToolOutcome::Success;
            let label = html! {
                span.kind.tool { "tool" } (node.name)
                @if failed { span.badge.bad { (<&str>::from(outcome)) } }
                @if let Some(wait) = approval { span.badge { "waited " (duration(wait.millis())) } }
            };
            (
                label,
                html! { (bar(node.span, if failed { "failed" } else { "tool" })) @if let Some(wait) = approval { (bar(*wait, "wait")) } },
            )
        }
    };
    html! { tr.root[*depth == 0] {
        td class={ "depth-" (DEEPEST.min(*depth)) } { (label) }
        td { svg aria-hidden="true" { (bars) } }
        td.number { (duration(node.span.millis())) }
        @if let NodeKind::Call { input, cached, output, cost_nanos, .. } = node.kind {
            @let cost = Totals { calls: 1, cost_nanos: cost_nanos.unwrap_or(0), unpriced_calls: cost_nanos.is_none().into(), ..Totals::default() };
            @for cell in [grouped(input), percent(ratio(cached, input)), grouped(output), money(&cost)] { td.number { (cell) } }
        } @else { td colspan="4" {} }
    } }
}
