//! Sums over calls, or over tool calls.

use std::ops::AddAssign;

use crate::model::{Cost, Detail, Event, Tokens, ToolOutcome};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub calls: u64,
    pub tokens: Tokens,
    /// Of the calls that have a price.
    pub cost_nanos: u64,
    pub unpriced_calls: u64,
    /// Those that have another model's price, and their share of the cost.
    pub stand_in_calls: u64,
    pub stand_in_nanos: u64,
    /// Of tools.
    pub failures: u64,
    pub duration_ms: u64,
}

impl Totals {
    pub fn of_call(tokens: Tokens, cost: Option<Cost>) -> Self {
        let stand_in = cost.filter(|cost| cost.is_stand_in());
        Self {
            calls: 1,
            tokens,
            cost_nanos: cost.map_or(0, |cost| cost.nanos),
            unpriced_calls: cost.is_none().into(),
            stand_in_calls: stand_in.is_some().into(),
            stand_in_nanos: stand_in.map_or(0, |cost| cost.nanos),
            ..Self::default()
        }
    }

    /// `cost` is that of a call, if it has a price.
    pub fn add(&mut self, event: &Event, cost: Option<Cost>) {
        *self += match &event.detail {
            Detail::Call(call) => Self::of_call(call.tokens, cost),
            Detail::Tool(run) => Self {
                calls: 1,
                duration_ms: run.duration_ms,
                failures: (run.outcome != ToolOutcome::Success).into(),
                ..Self::default()
            },
            _ => return,
        };
    }

    pub fn all_tokens(&self) -> u64 {
        self.tokens.total_input().saturating_add(self.tokens.output)
    }

    /// The share of input that was read from the cache.
    pub fn cache_hit_rate(&self) -> Option<f64> {
        ratio(self.tokens.cache_read, self.tokens.total_input())
    }

    pub fn is_all_unpriced(&self) -> bool {
        self.calls > 0 && self.unpriced_calls == self.calls
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        // Named one by one, so that a new field cannot be left out.
        let Self {
            calls,
            tokens,
            cost_nanos,
            unpriced_calls,
            stand_in_calls,
            stand_in_nanos,
            failures,
            duration_ms,
        } = other;
        for (sum, amount) in [
            (&mut self.calls, calls),
            (&mut self.tokens.input, tokens.input),
            (&mut self.tokens.output, tokens.output),
            (&mut self.tokens.cache_read, tokens.cache_read),
            (&mut self.tokens.cache_creation, tokens.cache_creation),
            (&mut self.cost_nanos, cost_nanos),
            (&mut self.unpriced_calls, unpriced_calls),
            (&mut self.stand_in_calls, stand_in_calls),
            (&mut self.stand_in_nanos, stand_in_nanos),
            (&mut self.failures, failures),
            (&mut self.duration_ms, duration_ms),
        ] {
            *sum = sum.saturating_add(amount);
        }
    }
}

pub fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
