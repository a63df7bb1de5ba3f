//! Many events' increments, added up before they meet the stored series.

use std::sync::Once;
use std::time::Duration;

use foldhash::HashMap;

use super::{Amounts, Labelling, Series, SeriesKey, increments};
use crate::event::{Event, Origin};
use crate::time::Millis;

/// What happened this long before we began to count is history.
const RECENT: Duration = Duration::from_hours(1);

#[derive(Debug, Default)]
pub struct Sums(HashMap<SeriesKey, Sum>);

#[derive(Debug)]
pub struct Sum {
    earliest: Millis,
    history: Amounts,
    recent: Amounts,
}

impl Sums {
    /// `counting_since` is when this event's home was first seen with metrics on.
    pub fn add(
        &mut self,
        origin: &Origin,
        event: &Event,
        labelling: Labelling,
        counting_since: Millis,
    ) {
        for (key, amounts) in increments(origin, event, labelling) {
            let new = || Sum {
                earliest: event.time,
                history: Vec::new(),
                recent: Vec::new(),
            };
            let sum = self.0.entry(key).or_insert_with(new);
            let is_history = event.time < counting_since - RECENT;
            raise(
                if is_history {
                    &mut sum.history
                } else {
                    &mut sum.recent
                },
                &amounts,
            );
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SeriesKey, &Sum)> {
        self.0.iter()
    }
}

impl Sum {
    pub fn added_to(&self, stored: Option<Series>, key: &SeriesKey, now: Millis) -> Series {
        let mut series = stored.unwrap_or_else(|| Series::new(key.clone(), self.earliest.min(now)));
        if !self.history.is_empty() {
            static NOTICE: Once = Once::new();
            if series.was_sent() {
                NOTICE.call_once(|| tracing::info!("some older usage goes out only as logs: its counters were sent already, and would spike"));
            }
            series.add_history(&self.history);
        }
        if !self.recent.is_empty() {
            series.add(&self.recent, now);
        }
        series
    }
}

/// Stops at what an OTLP integer can hold.
pub(super) fn raise(values: &mut Amounts, amounts: &[u64]) {
    values.resize(amounts.len(), 0);
    for (value, amount) in values.iter_mut().zip(amounts) {
        *value = value.saturating_add(*amount).min(i64::MAX.cast_unsigned());
    }
}
