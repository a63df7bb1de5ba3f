//! The trace that a record or span belongs to, as far as the journal knows it.

use foldhash::HashMap;

use crate::model::{Event, Place, Stream, Uid};
use crate::store::{Fault, Tx};

#[derive(Clone, Copy)]
pub enum Standing {
    Placed(Place),
    /// Its turn is open, or waits for its parent.
    Unsettled,
    /// It has no turn, or that has no root.
    Unknown,
}

impl Standing {
    pub fn place(self) -> Option<Place> {
        match self {
            Self::Placed(place) => Some(place),
            Self::Unsettled | Self::Unknown => None,
        }
    }
}

/// For one transaction.
#[derive(Default)]
pub struct Places(HashMap<Uid, Standing>);

impl Places {
    pub fn of(&mut self, tx: &Tx<'_>, event: &Event, stream: Stream) -> Result<Standing, Fault> {
        let turn = match &event.turn {
            None if event.is_span() => return Ok(Standing::Placed(Place::root(event.uid()))),
            None => return Ok(Standing::Unknown),
            // Its trace is its own, so a log record need not wait for it to end.
            Some(turn) if stream != Stream::Spans && !turn.delegated => {
                return Ok(Standing::Placed(Place::root(turn.id)));
            }
            Some(turn) => turn.id,
        };
        if let Some(standing) = self.0.get(&turn) {
            return Ok(*standing);
        }
        let standing = match tx.turn(turn)? {
            Some(outline) => outline.place.map_or(Standing::Unsettled, Standing::Placed),
            None => Standing::Unknown,
        };
        self.0.insert(turn, standing);
        Ok(standing)
    }
}
