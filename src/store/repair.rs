//! Makes damaged rows of arrivals and of lanes again, from the events.

use strum::IntoEnumIterator;

use super::column::body;
use super::format::{self, Announced, stream_bit};
use super::{Entry, Fault, Lane, QueueId, Tx};
use crate::model::{Event, Fingerprint, Signal};

impl Tx<'_> {
    /// The events in the range of `row` that no sound row has.
    pub(super) fn rebuild_arrivals(&self, row: u64) -> Result<Vec<Announced>, Fault> {
        let mut listed = Vec::new();
        self.arrivals(0, |_, arrivals| {
            listed.extend(arrivals.into_iter().flatten().map(|(key, _)| key));
            Ok(())
        })?;
        listed.sort_unstable();
        let unlisted = |row: &rusqlite::Row<'_>| {
            let key = row.get(0)?;
            let event = if listed.binary_search(&key).is_ok() {
                None
            } else {
                body::<Event>(row, 1)?
            };
            Ok(event.map(|event| (key, event.streams().map(stream_bit).sum())))
        };
        let sql = "SELECT key, events.body FROM arrivals JOIN events ON key BETWEEN first AND last
            WHERE id = ? AND NOT is_forgotten ORDER BY key";
        let arrivals: Vec<Announced> = self
            .all(sql, [row], unlisted)?
            .into_iter()
            .flatten()
            .collect();
        self.execute(
            "UPDATE arrivals SET body = ? WHERE id = ?",
            (format::encode(&arrivals), row),
        )?;
        self.set_aside("list of arrivals", Fingerprint(row))?;
        Ok(arrivals)
    }

    /// Puts back the entries that a damaged block of a lane may have had. Records and spans that had
    /// been delivered then go twice, so counters get theirs only if there is no doubt which they were.
    /// False if none was damaged.
    pub(super) fn refill_lanes(&self, queue: QueueId) -> Result<bool, Fault> {
        if self.number("SELECT 1 FROM lost_blocks", [])? == 0 {
            return Ok(false);
        }
        let Some((.., signal)) = self.queues()?.into_iter().find(|(id, ..)| *id == queue) else {
            return Ok(false);
        };
        // Or an entry that is put back here would come a second time.
        self.admit(queue, signal)?;
        let mut any_lost = false;
        for lane in Lane::iter() {
            for lost in self.lane(queue, lane).take_lost()? {
                any_lost = true;
                let mut missing = Vec::new();
                self.each_arrived(0, signal, |entries| {
                    missing.extend(
                        entries
                            .iter()
                            .filter(|entry| lost.positions.contains(&entry.position)),
                    );
                    Ok(())
                })?;
                missing.sort_by_key(|entry: &Entry| entry.position);
                let positions: Vec<_> = missing.iter().map(|entry| entry.position).collect();
                let mut present = Vec::new();
                for other in Lane::iter() {
                    present.extend(
                        self.lane(queue, other)
                            .find::<Entry>(&positions)?
                            .iter()
                            .map(|entry| entry.position),
                    );
                }
                present.sort_unstable();
                missing.retain(|entry| present.binary_search(&entry.position).is_err());
                // Late costs have no arrivals. A log's comes back when its call is repeated.
                let is_of_late = matches!(lane, Lane::Unpriced | Lane::Due);
                let had_late = is_of_late || Entry::is_before_its_key(lost.positions.start);
                if signal != Signal::Metrics || !had_late && missing.len() as u64 == lost.count {
                    let into = if is_of_late { Lane::Queued } else { lane };
                    self.lane(queue, into).insert(&missing)?;
                }
            }
        }
        Ok(any_lost)
    }
}
