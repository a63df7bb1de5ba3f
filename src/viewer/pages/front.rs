//! Tokens and cost by day and model, and the sessions.

use std::collections::BTreeMap;

use jiff::civil::Date;
use maud::{Markup, html};

use super::filter::Filter;
use super::sessions::{self, SessionRow};
use super::{Layout, Query, stats, warnings, weight};
use crate::ingest::Health;
use crate::model::{self, Name};
use crate::report::{Totals, grouped, money};
use crate::viewer::charts::days::{self, Daily, Measure};
use crate::viewer::charts::swatch;
use crate::viewer::overview::Overview;
use crate::viewer::render::abbreviated;

const COST: Measure = Measure {
    value: |totals| model::dollars(totals.cost_nanos),
    short: dollars,
    exact: money,
    needs_footnote: |totals| totals.stand_in_calls + totals.unpriced_calls > 0,
};
const TOKENS: Measure = Measure {
    value: |totals| totals.all_tokens() as f64,
    short: abbreviated,
    exact: |totals| grouped(totals.all_tokens()),
    needs_footnote: |_| false,
};

#[derive(Default)]
struct Usage<'o> {
    daily: Daily<'o>,
    by_model: BTreeMap<&'o Name, Totals>,
    sessions: Vec<SessionRow<'o>>,
}

impl<'o> Usage<'o> {
    fn of(overview: &'o Overview, filter: &Filter<'_>) -> Self {
        let mut usage = Self::default();
        for session in overview.sessions().filter(|session| filter.lists(session)) {
            let mut totals = Totals::default();
            for (day, model, used) in filter.usage(session) {
                *usage
                    .daily
                    .entry(*day)
                    .or_default()
                    .entry(model)
                    .or_default() += *used;
                *usage.by_model.entry(model).or_default() += *used;
                totals += *used;
            }
            usage.sessions.push(SessionRow { session, totals });
        }
        usage
    }
}

pub fn front(overview: &Overview, health: &Health, query: &Query) -> Markup {
    let filter = Filter::of(query);
    let usage = Usage::of(overview, &filter);
    let content = html! {
        h1 { "Kimi Code on this machine" }
        (warnings(health))
        @if overview.sessions().next().is_none() {
            p.card { "No calls yet. They show here once Kimi Code has made some; " code { "--home" } " names another home." }
        } @else {
            (filter.form(overview))
            (stats(&days::total(&usage.by_model)))
            @if !usage.daily.is_empty() { (by_day_and_model(&usage, query)) }
            (sessions::table(usage.sessions, overview, query))
        }
    };
    Layout::titled("Sessions").around(&content)
}

fn by_day_and_model(usage: &Usage<'_>, query: &Query) -> Markup {
    let mut ranked: Vec<_> = usage.by_model.iter().collect();
    ranked.sort_by_key(|(_, totals)| weight(totals));
    let models: Vec<_> = ranked.iter().map(|(model, _)| **model).collect();
    let only = |day: Date| query.with(&[("from", &day), ("to", &day)]);
    html! {
        div.columns {
            @for (name, measure) in [("Cost by day", &COST), ("Tokens by day", &TOKENS)] {
                figure.card {
                    figcaption { (name) }
                    (days::bars(&usage.daily, &models, measure, only))
                    @if usage.by_model.values().any(measure.needs_footnote) {
                        p.note { "* Includes a stand-in's price, or leaves out unpriced calls. The table says which." }
                    }
                }
            }
        }
        section.card {
            table #models {
                (usage_head("Model"))
                tbody { @for (rank, (model, totals)) in ranked.iter().enumerate() { tr {
                    td.name { (swatch(&days::colour(rank))) a href=(query.with(&[("model", model)])) { (model) } }
                    (usage_cells(totals))
                } } }
            }
            details #days {
                summary { "Each day's numbers" }
                table {
                    (usage_head("Day"))
                    tbody { @for (day, models) in usage.daily.iter().rev() {
                        tr.total { td.name { a href=(only(*day)) { (day) } } (usage_cells(&days::total(models))) }
                        @for (model, totals) in models { tr.muted { td.name.part { (model) } (usage_cells(totals)) } }
                    } }
                }
            }
        }
    }
}

fn usage_head(key: &str) -> Markup {
    html! { thead { tr {
        th { (key) }
        th.number { "Calls" }
        @for name in ["Uncached input", "Output", "Cache read", "Cache write"] { th.number.wide { (name) } }
        th.number { "Cost" }
    } } }
}

fn usage_cells(totals: &Totals) -> Markup {
    let tokens = totals.tokens;
    html! {
        td.number { (grouped(totals.calls)) }
        @for count in [tokens.input, tokens.output, tokens.cache_read, tokens.cache_creation] { td.number.wide { (grouped(count)) } }
        td.cost { (money(totals)) }
    }
}

/// With about three digits.
fn dollars(amount: f64) -> String {
    match amount {
        0.0 => "$0".to_owned(),
        ..0.01 => format!("${amount:.4}"),
        ..10.0 => format!("${amount:.2}"),
        _ => format!("${}", abbreviated(amount)),
    }
}
