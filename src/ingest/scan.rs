//! Finds every wire of the homes, with its stamp.

use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::HashSet;
use rayon::prelude::*;

use super::Unreadable;
use super::tail::{self, Stamp};
use crate::kimi::homes::has_sessions;
use crate::kimi::layout::{self, WirePath, Wireless, is_absence};
use crate::kimi::wire::peek;
use crate::model::{HomeId, Losses, Millis};

/// A wire's last record is its latest, unless the clock was set back. A wrong time zone does that
/// by less than this.
pub(super) const CLOCK_STEP: Duration = Duration::from_hours(26);

#[derive(Clone, Debug)]
pub struct Found {
    pub path: WirePath,
    pub stamp: Stamp,
}

impl Found {
    /// Whether it may have a record from `time` on. In doubt, it may.
    pub(super) fn reaches(&self, time: Millis) -> bool {
        let Ok((head, tail)) = tail::ends(self.path.file(), self.stamp) else {
            return true;
        };
        let first_line = head.split(|byte| *byte == b'\n').next().unwrap_or_default();
        // A wire that ends before it began has lost its clock, and says nothing by its end.
        let is_sound = |last: &Millis| peek::created(first_line).is_none_or(|first| first <= *last);
        let last = peek::last_time(&tail).filter(|last| *last + CLOCK_STEP < time);
        !last.as_ref().is_some_and(is_sound)
    }
}

#[derive(Debug, Default)]
pub struct Scan {
    pub wires: Vec<Found>,
    pub workspaces: Vec<PathBuf>,
    /// The folder of every session, whether it has a wire yet or not.
    pub sessions: Vec<PathBuf>,
    pub unreadable: Vec<Unreadable>,
    /// A wire of these homes that was not found is gone. Of a home that is away, nothing is known.
    pub whole_homes: HashSet<HomeId>,
    pub losses: Losses,
    /// What to tell the user about homes that are not Kimi Code's.
    pub notices: Vec<String>,
}

pub fn scan(homes: &[PathBuf]) -> Scan {
    let mut scan = Scan::default();
    let listings: Vec<_> = homes
        .iter()
        .map(|home| (home, has_sessions(home), layout::list(home)))
        .collect();
    // Only now that all are listed: whatever a listed fork copied is then within its source's stamp.
    for (home, was_there, listing) in listings {
        let stamps: Vec<_> = listing
            .wires
            .par_iter()
            .with_min_len(512)
            .map(|path| Stamp::of_file(path.file()))
            .collect();
        let present = listing
            .wires
            .iter()
            .zip(&stamps)
            .filter(|(_, stamp)| !stamp.as_ref().is_err_and(is_absence));
        let with_wires: HashSet<_> = present
            .map(|(path, _)| path.session_dir().as_os_str())
            .collect();
        let wireless = listing
            .sessions
            .iter()
            .filter(|dir| !with_wires.contains(dir.as_os_str()));
        scan.note_wireless(home, wireless.map(PathBuf::as_path));
        drop(with_wires);
        for (path, stamp) in listing.wires.into_iter().zip(stamps) {
            match stamp {
                Ok(stamp) => scan.wires.push(Found { path, stamp }),
                Err(error) if is_absence(&error) => {}
                Err(error) => scan.unreadable.push(Unreadable::Wire(path, error)),
            }
        }
        if was_there && listing.errors.is_empty() && has_sessions(home) {
            scan.whole_homes.insert(HomeId::of(home));
        }
        scan.unreadable
            .extend(listing.errors.into_iter().take(1).map(Unreadable::from));
        scan.workspaces.extend(listing.workspaces);
        scan.sessions.extend(listing.sessions);
    }
    scan
}

impl Scan {
    fn note_wireless<'a>(&mut self, home: &Path, sessions: impl Iterator<Item = &'a Path>) {
        let mut is_retired = false;
        for session in sessions {
            match layout::why_wireless(session) {
                Wireless::Unused => {}
                Wireless::Used => self.losses.sessions_without_wires += 1,
                Wireless::Retired => is_retired = true,
            }
        }
        if is_retired {
            self.notices.push(format!(
                "{} is a home of the retired kimi-cli, which we do not read; Kimi Code's is ~/.kimi-code",
                home.display()
            ));
        }
    }
}
