//! What a report's rows are.

use foldhash::HashMap;
use jiff::tz::TimeZone;
use smol_str::ToSmolStr;
use strum::{Display, IntoStaticStr};

use crate::model::{Detail, Event, Name, Origin};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, clap::ValueEnum)]
#[strum(serialize_all = "snake_case")]
pub enum Grouping {
    Day,
    /// From Monday, as in 2027-W01
    Week,
    Month,
    Model,
    Session,
    /// The name of the session's folder
    Project,
    /// With its subfolders and worktrees
    Repository,
    /// The agent's id, such as `main` or `agent-0`
    Agent,
    /// The agent's profile, such as `coder`
    Profile,
    /// Tool calls, which have no tokens of their own
    Tool,
}

/// What the keys need beside the event.
pub struct Keys<'a> {
    pub zone: &'a TimeZone,
    /// By session.
    pub repositories: HashMap<Name, Name>,
}

impl Grouping {
    pub fn is_time(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }
}

impl Keys<'_> {
    pub fn of(&self, by: Grouping, origin: &Origin, event: &Event) -> Name {
        let date = || event.time.local(self.zone).date();
        let project = || origin.project.as_ref().map(|project| &project.name);
        let name = match (by, &event.detail) {
            (Grouping::Day, _) => return Name::new(&date().to_smolstr()),
            (Grouping::Week, _) => return Name::new(&date().strftime("%G-W%V").to_smolstr()),
            (Grouping::Month, _) => return Name::new(&date().strftime("%Y-%m").to_smolstr()),
            (Grouping::Model, Detail::Call(call)) => Some(&call.model),
            (Grouping::Model, Detail::Tool(run)) => run.tool.model.as_ref(),
            (Grouping::Tool, Detail::Tool(run)) => Some(&run.tool.name),
            (Grouping::Model | Grouping::Tool, _) => None,
            (Grouping::Session, _) => Some(&origin.session),
            (Grouping::Project, _) => project(),
            (Grouping::Repository, _) => self.repositories.get(&origin.session).or(project()),
            (Grouping::Agent, _) => Some(&origin.agent),
            (Grouping::Profile, _) => event.agent_name.as_ref(),
        };
        name.cloned().unwrap_or(Name::unknown())
    }
}
