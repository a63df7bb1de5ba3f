//! Equal records in one file are different events: concurrent reviews can bill the same counts
//! in the same millisecond.

use serde::{Deserialize, Serialize};

use crate::event::Print;
use crate::time::Millis;

const MOST_NEIGHBOURS: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mint {
    time: Millis,
    seen: Vec<(Print, u64)>,
}

impl Mint {
    /// `print` with the number of equal neighbours before it.
    pub fn distinct(&mut self, time: Millis, print: Print) -> Print {
        if time != self.time {
            self.time = time;
            self.seen.clear();
        }
        if let Some((_, earlier)) = self.seen.iter_mut().find(|(seen, _)| *seen == print) {
            *earlier += 1;
            return print.and_number(*earlier);
        }
        if self.seen.len() == MOST_NEIGHBOURS {
            self.seen.remove(0);
        }
        self.seen.push((print, 0));
        print
    }
}
