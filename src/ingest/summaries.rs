//! Surveys for a process that is asked again and again. Each family's result is kept until its
//! stamp changes. Nothing is kept for each call, and nothing for a file that is gone.

use std::convert::Infallible;

use foldhash::{HashMap, HashSet};

use super::{Families, Family, Health, Job, Plan, Reading, Scan, tail};
use crate::model::{Fingerprint, WireId};

/// What a caller has made of each family's survey.
pub struct Summaries<T> {
    kept: HashMap<Fingerprint, Kept<T>>,
}

struct Kept<T> {
    summary: T,
    health: Health,
    /// It has a wire that could not be read or judged, which can mend with no change to its files.
    is_provisional: bool,
}

impl<T> Default for Summaries<T> {
    fn default() -> Self {
        Self {
            kept: HashMap::default(),
        }
    }
}

impl<T: Send> Summaries<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.kept.values().map(|kept| &kept.summary)
    }

    /// Gives `summarize` the jobs of each family that changed. Returns the health of all.
    pub fn update(
        &mut self,
        families: &mut Families,
        reading: &Reading,
        summarize: impl Fn(&[Job]) -> (T, Health) + Sync,
    ) -> Health {
        let (mut families, scan) = families.list(reading);
        let current: HashSet<_> = families.iter().map(|family| family.stamp).collect();
        self.kept
            .retain(|stamp, kept| current.contains(stamp) && !kept.is_provisional);
        families.retain(|family| !self.kept.contains_key(&family.stamp));

        let work = |part: &Part, _: &mut Vec<u8>, send: &mut dyn FnMut((T, Health)) -> bool| {
            send(summarize(&part.jobs));
        };
        let parts = plan_each(&families, reading);
        let Ok(()) = tail::in_order::<_, _, Infallible>(&parts, work, |part, result| {
            let (summary, mut health) = result;
            health.undecided_wires = part.undecided_wires;
            health.notices.extend(part.notices.iter().cloned());
            let kept = Kept {
                is_provisional: part.undecided_wires > 0 || !health.unreadable.is_empty(),
                summary,
                health,
            };
            self.kept.insert(part.stamp, kept);
            Ok(())
        });
        self.health(scan)
    }

    fn health(&mut self, scan: Scan) -> Health {
        let mut all = Health {
            losses: scan.losses,
            unreadable: scan.unreadable,
            notices: scan.notices,
            ..Health::default()
        };
        for Kept { health, .. } in self.kept.values_mut() {
            all.wires += health.wires;
            all.losses += health.losses;
            all.foreign_wires += health.foreign_wires;
            all.undecided_wires += health.undecided_wires;
            all.unreadable.append(&mut health.unreadable);
            for notice in &health.notices {
                if !all.notices.contains(notice) {
                    all.notices.push(notice.clone());
                }
            }
        }
        all
    }
}

/// One family's share of a plan.
#[derive(Default)]
struct Part {
    stamp: Fingerprint,
    jobs: Vec<Job>,
    undecided_wires: u64,
    notices: Vec<String>,
}

/// In one plan, so that each home's own files are read once.
fn plan_each(families: &[Family], reading: &Reading) -> Vec<Part> {
    let wires = families.iter().flat_map(|family| &family.wires);
    let plan = Plan::of(wires.cloned(), reading);
    let mut family_of = HashMap::<WireId, usize>::default();
    let mut parts = Vec::new();
    for (at, family) in families.iter().enumerate() {
        family_of.extend(family.wires.iter().map(|path| (path.id(), at)));
        parts.push(Part {
            stamp: family.stamp,
            notices: plan.notices.iter().cloned().collect(),
            ..Part::default()
        });
    }
    for at in (plan.undecided.iter()).filter_map(|path| family_of.get(&path.id())) {
        parts[*at].undecided_wires += 1;
    }
    for job in plan.jobs {
        if let Some(at) = family_of.get(&job.path.id()) {
            parts[*at].jobs.push(job);
        }
    }
    parts
}
