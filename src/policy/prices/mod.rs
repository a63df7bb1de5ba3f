//! A call's cost at list prices, or at the user's own. A model is priced by its exact id or not at all.

mod catalogue;
mod own;

use std::collections::BTreeMap;

use serde::Deserialize;

use self::catalogue::Catalogue;
pub use self::own::{BadPrice, Schedule, Terms};
use crate::model::{
    Cost, CostSource, Event, Fingerprint, Millis, Name, Price, Served, Tokens, subscription,
};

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
    fn is_valid(&self) -> bool {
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
    own: BTreeMap<String, Schedule>,
    catalogue: Catalogue,
}

impl Prices {
    pub fn new(own: BTreeMap<String, Schedule>) -> Self {
        Self {
            own,
            catalogue: Catalogue::default(),
        }
    }

    /// The user's rates come first, then the list's, and a stand-in only where there are neither.
    pub fn of(&self, served: &Served, tokens: Tokens, time: Millis) -> Price {
        let stand_in = || {
            let model = self.stand_in(&served.model, time)?.clone();
            let provider = served.provider.clone();
            let mut like = Served { model, provider };
            let (dollars, _) = self.dollars(&like, tokens, time).or_else(|| {
                like.provider = None;
                self.dollars(&like, tokens, time)
            })?;
            Some((dollars, CostSource::StandIn))
        };
        let found = self.dollars(served, tokens, time).or_else(stand_in);
        Price {
            api_model: api_model(&served.model, time),
            cost: found.map(|(dollars, source)| Cost {
                nanos: (dollars * 1e9).round() as u64,
                source,
            }),
        }
    }

    /// `None` for a call that has no price, and for any other event.
    pub fn cost(&self, event: &Event) -> Option<Cost> {
        let call = event.call()?;
        self.of(&call.served(), call.tokens, event.time).cost
    }

    /// The model that the user has named to stand in for `model`.
    pub fn stand_in(&self, model: &Name, time: Millis) -> Option<&Name> {
        self.terms(model, time).find_map(|terms| match terms {
            Terms::Like(other) => Some(other),
            Terms::Rates(_) => None,
        })
    }

    /// Changes whenever a call may have gained a price.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(env!("PRICES_BUILD")).and(format!("{:?}", self.own))
    }

    fn dollars(&self, served: &Served, tokens: Tokens, time: Millis) -> Option<(f64, CostSource)> {
        for terms in self.terms(&served.model, time) {
            if let Terms::Rates(rates) = terms {
                return Some((rates.dollars(tokens), CostSource::Override));
            }
        }
        let listed = api_model(&served.model, time).map(Served::by_anyone);
        let listed = listed.as_ref().unwrap_or(served);
        let dollars = self.catalogue.dollars(listed, tokens, time)?;
        Some((dollars, CostSource::List))
    }

    /// Under the model, and then under its API model.
    fn terms(&self, model: &str, time: Millis) -> impl Iterator<Item = &Terms> {
        let names = [Some(model), subscription::api_model(model, time)];
        let under = move |name: Option<&str>| self.own.get(name?)?.at(time);
        names.map(under).into_iter().flatten()
    }
}

fn api_model(model: &str, time: Millis) -> Option<Name> {
    subscription::api_model(model, time).map(Name::fixed)
}
