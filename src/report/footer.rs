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
    is_found: bool,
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
            is_found: plan.jobs.iter().any(|job| Some(&job.path.session()) == id),
            is_excluded: left_out.any(|wire| Some(&wire.session()) == id),
            wires: plan.jobs.into_iter().map(|job| job.path).collect(),
            input,
            session,
            today,
        }
    }

    pub fn line(&self, is_behind: bool) -> String {
        let session = match (self.is_excluded, self.is_found) {
            (true, _) => Some("excluded".to_owned()),
            (false, true) => Some(short_money(&self.session)),
            (false, false) => None,
        };
        let parts = [
            session.map(|session| format!("session {session}")),
            Some(format!("today {}", short_money(&self.today))),
            self.session
                .cache_hit_rate()
                .map(|rate| share("cache", rate)),
            is_behind.then(|| "! export behind".to_owned()),
        ];
        after_model(&self.input, parts.into_iter().flatten())
    }

    /// Without the settings no cost is known, but Kimi Code's own footer is gone all the same.
    pub fn line_without_settings(input: &StatusInput) -> String {
        after_model(input, ["! invalid settings".to_owned()])
    }
}

fn after_model(input: &StatusInput, parts: impl IntoIterator<Item = String>) -> String {
    let context = input
        .context
        .and_then(|(used, most)| Some(share("context", super::ratio(used, most)?)));
    let model = input.model.as_ref().map(Name::to_string);
    Vec::from_iter(model.into_iter().chain(context).chain(parts)).join(" · ")
}

fn share(what: &str, rate: f64) -> String {
    format!("{what} {:.0}%", rate * 100.0)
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
