//! Homes, sessions, agents and projects: whose events are, and where that session worked.

use std::path::{Path, PathBuf};

use super::column::body;
use super::{Fault, Meta, Tx, format};
use crate::model::{
    AgentKey, HomeId, Location, Millis, Name, Origin, Project, ProjectId, SessionKey,
};

/// All that is known of an event from outside it.
#[derive(Debug)]
pub struct Source {
    pub origin: Origin,
    pub location: Location,
    pub home: HomeId,
    /// When its home was first read.
    pub home_seen: Millis,
}

impl Tx<'_> {
    pub fn put_home(&self, path: &Path, now: Millis) -> Result<(), Fault> {
        let values = (HomeId::of(path), path.to_string_lossy(), now);
        self.execute("INSERT OR IGNORE INTO homes VALUES (?, ?, ?)", values)
            .map(drop)
    }

    pub fn homes(&self) -> Result<Vec<(HomeId, PathBuf)>, Fault> {
        self.all("SELECT id, path FROM homes ORDER BY id", [], |row| {
            Ok((row.get(0)?, row.get::<_, String>(1)?.into()))
        })
    }

    /// Without a `project`, the session keeps the one that it has.
    pub fn put_session(
        &self,
        key: SessionKey,
        home: HomeId,
        location: &Location,
        project: Option<&Project>,
    ) -> Result<(), Fault> {
        // A home that has been moved is as old as it was at its old place.
        let inherit = "UPDATE homes SET first_seen = old.first_seen
            FROM (SELECT first_seen FROM sessions JOIN homes ON homes.id = home WHERE sessions.id = ?1) AS old
            WHERE id = ?2 AND old.first_seen < homes.first_seen";
        self.execute(inherit, (key, home))?;
        project
            .map(|project| self.put_project(project))
            .transpose()?;
        let sql = "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET home = ?2, project = coalesce(?3, project), location = ?4
            WHERE home != ?2 OR project IS NOT coalesce(?3, project) OR location != ?4";
        self.execute(
            sql,
            (
                key,
                home,
                project.map(Project::id),
                format::encode(location),
            ),
        )
        .map(drop)
    }

    pub(super) fn put_project(&self, project: &Project) -> Result<(), Fault> {
        let values = (project.id(), format::encode(project));
        self.execute("INSERT OR IGNORE INTO projects VALUES (?, ?)", values)
            .map(drop)
    }

    pub fn put_agent(&self, origin: &Origin) -> Result<(), Fault> {
        let values = (
            origin.agent_key(),
            origin.session_key(),
            &*origin.session,
            &*origin.agent,
        );
        self.execute("INSERT OR IGNORE INTO agents VALUES (?, ?, ?, ?)", values)
            .map(drop)
    }

    /// Of a session that is new, or whose row is damaged, nothing is known.
    pub fn location(&self, session: SessionKey) -> Result<Location, Fault> {
        let stored = self.one(
            "SELECT location FROM sessions WHERE id = ?",
            [session],
            |row| body(row, 0),
        )?;
        Ok(stored.flatten().unwrap_or_default())
    }

    /// Whether it is stored, with nothing that says where it works.
    pub fn is_unlocated(&self, session: SessionKey) -> Result<bool, Fault> {
        let is_stored = self.number("SELECT 1 FROM sessions WHERE id = ?", [session])? > 0;
        Ok(is_stored && !self.location(session)?.is_known)
    }

    pub fn session_keys(&self) -> Result<Vec<SessionKey>, Fault> {
        self.all("SELECT id FROM sessions", [], |row| row.get(0))
    }

    /// Those that have events.
    pub fn named_sessions(&self) -> Result<Vec<SessionKey>, Fault> {
        self.all("SELECT DISTINCT session FROM agents", [], |row| row.get(0))
    }

    pub fn put_location(&self, session: SessionKey, location: &Location) -> Result<(), Fault> {
        let sql = "UPDATE sessions SET location = ?2 WHERE id = ?1 AND location != ?2";
        self.execute(sql, (session, format::encode(location)))
            .map(drop)
    }

    pub fn project(&self, id: ProjectId) -> Result<Option<Project>, Fault> {
        Ok(self
            .one("SELECT body FROM projects WHERE id = ?", [id], |row| {
                body(row, 0)
            })?
            .flatten())
    }

    /// Its name is gone from the file after [`super::Store::scrub`].
    pub fn erase_project(&self, session: SessionKey) -> Result<(), Fault> {
        let sql = "UPDATE sessions SET project = NULL WHERE id = ? AND project IS NOT NULL";
        if self.execute(sql, [session])? > 0 {
            self.set(Meta::NEEDS_SCRUB, &true)?;
        }
        Ok(())
    }

    pub(super) fn drop_unused_projects(&self) -> Result<(), Fault> {
        let sql = "DELETE FROM projects WHERE id NOT IN (SELECT project FROM sessions WHERE project IS NOT NULL)";
        self.execute(sql, []).map(drop)
    }

    pub fn source(&self, agent: AgentKey) -> Result<Option<Source>, Fault> {
        let sql = "SELECT session_name, name, projects.body, location, first_seen, home FROM agents
            JOIN sessions ON sessions.id = session JOIN homes ON homes.id = home
            LEFT JOIN projects ON projects.id = project WHERE agents.id = ?";
        self.one(sql, [agent], |row| {
            let name = |column| row.get::<_, String>(column).map(|name| Name::new(&name));
            Ok(Source {
                origin: Origin {
                    session: name(0)?,
                    agent: name(1)?,
                    project: body(row, 2)?,
                },
                location: body(row, 3)?.unwrap_or_default(),
                home: row.get(5)?,
                home_seen: row.get(4)?,
            })
        })
    }
}
