//! Tokens and cost by day and model, and the sessions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use jiff::tz::TimeZone;
use maud::{Markup, html};
use serde::Deserialize;
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::{Options, Pager, layout, local, session_url, stats};
use crate::ingest::{Reading, Survey};
use crate::kimi::wire::Depth;
use crate::model::{self, Millis, Name};
use crate::report::{Totals, grouped, money, percent};
use crate::viewer::chart::{self, Daily};
use crate::viewer::transcript;

const SESSIONS_A_PAGE: usize = 50;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, EnumIter, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
pub enum Column {
    Project,
    #[default]
    Latest,
    Calls,
    Tokens,
    Cache,
    Cost,
}

#[derive(Default)]
struct SessionRow {
    project: Name,
    latest: Millis,
    totals: Totals,
}

pub fn front(reading: &Reading, options: &Options) -> Markup {
    let (survey, zone) = (Survey::plan(reading, Millis::EPOCH), TimeZone::system());
    let jobs = survey.plan.jobs.iter();
    let dirs = jobs
        .map(|job| {
            (
                job.origin.session.clone(),
                job.path.session_dir().to_owned(),
            )
        })
        .collect();
    let (mut daily, mut by_model, mut totals) = (
        Daily::new(),
        BTreeMap::<Name, Totals>::new(),
        Totals::default(),
    );
    let mut sessions = BTreeMap::<Name, SessionRow>::new();
    let health = survey.run(Depth::Calls, |origin, event| {
        let Some(call) = event.call() else { return };
        let session = sessions.entry(origin.session.clone()).or_default();
        session.latest = session.latest.max(event.time);
        session.project = origin
            .project
            .as_ref()
            .map(|project| project.name.clone())
            .unwrap_or_default();
        let day = daily
            .entry(event.time.local(&zone).date())
            .or_default()
            .entry(call.model.clone())
            .or_default();
        let cost = reading.prices.cost(event);
        for sum in [
            day,
            by_model.entry(call.model.clone()).or_default(),
            &mut session.totals,
            &mut totals,
        ] {
            sum.add(event, cost);
        }
    });
    let mut ranked: Vec<_> = by_model.iter().collect();
    ranked.sort_by_key(|(_, totals)| Reverse(totals.all_tokens()));
    let models: Vec<_> = ranked.iter().map(|(model, _)| *model).collect();
    let content = html! {
        h1 { "Kimi Code on this machine" }
        @for warning in health.warnings() { p.warning { (warning) } }
        (stats(&totals))
        @if sessions.is_empty() {
            p.card { "No calls yet. They show here once Kimi Code has made some; " code { "--home" } " names another home." }
        } @else {
            div.columns {
                figure.card { figcaption { "Tokens by day" } (chart::bars(&daily, &models, |sum| sum.all_tokens() as f64, abbreviated)) }
                figure.card { figcaption { "Cost by day" } (chart::bars(&daily, &models, |sum| model::dollars(sum.cost_nanos), dollars)) }
            }
            section.card {
                (usage_table(&["Model"], ranked.iter().enumerate().map(|(rank, (model, sum))| (html! { td { (chart::swatch(rank)) (model) } }, *sum))))
                details {
                    summary { "Each day's numbers" }
                    (usage_table(&["Day", "Model"], daily.iter().rev().flat_map(|(day, models)| {
                        models.iter().map(move |(model, sum)| (html! { td { (day) } td { (model) } }, sum))
                    })))
                }
            }
            (session_table(&dirs, sessions.into_iter().collect(), options))
        }
    };
    layout("Sessions", &[], &content)
}

fn usage_table<'a>(keys: &[&str], rows: impl Iterator<Item = (Markup, &'a Totals)>) -> Markup {
    html! { table {
        thead { tr {
            @for key in keys { th { (key) } }
            @for name in ["Calls", "Input", "Output", "Cache read", "Cache write", "Cost"] { th.number { (name) } }
        } }
        tbody { @for (key, sum) in rows { tr {
            (key)
            @for count in [sum.calls, sum.tokens.input, sum.tokens.output, sum.tokens.cache_read, sum.tokens.cache_creation] {
                td.number { (grouped(count)) }
            }
            td.number { (money(sum)) }
        } } }
    } }
}

fn session_table(
    dirs: &HashMap<Name, PathBuf>,
    mut sessions: Vec<(Name, SessionRow)>,
    options: &Options,
) -> Markup {
    sessions.sort_by(|(_, a), (_, b)| match options.sort {
        Column::Project => a.project.cmp(&b.project),
        Column::Latest => b.latest.cmp(&a.latest),
        Column::Calls => b.totals.calls.cmp(&a.totals.calls),
        Column::Tokens => b.totals.all_tokens().cmp(&a.totals.all_tokens()),
        Column::Cache => b
            .totals
            .cache_hit_rate()
            .unwrap_or(0.0)
            .total_cmp(&a.totals.cache_hit_rate().unwrap_or(0.0)),
        Column::Cost => b.totals.cost_nanos.cmp(&a.totals.cost_nanos),
    });
    if options.reverse {
        sessions.reverse();
    }

    let pager = Pager::new(options.page.unwrap_or(1), SESSIONS_A_PAGE, sessions.len());
    let query = |column: Column, reverse: bool| {
        format!(
            "sort={}&reverse={reverse}#sessions",
            <&str>::from(column).to_lowercase()
        )
    };
    let direction = if options.reverse == (options.sort == Column::Project) {
        "descending"
    } else {
        "ascending"
    };
    html! { section.card #sessions {
        h2 { "Sessions" }
        table {
            thead { tr {
                th { "Title" }
                @for column in Column::iter() {
                    @let is_sorted = column == options.sort;
                    th.number[column != Column::Project] aria-sort=[is_sorted.then_some(direction)] {
                        a href={ "?" (query(column, is_sorted && !options.reverse)) } { (<&str>::from(column)) }
                    }
                }
            } }
            tbody { @for (id, row) in &sessions[pager.range()] { tr {
                td.title { a href=(session_url(id)) { (dirs.get(id).and_then(|dir| transcript::title(dir)).unwrap_or(id.to_string())) } }
                td { (row.project) }
                td.number { (local(row.latest)) }
                td.number { (grouped(row.totals.calls)) }
                td.number { (grouped(row.totals.all_tokens())) }
                td.number { (percent(row.totals.cache_hit_rate())) }
                td.number { (money(&row.totals)) }
            } } }
        }
        (pager.links(&format!("&{}", query(options.sort, options.reverse))))
    } }
}

fn abbreviated(count: f64) -> String {
    let (scale, suffix) = [(1e9, "B"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(scale, _)| count >= *scale)
        .unwrap_or((1.0, ""));
    format!("{}{suffix}", (count / scale * 10.0).round() / 10.0)
}

fn dollars(amount: f64) -> String {
    format!("${}", (amount * 1e4).round() / 1e4)
}
