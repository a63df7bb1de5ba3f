//! Many events' increments, added up before they meet the stored series.

use foldhash::HashMap;

use super::{Amounts, Labelling, Measure, SeriesKey, Shares, increments};
use crate::model::{Cost, Event, Millis, Origin};

#[derive(Debug, Default)]
pub struct Sums(pub HashMap<SeriesKey, Sum>);

/// Either part is empty if there is none of it.
#[derive(Debug, Default)]
pub struct Sum {
    pub earliest: Millis,
    /// From well before we began to count.
    pub history: Amounts,
    pub recent: Amounts,
    /// Of `recent`, for a series without a session label.
    pub shares: Shares,
}

impl Sum {
    pub fn is_empty(&self) -> bool {
        self.is_only_withheld() && self.shares.withheld.is_empty()
    }

    pub(super) fn is_only_withheld(&self) -> bool {
        self.history.is_empty() && self.recent.is_empty()
    }
}

impl Sums {
    pub fn add(
        &mut self,
        origin: &Origin,
        event: &Event,
        cost: Option<Cost>,
        labelling: Labelling,
        is_history: bool,
    ) {
        increments(
            origin,
            event,
            cost,
            labelling,
            |key, amounts| match is_history {
                true => raise(&mut self.of(key, event).history, amounts),
                false => self.add_recent(key, origin, event, amounts),
            },
        );
    }

    /// Only the cost, of a call that was counted without it.
    pub fn add_late(&mut self, origin: &Origin, event: &Event, cost: Cost, labelling: Labelling) {
        increments(origin, event, Some(cost), labelling, |key, amounts| {
            if matches!(key.measure, Measure::Cost(_)) {
                self.add_recent(key, origin, event, amounts);
            }
        });
    }

    fn add_recent(&mut self, key: SeriesKey, origin: &Origin, event: &Event, amounts: &[u64]) {
        let is_shared = key.session.is_none();
        let sum = self.of(key, event);
        raise(&mut sum.recent, amounts);
        if is_shared {
            sum.shares.count(origin.session_key(), amounts);
        }
    }

    fn of(&mut self, key: SeriesKey, event: &Event) -> &mut Sum {
        self.0.entry(key).or_insert_with(|| Sum {
            earliest: event.time,
            ..Sum::default()
        })
    }
}

/// Stops at what an OTLP integer can hold.
pub(super) fn raise(values: &mut Amounts, amounts: &[u64]) {
    values.resize(amounts.len(), 0);
    for (value, amount) in values.iter_mut().zip(amounts) {
        *value = value.saturating_add(*amount).min(i64::MAX.cast_unsigned());
    }
}

pub(super) fn lower(values: &mut Amounts, amounts: &[u64]) {
    for (value, amount) in values.iter_mut().zip(amounts) {
        *value = value.saturating_sub(*amount);
    }
}

pub(super) fn difference(more: &[u64], less: &[u64]) -> Amounts {
    more.iter()
        .zip(less)
        .map(|(more, less)| more.saturating_sub(*less))
        .collect()
}
