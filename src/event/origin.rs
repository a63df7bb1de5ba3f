//! Whose events they are.

use serde::{Deserialize, Serialize};

use super::Print;
use crate::name::Name;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub session: Name,
    pub agent: Name,
    /// Kept only while project labels are on.
    pub project: Option<Project>,
    /// Prints of the working directory and its ancestors, so that an exclusion added later
    /// also stops what is already queued.
    pub directories: Vec<Print>,
}

impl Origin {
    pub const MAIN_AGENT: &str = "main";

    pub fn is_main(&self) -> bool {
        self.agent == Self::MAIN_AGENT
    }

    /// The same for one agent of one session, wherever its wire is.
    pub fn owner(&self) -> Print {
        Print::of(&*self.session).and(&*self.agent)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Project {
    pub name: Name,
    pub repository: Option<Repository>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Repository {
    pub name: Name,
    pub owner: Name,
    pub url: Name,
}
