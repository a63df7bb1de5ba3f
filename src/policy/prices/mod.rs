//! A call's cost at list prices, or at the user's own. A model is priced by its exact id or not at all.

mod catalogue;

use std::collections::BTreeMap;

use serde::Deserialize;

use self::catalogue::Catalogue;
use crate::model::{Cost, CostSource, Event, Millis, Name, Price, Tokens, subscription};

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

#[derive(Clone, Debug, Default)]
pub struct Prices {
    overrides: BTreeMap<String, Rates>,
    catalogue: Catalogue,
}

impl Prices {
    pub fn new(overrides: BTreeMap<String, Rates>) -> Self {
        Self {
            overrides,
            catalogue: Catalogue::default(),
        }
    }

    pub fn of(&self, model: &Name, tokens: Tokens, time: Millis) -> Price {
        let api_model = subscription::api_model(model, time).map(Name::fixed);
        let listed = api_model.as_ref().unwrap_or(model);
        let own = self
            .overrides
            .get(&**model)
            .or(self.overrides.get(&**listed));
        let (dollars, source) = match own {
            Some(rates) => (Some(rates.dollars(tokens)), CostSource::Override),
            None => (
                self.catalogue.dollars(listed, tokens, time),
                CostSource::List,
            ),
        };
        let cost = dollars.map(|dollars| Cost {
            nanos: (dollars * 1e9).round() as u64,
            source,
        });
        Price { api_model, cost }
    }

    /// `None` for a call that has no price, and for any other event.
    pub fn cost(&self, event: &Event) -> Option<Cost> {
        let call = event.call()?;
        self.of(&call.model, call.tokens, event.time).cost
    }
}
