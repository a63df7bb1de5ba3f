//! Sorts sessions into families.
//!
//! A *family* is the sessions that may hold copies of each other's records. No claim or exclusion
//! reaches beyond it, so it can be planned and surveyed alone.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use foldhash::HashMap;
use rayon::prelude::*;

use super::locate::Locator;
use super::scan::CLOCK_STEP;
use super::tail::Stamp;
use super::{Found, Plan, Reading, Scan, directories, scan};
use crate::kimi::layout::WirePath;
use crate::kimi::wire::peek;
use crate::kimi::{Aliases, Registry, SessionInfo};
use crate::model::{Fingerprint, Location, Millis, Name};

/// Enough for a wire's first line, or for a line with a time if that one is lost.
const HEAD_BYTES: u64 = 1 << 20;

/// What ties a wire to its copies.
#[derive(Clone, Copy, Debug)]
enum Birth {
    /// Its copies have the same.
    Known(Millis),
    /// Its first line is lost, so any wire that was in use at this time may be its copy.
    Before(Option<Millis>),
    /// It has no record with a time, so it has nothing to share.
    Empty,
}

struct Member {
    stamp: Fingerprint,
    name: Name,
    info: SessionInfo,
    /// The directories that its agents moved to. Only exclusions need them.
    moves: OnceLock<Vec<String>>,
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
        let (configs, _) = self.refresh(reading);
        let families = self.grouped(configs, |member| member.stamp);
        let has_it = |family: &Family| family.names.iter().any(|name| *name == session);
        families.into_iter().find(has_it)
    }

    /// Their stamps also change with all else that decides a project or an exclusion: what the homes
    /// say of their sessions, and where links lead.
    pub(super) fn list(&mut self, reading: &Reading) -> (Vec<Family>, Scan) {
        let (configs, scan) = self.refresh(reading);
        let rules = reading.exclude.iter().map(|path| directories::rule(path));
        let shared = rules.fold(configs, |stamp, rule| with_location(stamp, &rule.targets));
        let (mut locator, mut registries) = (Locator::default(), HashMap::default());
        let families = self.grouped(shared, |member| {
            let Some(Found { path, .. }) = member.wires.first() else {
                return member.stamp;
            };
            let registry = &*registries
                .entry(path.home().to_owned())
                .or_insert_with(|| Registry::read(path.home()));
            let mut all = Locator::directories(path, &member.info, Some(registry));
            if !reading.exclude.is_empty() {
                all.extend(member.moves().iter().map(String::as_str));
            }
            let location = locator.locate(&member.name, &all, Some(registry));
            with_location(all.iter().fold(member.stamp, Fingerprint::and), &location)
        });
        (families, scan)
    }

    fn grouped(
        &self,
        shared: Fingerprint,
        stamp: impl FnMut(&Member) -> Fingerprint,
    ) -> Vec<Family> {
        grouped(&Vec::from_iter(self.members.values()), shared, stamp)
    }

    /// Returns the stamp of the homes' configurations.
    fn refresh(&mut self, reading: &Reading) -> (Fingerprint, Scan) {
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
        (stamp_of(&configs), scan)
    }
}

fn with_location(stamp: Fingerprint, location: &Location) -> Fingerprint {
    let ids = location.directories.iter().map(|id| id.0);
    ids.fold(
        stamp.and_number(location.is_known.into()),
        Fingerprint::and_number,
    )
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
            info: SessionInfo::read(dir),
            moves: OnceLock::new(),
            births: wires.iter().map(birth).collect(),
            wires,
        })
    }

    fn moves(&self) -> &[String] {
        let of_wire = |found: &Found| Locator::moves(&found.path, None);
        self.moves
            .get_or_init(|| self.wires.iter().flat_map(of_wire).collect())
    }

    fn names(&self) -> impl Iterator<Item = &Name> {
        std::iter::once(&self.name).chain(&self.info.forked_from)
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
        let mut may_have_records = false;
        loop {
            if let Some(time) = peek::last_time(&line) {
                return Self::Before(Some(time));
            }
            may_have_records |= memchr::memmem::find(&line, br#""time""#).is_some();
            if !next(&mut line) {
                break;
            }
        }
        let is_read_to_its_end = head.get_ref().limit() > 0;
        if is_read_to_its_end && !may_have_records {
            Self::Empty
        } else {
            Self::Before(None)
        }
    }
}

/// Sessions are related by a name, a fork, or a wire's birth. The last is all that is left of a
/// fork whose source is deleted, or that is half made.
fn grouped(
    members: &[&Member],
    shared: Fingerprint,
    mut stamp: impl FnMut(&Member) -> Fingerprint,
) -> Vec<Family> {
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
        stamp: combined(shared, group.iter().map(|member| stamp(member))),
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
