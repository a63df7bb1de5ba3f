//! What a call costs by some list of prices. It is no fact of the call, so no event holds it.

use strum::IntoStaticStr;

use super::Name;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Price {
    /// The API model behind a subscription's id.
    pub api_model: Option<Name>,
    pub cost: Option<Cost>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    /// Billionths of a dollar, so that sums are exact in any order.
    pub nanos: u64,
    pub source: CostSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CostSource {
    List,
    Override,
    /// Another model's price, by the user's choice.
    StandIn,
}

impl Cost {
    pub fn is_stand_in(self) -> bool {
        self.source == CostSource::StandIn
    }
}

pub fn dollars(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}
