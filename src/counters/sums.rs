//! Many events' increments, added up before they meet the stored series.

use foldhash::HashMap;

use super::{Amounts, Labelling, SeriesKey, increments};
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
        increments(origin, event, cost, labelling, |key, amounts| {
            let new = || Sum {
                earliest: event.time,
                ..Sum::default()
            };
            let sum = self.0.entry(key).or_insert_with(new);
            raise(
                if is_history {
                    &mut sum.history
                } else {
                    &mut sum.recent
                },
                amounts,
            );
        });
    }
}

/// Stops at what an OTLP integer can hold.
pub(super) fn raise(values: &mut Amounts, amounts: &[u64]) {
    values.resize(amounts.len(), 0);
    for (value, amount) in values.iter_mut().zip(amounts) {
        *value = value.saturating_add(*amount).min(i64::MAX.cast_unsigned());
    }
}

pub(super) fn difference(more: &[u64], less: &[u64]) -> Amounts {
    more.iter()
        .zip(less)
        .map(|(more, less)| more.saturating_sub(*less))
        .collect()
}
