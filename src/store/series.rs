//! Each destination's counters.

use foldhash::HashSet;

use super::column::body;
use super::{Fault, QueueId, Tx, format};
use crate::counters::{Activity, Ruling, Series, SeriesKey, Sum};
use crate::model::{Fingerprint, Millis, SessionKey};

/// Before every id, as SQLite orders them.
const START: Fingerprint = Fingerprint(i64::MIN.cast_unsigned());

fn number(activity: Activity) -> u8 {
    match activity {
        Activity::Silent => 0,
        Activity::Repeating => 1,
        Activity::Owing => 2,
        Activity::Withheld => 3,
    }
}

impl Tx<'_> {
    /// False if the sum's history was dropped, because the series has been sent.
    pub fn add_to_series(
        &self,
        queue: QueueId,
        key: &SeriesKey,
        sum: &Sum,
        now: Millis,
    ) -> Result<bool, Fault> {
        if sum.is_empty() {
            return Ok(true);
        }
        let sql = "SELECT body FROM series WHERE queue = ? AND id = ?";
        let stored = self.one(sql, (queue, key.id()), |row| body(row, 0))?;
        if let Some(None) = stored {
            self.set_aside("series", key.id())?;
        }
        let known = stored
            .flatten()
            .map_or_else(|| self.revive(queue, key), |series| Ok(Some(series)))?;
        let mut series = known.unwrap_or_else(|| Series::new(key.clone(), sum.earliest.min(now)));
        let is_whole = series.add(sum, now);
        self.put_series(queue, &series).map(|()| is_whole)
    }

    /// Of a series that is forgotten. If its session goes on, it must not fall.
    pub(super) fn keep_values(&self, queue: QueueId, series: Series) -> Result<(), Fault> {
        let id = series.key.id();
        if let Some(values) = series.without_labels() {
            let sql = "INSERT OR REPLACE INTO forgotten_series VALUES (?, ?, ?)";
            self.execute(sql, (queue, id, format::encode(&values)))?;
        }
        Ok(())
    }

    fn revive(&self, queue: QueueId, key: &SeriesKey) -> Result<Option<Series>, Fault> {
        // As format 1 left it, if it was forgotten before the first run after an upgrade.
        let unlabelled = SeriesKey {
            shared: Fingerprint::default(),
            temporality: Default::default(),
            ..key.clone()
        };
        let sql = "DELETE FROM forgotten_series WHERE queue = ? AND id IN (?, ?) RETURNING body";
        let found = self.all(sql, (queue, key.id(), unlabelled.id()), |row| body(row, 0))?;
        let values: Option<Series> = found.into_iter().flatten().next();
        Ok(values.map(|values| Series {
            key: key.clone(),
            ..values
        }))
    }

    /// Whether it is stored just so.
    pub fn has_series(&self, queue: QueueId, series: &Series) -> Result<bool, Fault> {
        let sql = "SELECT 1 FROM series WHERE queue = ? AND id = ? AND body = ?";
        Ok(self.number(sql, (queue, series.key.id(), format::encode(series)))? > 0)
    }

    /// Takes what these sessions have added, and what is not yet shown, out of the series that all share.
    pub(super) fn forget_shares(&self, sessions: &HashSet<SessionKey>) -> Result<(), Fault> {
        let sql = "SELECT queue, body FROM series WHERE session IS NULL AND activity > 0";
        let read = |row: &rusqlite::Row<'_>| Ok((row.get(0)?, body::<Series>(row, 1)?));
        for (queue, series) in self.all(sql, [], read)? {
            let Some(mut series) = series else { continue };
            let mut own = series.shares.sessions();
            own.retain(|session| sessions.contains(session));
            for session in &own {
                _ = series.rule(*session, Ruling::Forget, series.changed);
            }
            if series.is_empty() && series.activity() == Activity::Silent {
                self.drop_series(queue, series.key.id())?;
            } else if !own.is_empty() {
                self.put_series(queue, &series)?;
            }
        }
        Ok(())
    }

    pub fn put_series(&self, queue: QueueId, series: &Series) -> Result<(), Fault> {
        let (key, activity) = (&series.key, series.activity());
        if key.repeat_of.is_some() && activity == Activity::Silent {
            return self.drop_series(queue, key.id());
        }
        let session = key.session.as_deref().map(SessionKey::of);
        let values = (
            queue,
            key.id(),
            number(activity),
            session,
            format::encode(series),
        );
        self.execute(
            "INSERT OR REPLACE INTO series VALUES (?, ?, ?, ?, ?)",
            values,
        )
        .map(drop)
    }

    pub fn drop_series(&self, queue: QueueId, id: Fingerprint) -> Result<(), Fault> {
        self.execute("DELETE FROM series WHERE queue = ? AND id = ?", (queue, id))
            .map(drop)
    }

    pub fn drop_all_series(&self, queue: QueueId) -> Result<(), Fault> {
        self.execute("DELETE FROM forgotten_series WHERE queue = ?", [queue])?;
        self.execute("DELETE FROM series WHERE queue = ?", [queue])
            .map(drop)
    }

    /// A page of the series that are not silent, by id.
    pub fn unsettled_series(
        &self,
        queue: QueueId,
        after: Option<Fingerprint>,
        limit: usize,
    ) -> Result<Vec<Series>, Fault> {
        let sql = "SELECT id, body FROM series INDEXED BY series_active
            WHERE activity > 0 AND queue = ? AND id > ? ORDER BY id LIMIT ?";
        self.page(sql, queue, after, limit)
    }

    pub fn all_series(
        &self,
        queue: QueueId,
        after: Option<Fingerprint>,
        limit: usize,
    ) -> Result<Vec<Series>, Fault> {
        let sql = "SELECT id, body FROM series WHERE queue = ? AND id > ? ORDER BY id LIMIT ?";
        self.page(sql, queue, after, limit)
    }

    /// A damaged series is dropped, and starts again from zero as any counter may.
    fn page(
        &self,
        sql: &str,
        queue: QueueId,
        after: Option<Fingerprint>,
        limit: usize,
    ) -> Result<Vec<Series>, Fault> {
        let read = |row: &rusqlite::Row<'_>| Ok((row.get(0)?, body::<Series>(row, 1)?));
        let rows = self.all(sql, (queue, after.unwrap_or(START), limit), read)?;
        let mut damaged = rows
            .iter()
            .filter(|(_, series)| series.is_none())
            .peekable();
        if damaged.peek().is_none() {
            return Ok(rows.into_iter().filter_map(|(_, series)| series).collect());
        }
        for (id, _) in damaged {
            self.drop_series(queue, *id)?;
            self.set_aside("series", *id)?;
        }
        self.page(sql, queue, after, limit)
    }

    pub fn count_owing(&self, queue: QueueId) -> Result<u64, Fault> {
        let sql = "SELECT count(*) FROM series INDEXED BY series_active WHERE activity > 0 AND queue = ? AND activity = ?";
        self.number(sql, (queue, number(Activity::Owing)))
    }
}
