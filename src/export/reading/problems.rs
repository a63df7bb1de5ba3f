//! What could not be read, for the log and for `status`. Each thing is said once.

use std::collections::{BTreeMap, BTreeSet};

use crate::ingest::{Job, Plan, Scan, Unreadable};
use crate::model::{Fingerprint, FormatChange, Losses};
use crate::store::{Fault, Meta, ReadProblems, Tx};

#[derive(Default)]
pub struct Problems {
    /// By wire, or by the message for a folder.
    unread: BTreeMap<u64, String>,
    /// Those that only a scan shows.
    scan_losses: Losses,
    said: BTreeSet<String>,
    said_changes: BTreeSet<FormatChange>,
}

impl Problems {
    pub fn note_scan(&mut self, scan: &Scan) {
        self.unread.clear();
        self.scan_losses = scan.losses;
        self.note_unreadable(&scan.unreadable);
        scan.notices.iter().for_each(|notice| self.say(notice));
    }

    pub fn note_plan(&mut self, plan: &Plan) {
        for path in plan.jobs.iter().map(|job| &job.path).chain(&plan.excluded) {
            self.unread.remove(&path.id().0);
        }
        // Not logged, since it is normal for a moment.
        for path in &plan.undecided {
            let problem =
                format!("{path} is not read: no state.json says whether its directory is excluded");
            self.unread.insert(path.id().0, problem);
        }
        plan.notices.iter().for_each(|notice| self.say(notice));
    }

    pub fn note_unreadable(&mut self, unreadable: &[Unreadable]) {
        for problem in unreadable {
            let message = problem.to_string();
            let id = match problem {
                Unreadable::Wire(path, _) => path.id().0,
                Unreadable::Folder(_) => Fingerprint::of(&message).0,
            };
            self.say(&message);
            self.unread.insert(id, message);
        }
    }

    pub fn note_skipped_lines(job: &Job, losses: Losses) {
        let before = job
            .start
            .cursor()
            .map_or(0, |cursor| cursor.losses().skipped_lines);
        if losses.skipped_lines > before {
            tracing::warn!(
                "skipped {} damaged line(s) in {}",
                losses.skipped_lines - before,
                job.path
            );
        }
    }

    pub fn count(&self) -> usize {
        self.unread.len()
    }

    /// Writes nothing unless there is news.
    pub fn save(&mut self, tx: &Tx<'_>) -> Result<(), Fault> {
        let mut losses = tx.losses()?;
        losses += self.scan_losses;
        for (sign, warning) in losses.format_changes() {
            if self.said_changes.insert(sign) {
                tracing::warn!("{warning}");
            }
        }
        let unreadable = self.unread.values().cloned().collect();
        tx.set(
            Meta::READ_PROBLEMS,
            &ReadProblems {
                unreadable,
                losses: self.scan_losses,
            },
        )
    }

    fn say(&mut self, warning: &str) {
        if self.said.insert(warning.to_owned()) {
            tracing::warn!("{warning}");
        }
    }
}
