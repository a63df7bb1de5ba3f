//! Totals from the wires, by the same reader and rules as the export. No state, no network.

mod format;
mod totals;

use std::ops::Range;

use foldhash::HashMap;
use jiff::tz::TimeZone;
use smol_str::ToSmolStr;
use strum::{Display, IntoStaticStr};

pub use self::format::{grouped, money, percent};
pub use self::totals::{Totals, ratio};
use crate::ingest::{self, Health, Reading};
use crate::kimi::wire::Depth;
use crate::model::{Detail, Event, Millis, Name, Origin};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, clap::ValueEnum)]
#[strum(serialize_all = "snake_case")]
pub enum Grouping {
    Day,
    Model,
    Session,
    Project,
    /// The agent's id, such as `main` or `agent-0`
    Agent,
    /// The agent's profile, such as `coder`
    Profile,
    /// Tool calls, which have no tokens of their own
    Tool,
}

#[derive(Debug)]
pub struct Report {
    pub by: Grouping,
    /// Days in order; anything else with the most costly first.
    pub rows: Vec<(Name, Totals)>,
    pub totals: Totals,
    pub health: Health,
}

impl Report {
    pub fn new(reading: &Reading, by: Grouping, period: Range<Millis>, zone: &TimeZone) -> Self {
        let reading = Reading {
            project_labels: by == Grouping::Project,
            ..reading.clone()
        };
        let depth = if by == Grouping::Tool {
            Depth::Events
        } else {
            Depth::Calls
        };
        let (mut groups, mut totals) = (HashMap::<Name, Totals>::default(), Totals::default());
        let health = ingest::survey_since(&reading, period.start, depth, |origin, event| {
            if let Some(key) = by
                .key(origin, event, zone)
                .filter(|_| period.contains(&event.time))
            {
                let cost = reading.prices.cost(event);
                groups.entry(key).or_default().add(event, cost);
                totals.add(event, cost);
            }
        });
        let mut rows: Vec<_> = groups.into_iter().collect();
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        if by != Grouping::Day {
            rows.sort_by_key(|(_, totals)| std::cmp::Reverse((totals.cost_nanos, totals.calls)));
        }
        Self {
            by,
            rows,
            totals,
            health,
        }
    }
}

impl Grouping {
    /// `None` for an event that this grouping does not count.
    fn key(self, origin: &Origin, event: &Event, zone: &TimeZone) -> Option<Name> {
        Some(match (self, &event.detail) {
            (Self::Tool, Detail::Tool(run)) => run.tool.name.clone(),
            (Self::Day, Detail::Call(_)) => Name::new(&event.time.local(zone).date().to_smolstr()),
            (Self::Model, Detail::Call(call)) => call.model.clone(),
            (Self::Session, Detail::Call(_)) => origin.session.clone(),
            (Self::Project, Detail::Call(_)) => origin
                .project
                .as_ref()
                .map_or(Name::unknown(), |project| project.name.clone()),
            (Self::Agent, Detail::Call(_)) => origin.agent.clone(),
            (Self::Profile, Detail::Call(_)) => event.agent_name.clone().unwrap_or(Name::unknown()),
            _ => return None,
        })
    }
}
