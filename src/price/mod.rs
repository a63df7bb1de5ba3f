//! A call's cost at list prices, or at the user's own. A model is priced by its exact id or not at all.

mod catalogue;
mod subscription;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::event::{Call, Detail, Event, Tokens};
use crate::name::Name;
use crate::time::Millis;

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    /// Has no default: most tokens are cache reads, so any guess would decide the total.
    pub cache_read: f64,
    /// The input rate if absent.
    pub cache_write: Option<f64>,
}

impl Rates {
    pub fn is_valid(&self) -> bool {
        let rates = [
            self.input,
            self.output,
            self.cache_read,
            self.cache_write.unwrap_or(0.0),
        ];
        rates.iter().all(|rate| rate.is_finite() && *rate >= 0.0)
    }

    fn dollars(&self, tokens: Tokens) -> f64 {
        let millionths = tokens.input as f64 * self.input
            + tokens.output as f64 * self.output
            + tokens.cache_read as f64 * self.cache_read
            + tokens.cache_creation as f64 * self.cache_write.unwrap_or(self.input);
        millionths / 1e6
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// Billionths of a dollar, so that sums are exact in any order.
    pub nanos: u64,
    pub source: CostSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CostSource {
    List,
    Override,
}

pub fn dollars(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

/// Whether `model` is an id of the Kimi Code subscription.
pub fn is_subscription(model: &str) -> bool {
    subscription::api_model(model, Millis::EPOCH).is_some()
}

#[derive(Clone, Debug, Default)]
pub struct Prices {
    overrides: BTreeMap<String, Rates>,
}

impl Prices {
    pub fn new(overrides: BTreeMap<String, Rates>) -> Self {
        Self { overrides }
    }

    /// Sets a call's canonical model and cost. Other events stay as they are.
    pub fn apply(&self, event: &mut Event) {
        if let Detail::Call(call) = &mut event.detail {
            call.canonical_model =
                subscription::api_model(&call.model, event.time).map(Name::fixed);
            call.cost = self.cost(call, event.time);
        }
    }

    fn cost(&self, call: &Call, time: Millis) -> Option<Cost> {
        let canonical = call.canonical_model();
        let (dollars, source) = match self
            .overrides
            .get(&*call.model)
            .or(self.overrides.get(&**canonical))
        {
            Some(rates) => (rates.dollars(call.tokens), CostSource::Override),
            None => (
                catalogue::dollars(canonical, call.tokens, time)?,
                CostSource::List,
            ),
        };
        Some(Cost {
            nanos: (dollars * 1e9).round() as u64,
            source,
        })
    }
}
