//! The front page's list of sessions.

use std::cmp::Ordering;

use maud::{Markup, html};
use strum::{EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use super::pager::Pager;
use super::{Query, local, session_url};
use crate::report::{Totals, grouped, money, percent};
use crate::viewer::overview::{Overview, SessionSummary};
use crate::viewer::render::counted;

const SESSIONS_A_PAGE: usize = 50;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumIter, EnumString, IntoStaticStr)]
#[strum(ascii_case_insensitive)]
enum Column {
    Project,
    #[default]
    Latest,
    Calls,
    Tokens,
    Cache,
    Cost,
}

pub struct SessionRow<'o> {
    pub session: &'o SessionSummary,
    /// Of the calls that the filters leave.
    pub totals: Totals,
}

impl Column {
    fn order(self, a: &SessionRow<'_>, b: &SessionRow<'_>) -> Ordering {
        let hit_rate = |row: &SessionRow<'_>| row.totals.cache_hit_rate().unwrap_or(0.0);
        let newest = || (b.session.latest, &b.session.id).cmp(&(a.session.latest, &a.session.id));
        let order = match self {
            Self::Project => a.session.project.cmp(&b.session.project),
            Self::Latest => Ordering::Equal,
            Self::Calls => b.totals.calls.cmp(&a.totals.calls),
            Self::Tokens => b.totals.all_tokens().cmp(&a.totals.all_tokens()),
            Self::Cache => hit_rate(b).total_cmp(&hit_rate(a)),
            Self::Cost => b.totals.cost_nanos.cmp(&a.totals.cost_nanos),
        };
        order.then_with(newest)
    }
}

pub fn table(mut rows: Vec<SessionRow<'_>>, overview: &Overview, query: &Query) -> Markup {
    let sort: Column = query.get("sort").unwrap_or_default();
    let is_reversed = query.get("reverse").unwrap_or(false);
    rows.sort_by(|a, b| sort.order(a, b));
    if is_reversed {
        rows.reverse();
    }
    let pager = Pager::new(query.get("page").unwrap_or(1), SESSIONS_A_PAGE, rows.len());
    let descends = is_reversed == (sort == Column::Project);
    let direction = if descends { "descending" } else { "ascending" };
    let heading = |column: Column| {
        let (name, is_sorted) = (<&str>::from(column), column == sort);
        let address = query.with(&[
            ("sort", &name.to_lowercase()),
            ("reverse", &(is_sorted && !is_reversed)),
        ]);
        html! {
            th.number[column != Column::Project].wide[column != Column::Cost] aria-sort=[is_sorted.then_some(direction)] {
                a href={ (address) "#sessions" } { (name) }
            }
        }
    };
    html! { section.card #sessions {
        h2 { (counted(rows.len(), "session")) }
        @if rows.is_empty() { p.note { "None matches these filters." } } @else {
            table {
                thead { tr { th { "Title" } @for column in Column::iter() { (heading(column)) } } }
                tbody { @for it in &rows[pager.range()] { (row(it, overview)) } }
            }
            (pager.links(query, "sessions"))
        }
    } }
}

fn row(SessionRow { session, totals }: &SessionRow<'_>, overview: &Overview) -> Markup {
    html! { tr {
        td.name {
            a href=(session_url(&session.id)) { (session.title) }
            @if session.errors > 0 { span.badge.bad { (counted(session.errors, "failed request")) } }
            @if let Some(id) = &session.forked_from { div.note {
                @match overview.sessions().find(|source| source.id == *id) {
                    Some(source) => { "Fork of " a href=(session_url(id)) { (source.title) } }
                    None => "Fork of a session that is not here",
                }
            } }
            div.note.narrow { (session.project) " · " (local(session.latest)) }
        }
        td.wide { (session.project) }
        td.number.wide { (local(session.latest)) }
        td.number.wide { (grouped(totals.calls)) }
        td.number.wide { (grouped(totals.all_tokens())) }
        td.number.wide { (percent(totals.cache_hit_rate())) }
        td.cost { (money(totals)) }
    } }
}
