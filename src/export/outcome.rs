//! What a bridge tells the command around it.

use super::{Delivery, Status};
use crate::model::Signal;
use crate::store::StoreError;

#[derive(Clone, Copy, Debug)]
pub enum Progress {
    Read {
        bytes: u64,
        of: u64,
    },
    Sent {
        items: u64,
    },
    /// The catch-up is journalled, and `run` goes on to follow.
    Following,
}

pub enum Ending {
    Stopped(Box<Outcome>),
    /// The settings have changed, and a new bridge is to go on.
    Outdated,
}

#[derive(Debug)]
pub struct Outcome {
    pub deliveries: Vec<Delivery>,
    pub status: Status,
    /// Files and folders that this bridge could not read.
    pub unread: usize,
    /// Stopped before the wires were read to their ends.
    pub interrupted: bool,
}

impl Outcome {
    /// Everything was read, and all that was ready was acknowledged.
    pub fn is_complete(&self) -> bool {
        let is_delivered = |delivery: &Delivery| delivery.drained && delivery.totals.refused == 0;
        !self.interrupted && self.unread == 0 && self.deliveries.iter().all(is_delivered)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BridgeError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(
        "the exporter of {signal} for {destination} has crashed, which is a bug; nothing is lost by starting again"
    )]
    Died { signal: Signal, destination: String },
}
