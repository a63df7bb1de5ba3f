//! Surveys for a process that is asked again and again.
//!
//! A *family* is the sessions that may hold copies of each other's records. No claim or exclusion
//! reaches beyond it, so it can be planned and surveyed alone, and its result kept until one of
//! its own files changes. Nothing is kept for each call, and nothing for a file that is gone.

use std::convert::Infallible;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::scan::CLOCK_STEP;
use super::tail::{self, Stamp};
use super::{Found, Health, Job, Plan, Reading, Scan, scan};
use crate::kimi::layout::WirePath;
use crate::kimi::wire::peek;
use crate::kimi::{Aliases, SessionInfo};
use crate::model::{Fingerprint, Millis, Name, WireId};

/// Enough for a wire's first line, or for a line with a time if that one is lost.
const HEAD_BYTES: u64 = 1 << 20;

/// What ties a wire to its copies.
#[derive(Clone, Copy, Debug)]
enum Birth {
    /// Its copies have the same.
    Known(Millis),
    /// Its first line is lost, so any wire that was in use at this time may be its copy.
    Before(Option<Millis>),
    Empty,
}

struct Member {
    stamp: Fingerprint,
    name: Name,
    forked_from: Option<Name>,
    births: Vec<(Name, Birth)>,
    wires: Vec<Found>,
}

pub struct Family {
    pub wires: Vec<WirePath>,
    /// Changes with each file that a survey of the family reads.
    pub stamp: Fingerprint,
    /// Its sessions, and those that they were forked from, which may be gone.
    names: Vec<Name>,
}

impl Family {
    pub fn plan(&self, reading: &Reading) -> Plan {
        Plan::of(self.wires.iter().cloned(), reading)
    }
}

/// Sorts the homes' sessions into families. It opens only the files of sessions that changed.
#[derive(Default)]
pub struct Families {
    members: HashMap<PathBuf, Member>,
}

impl Families {
    /// Also for a session that is deleted, while it has a fork.
    pub fn of_session(&mut self, reading: &Reading, session: &str) -> Option<Family> {
        let (families, _) = self.list(reading);
        let has_it = |family: &Family| family.names.iter().any(|name| *name == session);
        families.into_iter().find(has_it)
    }

    fn list(&mut self, reading: &Reading) -> (Vec<Family>, Scan) {
        let homes = reading.distinct_homes();
        let mut scan = scan(&homes);
        let mut by_dir = HashMap::<PathBuf, Vec<Found>>::default();
        for found in std::mem::take(&mut scan.wires) {
            let dir = found.path.session_dir().to_owned();
            by_dir.entry(dir).or_default().push(found);
        }
        let with_known = |(dir, wires)| (self.members.remove(&dir), dir, wires);
        let sessions: Vec<_> = by_dir.into_iter().map(with_known).collect();
        let refresh = |(known, dir, wires): (Option<Member>, PathBuf, Vec<Found>)| {
            let member = Member::refreshed(known, &dir, wires);
            (dir, member)
        };
        let members: Vec<_> = sessions.into_par_iter().map(refresh).collect();
        self.members = members.into_iter().collect();

        let configs: Vec<_> = homes.iter().map(|home| Aliases::file(home)).collect();
        let members: Vec<_> = self.members.values().collect();
        (grouped(&members, stamp_of(&configs)), scan)
    }
}

fn stamp_of(files: &[PathBuf]) -> Fingerprint {
    let stamps = Stamp::of_files(files).into_iter();
    stamps.fold(Fingerprint::default(), |all, stamp| {
        all.and_number(stamp.unwrap_or_default().fingerprint().0)
    })
}

/// The same in any order.
fn combined(seed: Fingerprint, stamps: impl Iterator<Item = Fingerprint>) -> Fingerprint {
    seed.and_number(stamps.fold(0, |sum, stamp| stamp.0.wrapping_add(sum)))
}

impl Member {
    fn refreshed(known: Option<Self>, dir: &Path, wires: Vec<Found>) -> Self {
        let stamp = |found: &Found| found.stamp.fingerprint().and_number(found.path.id().0);
        let stamp = combined(stamp_of(&[SessionInfo::file(dir)]), wires.iter().map(stamp));
        let birth = |found: &Found| (found.path.agent(), Birth::of(found.path.file()));
        let unchanged = known.filter(|known| known.stamp == stamp);
        unchanged.unwrap_or_else(|| Self {
            stamp,
            name: wires
                .first()
                .map(|found| found.path.session())
                .unwrap_or_default(),
            forked_from: SessionInfo::read(dir).forked_from,
            births: wires.iter().map(birth).collect(),
            wires,
        })
    }

    fn names(&self) -> impl Iterator<Item = &Name> {
        std::iter::once(&self.name).chain(&self.forked_from)
    }

    /// Whether `agent`'s wire was in use at `time`. In doubt, it was.
    fn was_writing(&self, agent: &Name, time: Option<Millis>) -> bool {
        let mut wires = self.births.iter().zip(&self.wires);
        let Some(((_, birth), found)) = wires.find(|((name, _), _)| name == agent) else {
            return false;
        };
        match (birth, time) {
            (Birth::Empty, _) => false,
            (Birth::Known(born), Some(time)) if *born > time + CLOCK_STEP => false,
            (_, Some(time)) => found.reaches(time),
            (_, None) => true,
        }
    }
}

impl Birth {
    fn of(wire: &Path) -> Self {
        let Ok(file) = File::open(wire) else {
            return Self::Empty;
        };
        let mut head = BufReader::with_capacity(1024, file.take(HEAD_BYTES));
        let mut line = Vec::new();
        let mut next = |line: &mut Vec<u8>| {
            line.clear();
            head.read_until(b'\n', line).is_ok_and(|length| length > 0)
        };
        if !next(&mut line) {
            return Self::Empty;
        }
        if let Some(created) = peek::created(&line).filter(|time| *time > Millis::EPOCH) {
            return Self::Known(created);
        }
        while peek::last_time(&line).is_none() && next(&mut line) {}
        Self::Before(peek::last_time(&line))
    }
}

/// Sessions are related by a name, a fork, or a wire's birth. The last is all that is left of a
/// fork whose source is deleted, or that is half made.
fn grouped(members: &[&Member], configs: Fingerprint) -> Vec<Family> {
    let mut sets = DisjointSets((0..members.len()).collect());
    let mut first_with = HashMap::<(&Name, Option<Millis>), usize>::default();
    for (at, member) in members.iter().enumerate() {
        let mut ties: Vec<_> = member.names().map(|name| (name, None)).collect();
        for (agent, birth) in &member.births {
            match birth {
                Birth::Known(time) => ties.push((agent, Some(*time))),
                Birth::Before(time) => (0..members.len())
                    .filter(|other| members[*other].was_writing(agent, *time))
                    .for_each(|other| sets.join(at, other)),
                Birth::Empty => {}
            }
        }
        for tie in ties {
            sets.join(at, *first_with.entry(tie).or_insert(at));
        }
    }
    let mut groups = HashMap::<usize, Vec<&Member>>::default();
    for (at, member) in members.iter().enumerate() {
        groups.entry(sets.root(at)).or_default().push(member);
    }
    let family = |group: Vec<&Member>| Family {
        stamp: combined(configs, group.iter().map(|member| member.stamp)),
        names: Vec::from_iter(group.iter().flat_map(|member| member.names()).cloned()),
        wires: (group.iter().flat_map(|member| &member.wires))
            .map(|found| found.path.clone())
            .collect(),
    };
    groups.into_values().map(family).collect()
}

/// Each element's parent.
struct DisjointSets(Vec<usize>);

impl DisjointSets {
    fn root(&mut self, mut at: usize) -> usize {
        while self.0[at] != at {
            self.0[at] = self.0[self.0[at]];
            at = self.0[at];
        }
        at
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.root(one), self.root(other));
        self.0[one] = other;
    }
}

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
