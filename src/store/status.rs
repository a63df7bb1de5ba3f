//! What the journal holds, in numbers.

use serde::Serialize;

use super::{CallTally, Fault, Lane, Meta, QueueState, Tx};
use crate::model::{Losses, Signal};

#[derive(Debug, Default)]
pub struct Contents {
    pub homes: Vec<HomeStatus>,
    pub unreadable: Vec<String>,
    pub losses: Losses,
    pub calls: Vec<CallTally>,
    pub held_calls: u64,
    pub set_aside: u64,
    pub config_problem: Option<String>,
    /// Those of the last run.
    pub queues: Vec<QueueStatus>,
}

#[derive(Debug, Serialize)]
pub struct HomeStatus {
    pub path: String,
    pub wires: u64,
}

#[derive(Debug)]
pub struct QueueStatus {
    pub destination: String,
    pub signal: Signal,
    pub state: QueueState,
    /// For metrics, events and series.
    pub queued: u64,
    pub waiting: u64,
    pub refused: u64,
    pub unpriced: u64,
}

impl Tx<'_> {
    pub fn contents(&self) -> Result<Contents, Fault> {
        let problems = self.get(Meta::READ_PROBLEMS)?.unwrap_or_default();
        let mut losses = self.losses()?;
        losses += problems.losses;
        let homes = "SELECT path, (SELECT count(*) FROM cursors WHERE home = id) AS wires FROM homes WHERE wires > 0";
        let home = |row: &rusqlite::Row<'_>| {
            Ok(HomeStatus {
                path: row.get(0)?,
                wires: row.get(1)?,
            })
        };
        Ok(Contents {
            homes: self.all(homes, [], home)?,
            unreadable: problems.unreadable,
            losses,
            calls: self.tallies()?,
            held_calls: self.number("SELECT count(*) FROM held WHERE is_call", [])?,
            set_aside: self.count_set_aside()?,
            config_problem: self.get(Meta::CONFIG_PROBLEM)?.flatten(),
            queues: self.queue_statuses()?,
        })
    }

    fn queue_statuses(&self) -> Result<Vec<QueueStatus>, Fault> {
        let mut statuses = Vec::new();
        for (queue, destination, signal) in self.queues()? {
            let state = self.queue_state(queue)?;
            if state.is_on {
                statuses.push(QueueStatus {
                    destination,
                    signal,
                    state,
                    queued: self.count_queued(queue, signal)? + self.count_owing(queue)?,
                    waiting: self.lane(queue, Lane::Waiting).count()?,
                    refused: self.lane(queue, Lane::Refused).count()?,
                    unpriced: self.lane(queue, Lane::Unpriced).count()?,
                });
            }
        }
        Ok(statuses)
    }
}
