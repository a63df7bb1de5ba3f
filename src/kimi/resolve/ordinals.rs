//! Equal records in one file are different events: concurrent reviews can bill the same counts
//! in the same millisecond.

use serde::{Deserialize, Serialize};

use crate::model::{Fingerprint, Millis};

const MOST_NEIGHBOURS: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ordinals {
    time: Millis,
    seen: Vec<(Fingerprint, u64)>,
}

impl Ordinals {
    /// `fingerprint` with the number of equal neighbours before it.
    pub fn distinct(&mut self, time: Millis, fingerprint: Fingerprint) -> Fingerprint {
        if time != self.time {
            self.time = time;
            self.seen.clear();
        }
        if let Some((_, earlier)) = self.seen.iter_mut().find(|(seen, _)| *seen == fingerprint) {
            *earlier += 1;
            return fingerprint.and_number(*earlier);
        }
        if self.seen.len() == MOST_NEIGHBOURS {
            self.seen.remove(0);
        }
        self.seen.push((fingerprint, 0));
        fingerprint
    }
}
