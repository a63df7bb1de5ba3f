//! One line for Kimi Code's footer. Kimi Code kills it after 300 ms, so it reads only the session's
//! wires and today's.

use std::collections::BTreeSet;

use super::Totals;
use crate::ingest::{Families, Plan, Reading, Survey, survey_jobs};
use crate::kimi::layout::{self, WirePath};
use crate::kimi::wire::Depth;
use crate::kimi::{SessionInfo, StatusInput};
use crate::model::{Millis, Name, dollars};

#[derive(Debug)]
pub struct Footer {
    input: StatusInput,
    /// With its subagents.
    session: Totals,
    is_excluded: bool,
    today: Totals,
    /// All that were read.
    pub wires: Vec<WirePath>,
}

impl Footer {
    pub fn new(reading: &Reading, input: StatusInput, midnight: Millis) -> Self {
        let recent = Survey::plan(reading, midnight).plan.jobs;
        let mut wires = BTreeSet::from_iter(recent.into_iter().map(|job| job.path));
        let id = input.session.as_ref();
        wires.extend(with_sources(reading, id));
        let unlabelled = Reading {
            project_labels: false,
            ..reading.clone()
        };
        let plan = Plan::of(wires.into_iter(), &unlabelled);
        let (mut session, mut today) = (Totals::default(), Totals::default());
        survey_jobs(&plan.jobs, Depth::Calls, |origin, event| {
            if Some(&origin.session) == id {
                session.add(event, reading.prices.cost(event));
            }
            if event.time >= midnight {
                today.add(event, reading.prices.cost(event));
            }
        });
        let mut left_out = plan.excluded.iter().chain(&plan.undecided);
        Self {
            is_excluded: left_out.any(|wire| Some(&wire.session()) == id),
            wires: plan.jobs.into_iter().map(|job| job.path).collect(),
            input,
            session,
            today,
        }
    }

    pub fn line(&self, is_behind: bool) -> String {
        let input = &self.input;
        let session = match self.is_excluded {
            true => "excluded".to_owned(),
            false => short_money(&self.session),
        };
        let percent = |what, rate: f64| format!("{what} {:.0}%", rate * 100.0);
        let parts = [
            input.model.as_ref().map(Name::to_string),
            input
                .context
                .and_then(|(used, most)| Some(percent("context", super::ratio(used, most)?))),
            input.session.as_ref().map(|_| format!("session {session}")),
            Some(format!("today {}", short_money(&self.today))),
            self.session
                .cache_hit_rate()
                .map(|rate| percent("cache", rate)),
            is_behind.then(|| "! export behind".to_owned()),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(" · ")
    }
}

/// The wires of a session, and of those that it was forked from, whose calls it has copies of.
fn with_sources(reading: &Reading, session: Option<&Name>) -> Vec<WirePath> {
    let (homes, mut wires) = (reading.distinct_homes(), Vec::new());
    let (mut next, mut seen) = (session.cloned(), BTreeSet::new());
    while let Some(name) = next.filter(|name| seen.insert(name.clone())) {
        let own = homes.iter().flat_map(|home| layout::wires_of(home, &name));
        let own: Vec<_> = own.collect();
        if let Some(session) = session.filter(|_| own.is_empty() && !wires.is_empty()) {
            // A source is deleted, so only a look at all sessions tells who else has its calls.
            let family = Families::default().of_session(reading, session);
            return family.map_or(wires, |family| family.wires);
        }
        next = own
            .first()
            .and_then(|wire| SessionInfo::read(wire.session_dir()).forked_from);
        wires.extend(own);
    }
    wires
}

/// `~` marks a stand-in's share, and `+` calls that have no price.
fn short_money(totals: &Totals) -> String {
    if totals.is_all_unpriced() {
        return "unpriced".to_owned();
    }
    let about = if totals.stand_in_calls > 0 { "~" } else { "" };
    let more = if totals.unpriced_calls > 0 { "+" } else { "" };
    format!("{about}${:.2}{more}", dollars(totals.cost_nanos))
}
