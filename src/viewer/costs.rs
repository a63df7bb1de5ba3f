//! Every amount of money on a page comes from here. Each is a [`Totals`], which knows how much of
//! it is unpriced or priced by a stand-in, so that whatever prints it can say so.

use crate::model::{Cost, Detail, Event, Tokens};
use crate::policy::Prices;
use crate::report::Totals;

#[derive(Clone, Copy)]
pub struct Costs<'r>(pub &'r Prices);

impl Costs<'_> {
    pub fn of(self, event: &Event) -> Option<Cost> {
        self.0.cost(event)
    }

    /// Nothing, for an event that is not a call.
    pub fn totals(self, event: &Event) -> Totals {
        as_totals(event, self.of(event))
    }

    /// How much less the call would have cost with `missed` more of its input read from the cache.
    pub fn of_miss(self, event: &Event, missed: u64) -> Totals {
        let hit = self.with_tokens(event, |tokens| {
            // What is missed is written to the cache again, where a provider charges for that.
            let written = missed.min(tokens.cache_creation);
            let uncached = (missed - written).min(tokens.input);
            tokens.cache_creation -= written;
            tokens.input -= uncached;
            tokens.cache_read = tokens.cache_read.saturating_add(written + uncached);
        });
        as_totals(event, less(self.of(event), hit))
    }

    /// What the call's cached input, other input and output cost. They add up to its cost, also
    /// where a rate depends on the size of the input.
    pub fn by_kind(self, event: &Event) -> [Totals; 3] {
        let cached = self.with_tokens(event, |tokens| {
            (tokens.input, tokens.cache_creation, tokens.output) = (0, 0, 0);
        });
        let (input, all) = (self.of_input(event).cost, self.of(event));
        [cached, less(input, cached), less(all, input)].map(|cost| as_totals(event, cost))
    }

    pub fn of_input(self, event: &Event) -> InputCost<'_> {
        InputCost {
            event,
            cost: self.with_tokens(event, |tokens| tokens.output = 0),
        }
    }

    fn with_tokens(self, event: &Event, change: impl FnOnce(&mut Tokens)) -> Option<Cost> {
        let mut event = event.clone();
        if let Detail::Call(call) = &mut event.detail {
            change(&mut call.tokens);
        }
        self.of(&event)
    }
}

/// What a call's input cost, cached or not.
pub struct InputCost<'e> {
    event: &'e Event,
    cost: Option<Cost>,
}

impl InputCost<'_> {
    /// Of so many of its tokens, at their average price.
    pub fn share(&self, tokens: u64) -> Totals {
        let all = self
            .event
            .call()
            .map_or(0, |call| call.tokens.total_input());
        let part = tokens.min(all) as f64 / all.max(1) as f64;
        let share = self.cost.map(|cost| Cost {
            nanos: (cost.nanos as f64 * part).round() as u64,
            ..cost
        });
        as_totals(self.event, share)
    }
}

fn less(cost: Option<Cost>, part: Option<Cost>) -> Option<Cost> {
    cost.zip(part).map(|(cost, part)| Cost {
        nanos: cost.nanos.saturating_sub(part.nanos),
        ..cost
    })
}

fn as_totals(event: &Event, cost: Option<Cost>) -> Totals {
    let mut totals = Totals::default();
    if event.call().is_some() {
        totals.add(event, cost);
    }
    totals
}
