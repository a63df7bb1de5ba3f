//! What the front page needs of each session. It is kept between requests, and grows with the
//! sessions and their days, not with their calls.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::costs::Costs;
use super::transcript;
use crate::ingest::{self, Families, Health, Job, Reading, Summaries};
use crate::kimi::wire::Depth;
use crate::model::{Detail, Millis, Name};
use crate::report::Totals;

#[derive(Debug, Default)]
pub struct SessionSummary {
    pub id: Name,
    pub title: String,
    pub project: Name,
    pub forked_from: Option<Name>,
    pub latest: Millis,
    /// By day and model.
    pub usage: Vec<(Date, Name, Totals)>,
    /// Counted only for a session that has no call to show for itself.
    pub errors: u64,
}

#[derive(Default)]
pub struct Overview(Summaries<Vec<SessionSummary>>);

impl Overview {
    /// Reads the sessions that have changed since the last time.
    pub fn update(&mut self, families: &mut Families, reading: &Reading) -> Health {
        let (costs, zone) = (Costs(&reading.prices), TimeZone::system());
        (self.0).update(families, reading, |jobs| summarize(jobs, costs, &zone))
    }

    pub fn sessions(&self) -> impl Iterator<Item = &SessionSummary> {
        self.0.iter().flatten()
    }
}

fn summarize(jobs: &[Job], costs: Costs<'_>, zone: &TimeZone) -> (Vec<SessionSummary>, Health) {
    let mut sessions = BTreeMap::<Name, SessionSummary>::new();
    for job in (jobs.iter().filter(|job| job.origin.is_main())).chain(jobs) {
        (sessions.entry(job.origin.session.clone())).or_insert_with(|| SessionSummary::of(job));
    }
    let mut usage = BTreeMap::<_, Totals>::new();
    let health = ingest::survey_jobs(jobs, Depth::Calls, |origin, event| {
        if let Some((call, session)) = event.call().zip(sessions.get_mut(&origin.session)) {
            let day = event.time.local(zone).date();
            let key = (origin.session.clone(), day, call.model.clone());
            *usage.entry(key).or_default() += costs.totals(event);
            session.latest = session.latest.max(event.time);
        }
    });
    for ((id, day, model), totals) in usage {
        if let Some(session) = sessions.get_mut(&id) {
            session.usage.push((day, model, totals));
        }
    }
    if sessions.values().any(|session| session.usage.is_empty()) {
        add_sessions_without_calls(jobs, &mut sessions);
    }
    let used = (sessions.into_values()).filter(|session| session.latest > Millis::EPOCH);
    (used.collect(), health)
}

/// Such as one whose every request failed, one that waits for its first reply, or a new fork.
fn add_sessions_without_calls(jobs: &[Job], sessions: &mut BTreeMap<Name, SessionSummary>) {
    ingest::survey_jobs(jobs, Depth::Events, |origin, event| {
        let session = sessions.get_mut(&origin.session);
        let Some(session) = session.filter(|session| session.usage.is_empty()) else {
            return;
        };
        session.errors += u64::from(matches!(event.detail, Detail::Error(_)));
        if session.forked_from.is_some() || !matches!(event.detail, Detail::Session(_)) {
            session.latest = session.latest.max(event.time);
        }
    });
}

impl SessionSummary {
    fn of(job: &Job) -> Self {
        let (id, project) = (&job.origin.session, job.origin.project.as_ref());
        Self {
            id: id.clone(),
            title: transcript::title(job).unwrap_or(id.to_string()),
            project: project.map_or(Name::unknown(), |project| project.name.clone()),
            forked_from: job.session.forked_from.clone(),
            ..Self::default()
        }
    }
}
