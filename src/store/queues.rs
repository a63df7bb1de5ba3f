//! The queue of each destination and signal, and what is remembered about it.

use super::column::body;
use super::{Fault, Tx, format};
use crate::model::{EndpointId, Fingerprint, Millis, Selection, Signal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueState {
    /// The last run sent this signal to this destination.
    pub is_on: bool,
    pub endpoint: Option<EndpointId>,
    /// Without anything that could be a key.
    pub endpoint_shown: Option<String>,
    /// What its lanes are sorted by.
    pub selection: Selection,
    pub exclusions: Fingerprint,
    /// The last row of arrivals that it has taken in.
    pub admitted: u64,
    /// How often turns had been placed when its waiting spans last tried.
    pub placements: u64,

    pub last_success: Option<Millis>,
    pub last_error: Option<(Millis, String)>,
    /// Items that the endpoint dropped from requests that it accepted.
    pub rejected: u64,
    /// What the endpoint has been found to take in a request.
    pub most_bytes: Option<u64>,
    pub most_items: Option<u64>,
    /// The calls that it has delivered or counted for its present endpoint.
    pub calls: u64,
    /// The same for each endpoint that it had before.
    pub earlier_calls: Vec<(EndpointId, u64)>,
    /// What its unpriced calls were last held against.
    pub reviewed_prices: Option<Fingerprint>,

    /// When metrics were first selected.
    pub counting_since: Option<Millis>,
    pub last_point: Millis,
    /// The time that was last given to the witness.
    pub witnessed: Millis,
    /// Earlier events were counted by the state that this one is a backup of.
    pub counted_before: Millis,
    /// Where the series' points have been going.
    pub counted_for: Option<EndpointId>,
    /// Of the sessions that were excluded when its series were last looked over.
    pub counted_under: Option<Fingerprint>,
    /// Format 1 did not store what a series was sent with.
    pub has_unlabelled_series: bool,
}

impl Default for QueueState {
    fn default() -> Self {
        Self {
            is_on: false,
            endpoint: None,
            endpoint_shown: None,
            selection: Selection::nothing(),
            exclusions: Fingerprint::default(),
            admitted: 0,
            placements: 0,
            last_success: None,
            last_error: None,
            rejected: 0,
            most_bytes: None,
            most_items: None,
            calls: 0,
            earlier_calls: Vec::new(),
            reviewed_prices: None,
            counting_since: None,
            last_point: Millis::EPOCH,
            witnessed: Millis::EPOCH,
            counted_before: Millis::EPOCH,
            counted_for: None,
            counted_under: None,
            has_unlabelled_series: false,
        }
    }
}

impl Tx<'_> {
    /// It begins with the oldest event.
    pub fn add_queue(&self, destination: &str, signal: Signal) -> Result<QueueId, Fault> {
        let sql = "INSERT INTO queues (destination, signal, body) VALUES (?, ?, ?)";
        let state = format::encode(&QueueState::default());
        self.execute(sql, (destination, <&str>::from(signal), state))?;
        Ok(QueueId(self.connection.last_insert_rowid().cast_unsigned()))
    }

    /// Each with its destination and signal.
    pub fn queues(&self) -> Result<Vec<(QueueId, String, Signal)>, Fault> {
        let read =
            |row: &rusqlite::Row<'_>| Ok((row.get(0)?, row.get(1)?, row.get::<_, String>(2)?));
        let rows = self.all("SELECT id, destination, signal FROM queues", [], read)?;
        let parse = |(id, destination, signal): (_, _, String)| {
            Some((id, destination, signal.parse().ok()?))
        };
        Ok(rows.into_iter().filter_map(parse).collect())
    }

    pub fn rename_queue(&self, queue: QueueId, destination: &str) -> Result<(), Fault> {
        let sql = "UPDATE queues SET destination = ?2 WHERE id = ?1 AND destination != ?2";
        self.execute(sql, (queue, destination)).map(drop)
    }

    /// Without it we could not tell what has been sent, so its damage is the whole state's.
    pub fn queue_state(&self, queue: QueueId) -> Result<QueueState, Fault> {
        let state = self.one("SELECT body FROM queues WHERE id = ?", [queue], |row| {
            body(row, 0)
        })?;
        state
            .flatten()
            .ok_or_else(|| Fault::Corrupt("a queue is damaged".to_owned()))
    }

    pub fn update_queue<T>(
        &self,
        queue: QueueId,
        change: impl FnOnce(&mut QueueState) -> T,
    ) -> Result<T, Fault> {
        let mut state = self.queue_state(queue)?;
        let value = change(&mut state);
        let sql = "UPDATE queues SET body = ?2 WHERE id = ?1 AND body != ?2";
        self.execute(sql, (queue, format::encode(&state)))?;
        Ok(value)
    }
}
