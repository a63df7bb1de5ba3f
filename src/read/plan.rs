//! Puts wires in the order that makes the first claim of a record the right one: by the age of
//! their session, a source before its fork, and a session that may be a half-made fork last.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::{Cursor, Reading, exclusions, project};
use crate::event::{Origin, Print, Project};
use crate::name::Name;
use crate::resolve::Context;
use crate::time::Millis;
use crate::wire::layout::{self, ListError, WirePath};
use crate::wire::{Aliases, SessionInfo, WorkDirIndex};

#[derive(Debug)]
pub struct Job {
    pub path: WirePath,
    pub origin: Origin,
    pub cursor: Option<Box<Cursor>>,
    aliases: Arc<Aliases>,
    forked_at: Option<Millis>,
    forked_from: Option<Name>,
}

impl Job {
    pub fn context(&self) -> Context<'_> {
        Context {
            origin: &self.origin,
            aliases: &self.aliases,
            forked_at: self.forked_at,
        }
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    pub jobs: Vec<Job>,
    pub excluded: Vec<WirePath>,
    /// There are exclusions, and nothing says yet where these sessions work.
    pub undecided: Vec<WirePath>,
    pub unlisted: Vec<ListError>,
}

type Wire = (WirePath, Option<Box<Cursor>>);

struct Session {
    dir: PathBuf,
    info: SessionInfo,
    wires: Vec<Wire>,
}

impl Plan {
    pub fn new(wires: impl IntoIterator<Item = Wire>, reading: &Reading) -> Self {
        let mut plan = Self::default();
        let mut homes = HashMap::<PathBuf, (Arc<Aliases>, Option<WorkDirIndex>)>::new();
        let mut places = HashMap::<PathBuf, (Vec<Print>, Option<Project>)>::new();
        for Session { info, wires, .. } in in_claim_order(sessions(wires)) {
            for (path, cursor) in wires {
                let home = path.home();
                let (aliases, index) = homes
                    .entry(home.to_owned())
                    .or_insert_with(|| (Arc::new(Aliases::read(home)), None));
                let session = path.session();
                let indexed = || {
                    index
                        .get_or_insert_with(|| WorkDirIndex::read(home))
                        .get(&session)
                        .map(Path::to_owned)
                };
                let place = info.work_dir.clone().or_else(indexed).map(|dir| {
                    let describe = |dir: &PathBuf| {
                        (
                            exclusions::lineage(dir),
                            reading.project_labels.then(|| project::of(dir)),
                        )
                    };
                    places.entry(dir).or_insert_with_key(describe).clone()
                });
                if place.is_none() && !reading.exclusions.is_empty() {
                    plan.undecided.push(path);
                    continue;
                }
                let (directories, project) = place.unwrap_or_default();
                let origin = Origin {
                    session,
                    agent: path.agent(),
                    project,
                    directories,
                };
                if reading.exclusions.covers(&origin) {
                    plan.excluded.push(path);
                    continue;
                }
                let forked_at = info.forked_from.as_ref().and(info.created);
                plan.jobs.push(Job {
                    path,
                    origin,
                    cursor,
                    aliases: Arc::clone(aliases),
                    forked_at,
                    forked_from: info.forked_from.clone(),
                });
            }
        }
        plan
    }

    /// All wires of the homes, from their beginnings.
    pub fn of_homes(reading: &Reading) -> Self {
        let listings = reading
            .distinct_homes()
            .into_iter()
            .map(|home| layout::list(&home));
        let (wires, errors): (Vec<_>, Vec<_>) = listings
            .map(|listing| (listing.wires, listing.errors))
            .unzip();
        let unlisted = errors.into_iter().flatten().collect();
        Self {
            unlisted,
            ..Self::new(
                wires.into_iter().flatten().map(|path| (path, None)),
                reading,
            )
        }
    }

    /// Keeps `session`, and the sessions that may have a prior claim to its records.
    pub fn narrow_to(&mut self, session: &str) {
        let last = self
            .jobs
            .iter()
            .rposition(|job| job.origin.session == session);
        let mut family = BTreeSet::from([Name::new(session)]);
        let links: Vec<_> = self
            .jobs
            .iter()
            .filter_map(|job| Some([job.origin.session.clone(), job.forked_from.clone()?]))
            .collect();
        while let Some(link) = links
            .iter()
            .find(|[fork, source]| family.contains(fork) != family.contains(source))
        {
            family.extend(link.clone());
        }
        self.jobs.truncate(last.map_or(0, |last| last + 1));
        self.jobs.retain(|job| family.contains(&job.origin.session));
    }
}

fn sessions(wires: impl IntoIterator<Item = Wire>) -> Vec<Session> {
    let mut by_dir = BTreeMap::<_, Vec<Wire>>::new();
    for wire in wires {
        by_dir
            .entry(wire.0.session_dir().as_os_str().to_owned())
            .or_default()
            .push(wire);
    }
    let describe = |(dir, mut wires): (_, Vec<Wire>)| {
        let dir = PathBuf::from(dir);
        wires.sort_by(|a, b| a.0.file().as_os_str().cmp(b.0.file().as_os_str()));
        Session {
            info: SessionInfo::read(&dir),
            dir,
            wires,
        }
    };
    Vec::from_iter(by_dir)
        .into_par_iter()
        .with_min_len(16)
        .map(describe)
        .collect()
}

fn in_claim_order(mut sessions: Vec<Session>) -> Vec<Session> {
    sessions.sort_by_cached_key(|Session { dir, info, wires }| {
        let is_new = wires.iter().all(|(_, cursor)| cursor.is_none());
        let folder_made = || {
            dir.metadata()
                .and_then(|metadata| metadata.created())
                .map_or(Millis::MAX, Millis::from)
        };
        (
            info.created.is_none(),
            info.created.is_none() && is_new,
            info.created.unwrap_or_else(folder_made),
        )
    });
    let position: HashMap<Name, usize> = sessions
        .iter()
        .enumerate()
        .rev()
        .filter_map(|(at, session)| Some((session.wires.first()?.0.session(), at)))
        .collect();
    let mut waiting: Vec<_> = sessions.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    for first in 0..waiting.len() {
        let (forks_begin, mut next) = (ordered.len(), Some(first));
        while let Some(session) = next.and_then(|at| waiting[at].take()) {
            next = session
                .info
                .forked_from
                .as_ref()
                .and_then(|source| position.get(source).copied());
            ordered.push(session);
        }
        ordered[forks_begin..].reverse();
    }
    ordered
}
