//! Totals from the wires, by the same reader and rules as the export. No state, no network.

mod footer;
mod format;
mod grouping;
mod price_list;
mod table;
mod totals;

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use jiff::tz::TimeZone;

pub use self::footer::Footer;
pub use self::format::{grouped, money, percent};
pub use self::grouping::Grouping;
use self::grouping::Keys;
pub use self::price_list::PriceList;
pub use self::totals::{Totals, ratio};
use crate::ingest::{Health, Reading, Survey, repository_names};
use crate::kimi::wire::Depth;
use crate::model::{Detail, Event, Millis, Name, Origin, subscription};

/// What to add up, and into which rows.
#[derive(Clone, Debug)]
pub struct Query {
    /// Not empty, and none twice.
    pub by: Vec<Grouping>,
    pub period: Range<Millis>,
    pub zone: TimeZone,
    /// Only these, or all if there are none. A subscription's id also goes by its API model.
    pub models: Vec<String>,
    /// Likewise. A project also goes by its repository.
    pub projects: Vec<String>,
}

#[derive(Debug)]
pub struct Report {
    pub by: Vec<Grouping>,
    /// In the order of time as far as they are by time, and else with the most costly first.
    pub rows: Vec<Row>,
    pub totals: Totals,
    /// Those of the query that nothing in its period has.
    pub unmatched_models: Vec<String>,
    pub unmatched_projects: Vec<String>,
    pub health: Health,
}

#[derive(Debug, Default)]
pub struct Row {
    /// One for each grouping.
    pub keys: Vec<Name>,
    /// The day and the project of its first call, which tell one session from another.
    pub began: [Name; 2],
    first: Millis,
    pub totals: Totals,
}

impl Report {
    pub fn new(reading: &Reading, query: &Query) -> Self {
        let has = |grouping| query.by.contains(&grouping);
        let wants_repositories = has(Grouping::Repository) || !query.projects.is_empty();
        let reading = Reading {
            project_labels: wants_repositories || has(Grouping::Project) || has(Grouping::Session),
            ..reading.clone()
        };
        let survey = Survey::plan(&reading, query.period.start);
        let mut keys = Keys {
            zone: &query.zone,
            repositories: HashMap::default(),
        };
        if wants_repositories {
            keys.repositories = repository_names(&survey.plan.jobs);
        }
        let depth = match has(Grouping::Tool) {
            true => Depth::Events,
            false => Depth::Calls,
        };
        let (mut rows, mut totals) = (HashMap::<Vec<Name>, Row>::default(), Totals::default());
        let mut key = Vec::new();
        let (mut unmatched_models, mut unmatched_projects) =
            (query.models.clone(), query.projects.clone());
        let health = survey.run(depth, |origin, event| {
            if !query.counts(event) {
                return;
            }
            let is_model = |wanted: &String| is_of_model(&keys, origin, event, wanted);
            let is_project = |wanted: &String| is_of_project(&keys, origin, event, wanted);
            unmatched_models.retain(|wanted| !is_model(wanted));
            unmatched_projects.retain(|wanted| !is_project(wanted));
            let is_selected = (query.models.is_empty() || query.models.iter().any(is_model))
                && (query.projects.is_empty() || query.projects.iter().any(is_project));
            if !is_selected {
                return;
            }
            key.clear();
            key.extend(query.by.iter().map(|by| keys.of(*by, origin, event)));
            let row = match rows.get_mut(&key) {
                Some(row) => row,
                None => rows.entry(key.clone()).or_default(),
            };
            if row.totals.calls == 0 || event.time < row.first {
                row.first = event.time;
                row.began = [Grouping::Day, Grouping::Project].map(|by| keys.of(by, origin, event));
            }
            let cost = reading.prices.cost(event);
            row.totals.add(event, cost);
            totals.add(event, cost);
        });
        let rows = rows.into_iter().map(|(keys, row)| Row { keys, ..row });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_cached_key(|row| {
            let times = query
                .by
                .iter()
                .zip(&row.keys)
                .filter(|(by, _)| by.is_time());
            let times: Vec<_> = times.map(|(_, key)| key.clone()).collect();
            let size = (row.totals.cost_nanos, row.totals.calls);
            (times, Reverse(size), row.keys.clone())
        });
        Self {
            by: query.by.clone(),
            rows,
            totals,
            unmatched_models,
            unmatched_projects,
            health,
        }
    }
}

impl Query {
    fn counts(&self, event: &Event) -> bool {
        let is_counted = match event.detail {
            Detail::Call(_) => !self.by.contains(&Grouping::Tool),
            Detail::Tool(_) => self.by.contains(&Grouping::Tool),
            _ => false,
        };
        is_counted && self.period.contains(&event.time)
    }
}

fn is_of_model(keys: &Keys<'_>, origin: &Origin, event: &Event, wanted: &str) -> bool {
    let model = keys.of(Grouping::Model, origin, event);
    model == wanted || subscription::api_model(&model, event.time) == Some(wanted)
}

fn is_of_project(keys: &Keys<'_>, origin: &Origin, event: &Event, wanted: &str) -> bool {
    [Grouping::Project, Grouping::Repository]
        .into_iter()
        .any(|by| keys.of(by, origin, event) == wanted)
}
