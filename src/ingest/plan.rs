//! Turns wires into jobs: with what their homes and sessions say, in claim order, without what is excluded.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::convert::Infallible;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::locate::Locator;
use super::order::in_claim_order;
use super::tail::{Cached, Position};
use super::{Cursor, Reading, directories};
use crate::kimi::layout::WirePath;
use crate::kimi::resolve::Context;
use crate::kimi::{Aliases, Registry, SessionInfo};
use crate::model::{HomeId, Location, Name, Origin, Project, SessionKey};
use crate::policy::{Exclusions, Verdict};

/// Of sessions that are being written. With more than this, they are all looked at anew.
const MOST_CACHED: usize = 128;

/// What a bridge has learnt about where sessions worked, for commands that keep no state.
pub trait Recall: Debug + Send + Sync {
    /// Adds to `exclusions` all that they have led to, and returns where each session has been.
    fn recall(&self, exclusions: &mut Exclusions) -> Recalled;
}

pub type Recalled = Box<dyn Fn(SessionKey) -> Location + Send>;

/// Where reading a wire begins.
#[derive(Debug)]
pub enum Start {
    New,
    /// It has been read before, but its cursor is lost.
    Again,
    At(Box<Cursor>),
}

impl Start {
    pub fn cursor(&self) -> Option<&Cursor> {
        match self {
            Self::At(cursor) => Some(cursor),
            Self::New | Self::Again => None,
        }
    }

    pub fn position(&self) -> Option<Position> {
        self.cursor().map(|cursor| cursor.position)
    }
}

#[derive(Debug)]
pub struct Job {
    pub path: WirePath,
    pub origin: Origin,
    pub start: Start,
    pub session: Arc<SessionInfo>,
    aliases: Arc<Aliases>,
}

impl Job {
    pub fn context(&self) -> Context<'_> {
        Context {
            origin: &self.origin,
            aliases: &self.aliases,
            session: &self.session,
        }
    }
}

/// What is worth remembering about a session, excluded or not.
#[derive(Clone, Debug)]
pub struct SessionFacts {
    pub key: SessionKey,
    pub home: HomeId,
    pub location: Location,
    /// Never of a session that is excluded.
    pub project: Option<Project>,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub jobs: Vec<Job>,
    pub sessions: Vec<SessionFacts>,
    pub excluded: Vec<WirePath>,
    /// There are exclusions, and nothing says yet where these sessions work.
    pub undecided: Vec<WirePath>,
    /// What to tell the user about the homes.
    pub notices: BTreeSet<String>,
}

pub(super) struct Session {
    pub dir: PathBuf,
    pub name: Name,
    pub info: Arc<SessionInfo>,
    /// Never empty.
    pub wires: Vec<(WirePath, Start)>,
}

#[derive(Default)]
struct Home {
    aliases: Cached<Aliases>,
    registry: Cached<Registry>,
}

/// Reads a home's or a session's files again only when they change.
pub struct Planner {
    exclude: Vec<String>,
    project_labels: bool,
    pub exclusions: Exclusions,
    recalled: Option<Recalled>,
    homes: HashMap<PathBuf, Home>,
    infos: HashMap<PathBuf, Cached<SessionInfo>>,
}

impl Planner {
    pub fn new(reading: &Reading) -> Self {
        let rules = reading.exclude.iter().map(|path| directories::rule(path));
        let mut exclusions = Exclusions(rules.collect());
        let recall = reading.recall.as_ref().filter(|_| !exclusions.is_empty());
        Self {
            recalled: recall.map(|recall| recall.recall(&mut exclusions)),
            exclusions,
            exclude: reading.exclude.clone(),
            project_labels: reading.project_labels,
            homes: HashMap::new(),
            infos: HashMap::new(),
        }
    }

    /// `remembered` gives what was known of a session's location before.
    pub fn plan<E>(
        &mut self,
        wires: Vec<(WirePath, Start)>,
        mut remembered: impl FnMut(SessionKey) -> Result<Location, E>,
    ) -> Result<Plan, E> {
        self.follow_links();
        let mut remembered = |planner: &Self, session| {
            let mut location = remembered(session)?;
            if let Some(recalled) = &planner.recalled {
                location.merge(&recalled(session));
            }
            Ok(location)
        };
        let mut plan = Plan::default();
        let mut locator = Locator::default();
        let mut located = HashMap::<Name, Location>::new();
        let mut homes = HashMap::<PathBuf, (Arc<Aliases>, Option<Arc<Registry>>)>::new();
        for session in in_claim_order(self.sessions(wires)) {
            let Some((first, _)) = session.wires.first() else {
                continue;
            };
            let (home, key) = (first.home(), SessionKey::of(&session.name));
            let (aliases, registry) = homes
                .entry(home.to_owned())
                .or_insert_with(|| (self.aliases(home, &mut plan), None));
            if registry.is_none()
                && (session.info.directories.is_empty() || !self.exclusions.is_empty())
            {
                *registry = Some(self.registry(home));
            }
            let directories = Locator::directories(first, &session.info, registry.as_deref());
            let mut location = locator.locate(&session.name, &directories, registry.as_deref());
            location.merge(&remembered(self, key)?);
            // A fork holds its source's history, wherever it works itself.
            if let Some(source) = &session.info.forked_from {
                location.add(remembered(self, SessionKey::of(source))?.directories);
                location.add(
                    located
                        .get(source)
                        .into_iter()
                        .flat_map(|source| source.directories.clone()),
                );
            }
            if !self.exclusions.is_empty() && self.exclusions.allow(&location) {
                for (path, start) in &session.wires {
                    locator.add_moves(path, start.position(), &mut location);
                }
            }
            self.exclusions.mark(&mut location);
            let verdict = self.exclusions.judge(&location);
            let is_labelled = self.project_labels && verdict == Verdict::Allowed;
            let project = directories
                .first()
                .filter(|_| is_labelled)
                .map(|path| locator.project(path));
            located.insert(session.name.clone(), location.clone());
            plan.sessions.push(SessionFacts {
                key,
                home: HomeId::of(home),
                location,
                project: project.clone(),
            });
            plan.add(session, verdict, project.as_ref(), aliases);
        }
        Ok(plan)
    }

    /// A link can be made, or a drive plugged in, at any time.
    fn follow_links(&mut self) {
        for (rule, path) in self.exclusions.0.iter_mut().zip(&self.exclude) {
            rule.targets.merge(&directories::rule(path).targets);
        }
    }

    fn aliases(&mut self, home: &Path, plan: &mut Plan) -> Arc<Aliases> {
        let file = Aliases::file(home);
        let cached = &mut self.homes.entry(home.to_owned()).or_default().aliases;
        let aliases = cached.get(&[&file], || Aliases::read(home));
        if aliases.is_broken {
            plan.notices.insert(format!(
                "{} is not valid, so calls that only it can name have the model `unknown`",
                file.display()
            ));
        }
        aliases
    }

    fn registry(&mut self, home: &Path) -> Arc<Registry> {
        let cached = &mut self.homes.entry(home.to_owned()).or_default().registry;
        cached.get(&Registry::files(home), || Registry::read(home))
    }

    fn sessions(&mut self, wires: Vec<(WirePath, Start)>) -> Vec<Session> {
        let mut by_dir = BTreeMap::<_, Vec<(WirePath, Start)>>::new();
        for wire in wires {
            by_dir
                .entry(wire.0.session_dir().as_os_str().to_owned())
                .or_default()
                .push(wire);
        }
        let with_cache = |(dir, wires)| {
            let dir = PathBuf::from(dir);
            (self.infos.remove(&dir).unwrap_or_default(), dir, wires)
        };
        let sessions: Vec<_> = by_dir.into_iter().map(with_cache).collect();
        let describe = |(mut cached, dir, mut wires): (
            Cached<SessionInfo>,
            PathBuf,
            Vec<(WirePath, Start)>,
        )| {
            wires.sort_by(|a, b| a.0.file().as_os_str().cmp(b.0.file().as_os_str()));
            let info = cached.get(&[SessionInfo::file(&dir)], || SessionInfo::read(&dir));
            let name = wires
                .first()
                .map(|(path, _)| path.session())
                .unwrap_or_default();
            (
                (dir.clone(), cached),
                Session {
                    dir,
                    name,
                    info,
                    wires,
                },
            )
        };
        let (caches, sessions): (Vec<_>, Vec<_>) = sessions
            .into_par_iter()
            .with_min_len(64)
            .map(describe)
            .unzip();
        self.infos.extend(caches);
        if self.infos.len() > MOST_CACHED {
            self.infos = HashMap::new();
        }
        sessions
    }
}

impl Plan {
    /// These wires from their beginnings.
    pub fn of(wires: impl Iterator<Item = WirePath>, reading: &Reading) -> Self {
        let wires = wires.map(|path| (path, Start::New)).collect();
        let Ok(plan) = Planner::new(reading).plan::<Infallible>(wires, |_| Ok(Location::default()));
        plan
    }

    fn add(
        &mut self,
        session: Session,
        verdict: Verdict,
        project: Option<&Project>,
        aliases: &Arc<Aliases>,
    ) {
        for (path, start) in session.wires {
            match verdict {
                Verdict::Excluded => self.excluded.push(path),
                Verdict::Undecided => self.undecided.push(path),
                Verdict::Allowed => self.jobs.push(Job {
                    origin: Origin {
                        session: session.name.clone(),
                        agent: path.agent(),
                        project: project.cloned(),
                    },
                    path,
                    start,
                    session: Arc::clone(&session.info),
                    aliases: Arc::clone(aliases),
                }),
            }
        }
    }
}
