//! A session: where its money went and why, and then all that happened in it.

use maud::{Markup, html};

use super::rows::Rows;
use super::{Layout, Query, attempts, context, findings, local, session_url, stats, warnings};
use crate::model::{Millis, Name};
use crate::viewer::render::duration;
use crate::viewer::study::{Node, Tree};
use crate::viewer::transcript::Session;

/// After this long without a word, a turn may as well have been killed.
const QUIET_MS: u64 = 2 * 60_000;

pub fn session(session: &Session<'_>, rows: &Rows<'_>, query: &Query) -> Markup {
    let Rows { study, tree, .. } = rows;
    let (title, is_running) = (session.title(), tree.rows.iter().any(Node::is_running));
    let silence = Millis::now().since(study.last_written);
    let content = html! {
        h1 { (title) @if is_running { span.badge.running { "running" } } }
        (about(session, tree))
        @if is_running && silence > QUIET_MS {
            p.note { "Nothing has been written for " (duration(silence)) ". Kimi Code is waiting, or was stopped and left no sign of it." }
        }
        (warnings(&study.health))
        (stats(&study.totals))
        @if study.totals.calls > 0 {
            (context::chart(rows, query))
            div.columns { (findings::costliest_turns(rows)) (findings::costliest_calls(rows)) }
        }
        div.columns { @if study.totals.calls > 0 { (findings::cache(rows)) } (findings::failures(rows)) }
        (attempts::of_session(rows))
        (context::contents(rows))
        (rows.waterfall(query))
    };
    let layout = Layout {
        title: &title,
        trail: html! { span.separator { "/" } span { (title) } },
        live: Some((session, is_running)),
    };
    layout.around(&content)
}

fn about(session: &Session<'_>, tree: &Tree<'_>) -> Markup {
    let project = (session.own_jobs().next()).and_then(|job| job.origin.project.as_ref());
    let link = |id: &Name| Some(html! { a href=(session_url(id)) { (session.title_of(id)?) } });
    let forks = session.forks();
    html! {
        p.muted {
            @if let Some(project) = project { (project.name) " · " }
            @if let Some(first) = tree.rows.first() { (local(first.span.start)) " · " }
            code { (session.id) } " · " a href="#turns" accesskey="t" { "All turns" }
        }
        @if let Some(source) = session.forked_from() { p.note #source {
            @match link(source) {
                Some(link) => { "Fork of " (link) ". What it inherited is counted there." }
                None => { "Fork of " code { (source) } ", which is not here. What it inherited is counted in the oldest session that has a copy." }
            }
        } }
        @for fork in forks.iter().filter_map(link) { p.note { "Forked as " (fork) "." } }
    }
}
