//! Directories whose sessions are left out. Where there is doubt, a session stays out.

use crate::model::{DirectoryId, Fingerprint, Location};

/// One entry of `exclude`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// Of the entry as it is written.
    pub id: DirectoryId,
    /// Its other spellings, and wherever its links lead or have ever led.
    pub targets: Location,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exclusions(pub Vec<Rule>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    Excluded,
    /// There are exclusions, and nothing says yet where the session works.
    Undecided,
}

impl Exclusions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn judge(&self, location: &Location) -> Verdict {
        if self.matching(location).next().is_some() {
            Verdict::Excluded
        } else if location.is_known || self.is_empty() {
            Verdict::Allowed
        } else {
            Verdict::Undecided
        }
    }

    pub fn allow(&self, location: &Location) -> bool {
        self.judge(location) == Verdict::Allowed
    }

    /// Notes in `location` the rules that cover it, so that only their removal brings it back.
    pub fn mark(&self, location: &mut Location) {
        let rules: Vec<_> = self.matching(location).map(|rule| rule.id).collect();
        location.add(rules);
    }

    /// Changes with the rules, and with what they cover.
    pub fn fingerprint(&self) -> Fingerprint {
        let ids = self
            .0
            .iter()
            .flat_map(|rule| rule.targets.directories.iter().chain([&rule.id]));
        ids.fold(Fingerprint::default(), |all, id| all.and_number(id.0))
    }

    fn matching(&self, location: &Location) -> impl Iterator<Item = &Rule> {
        self.0.iter().filter(|rule| {
            let mut targets = rule.targets.directories.iter();
            location.is_under(rule.id) || targets.any(|target| location.is_under(*target))
        })
    }
}
