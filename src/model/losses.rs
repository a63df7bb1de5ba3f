//! What a reader could not make sense of, so that low totals never look complete.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Losses {
    pub skipped_lines: u64,
    pub unread_steps: u64,
    pub odd_usages: u64,
    pub odd_times: u64,
    pub turns_without_calls: u64,
    pub unknown_versions: u64,
    pub sessions_without_wires: u64,
}

/// A sign that Kimi Code's format is not the one that we know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FormatChange {
    UnreadSteps,
    OddUsages,
    OddTimes,
    TurnsWithoutCalls,
    UnknownVersions,
    SessionsWithoutWires,
}

impl Losses {
    pub fn count(&self, sign: FormatChange) -> u64 {
        match sign {
            FormatChange::UnreadSteps => self.unread_steps,
            FormatChange::OddUsages => self.odd_usages,
            FormatChange::OddTimes => self.odd_times,
            FormatChange::TurnsWithoutCalls => self.turns_without_calls,
            FormatChange::UnknownVersions => self.unknown_versions,
            FormatChange::SessionsWithoutWires => self.sessions_without_wires,
        }
    }

    /// Each sign that was seen, with what to tell the user.
    pub fn format_changes(&self) -> impl Iterator<Item = (FormatChange, String)> {
        FormatChange::iter()
            .filter(|sign| self.count(*sign) > 0)
            .map(|sign| {
                let what = match sign {
                    FormatChange::UnreadSteps => {
                        "finished step(s) have no usage that we understand"
                    }
                    FormatChange::OddUsages => {
                        "call(s) lack a token count, or have one that we do not know"
                    }
                    FormatChange::OddTimes => "record(s) have no time in milliseconds",
                    FormatChange::TurnsWithoutCalls => "completed turn(s) have no call",
                    FormatChange::UnknownVersions => {
                        "wire(s) have a major version that we do not know"
                    }
                    FormatChange::SessionsWithoutWires => "session(s) have no wire",
                };
                let warning = format!(
                    "{} {what}, so totals may be wrong; unless the files are damaged, \
                 Kimi Code's format has changed and kimi-otel needs an upgrade",
                    self.count(sign)
                );
                (sign, warning)
            })
    }
}

impl AddAssign for Losses {
    fn add_assign(&mut self, other: Self) {
        self.skipped_lines += other.skipped_lines;
        self.unread_steps += other.unread_steps;
        self.odd_usages += other.odd_usages;
        self.odd_times += other.odd_times;
        self.turns_without_calls += other.turns_without_calls;
        self.unknown_versions += other.unknown_versions;
        self.sessions_without_wires += other.sessions_without_wires;
    }
}
