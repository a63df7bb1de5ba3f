//! What the homes hold, and which of their models have no price.

use std::collections::BTreeMap;

use crate::ingest::{self, Health, Reading};
use crate::kimi::Aliases;
use crate::kimi::wire::Depth;
use crate::model::{Millis, Name, Served, Tokens, subscription};

#[derive(Debug)]
pub struct Findings {
    /// Of each call.
    times: Vec<Millis>,
    /// Calls by model. A subscription's model that an alias names is here before its first call.
    pub unpriced: BTreeMap<Name, u64>,
    /// Of those, each with the stand-in that it has in vain.
    stand_ins: BTreeMap<Name, Name>,
    /// Calls whose model nothing names.
    pub unnamed: u64,
    pub health: Health,
}

impl Findings {
    pub fn of(reading: &Reading) -> Self {
        let (mut times, mut unpriced) = (Vec::new(), BTreeMap::new());
        let health = ingest::survey(reading, Depth::Calls, |_, event| {
            times.push(event.time);
            if let Some(call) = event.call()
                && reading.prices.cost(event).is_none()
            {
                *unpriced.entry(call.model.clone()).or_default() += 1;
            }
        });
        let (prices, now) = (&reading.prices, Millis::now());
        for home in reading.matching_homes() {
            for served in Aliases::read(&home).models() {
                if subscription::last_priced(&served.model).is_some()
                    && prices.of(served, Tokens::default(), now).cost.is_none()
                {
                    unpriced.entry(served.model.clone()).or_default();
                }
            }
        }
        let in_vain = |model: &Name| {
            let like = prices.stand_in(model, now)?;
            let price = prices.of(&Served::by_anyone(model.clone()), Tokens::default(), now);
            price.cost.is_none().then(|| (model.clone(), like.clone()))
        };
        Self {
            stand_ins: unpriced.keys().filter_map(in_vain).collect(),
            times,
            unnamed: unpriced.remove(&Name::unknown()).unwrap_or(0),
            unpriced,
            health,
        }
    }

    /// What is wrong, if an unpriced model has a stand-in already.
    pub fn stand_in_problem(&self, model: &Name) -> Option<String> {
        let like = self.stand_ins.get(model)?;
        Some(format!(
            "its stand-in {like} has no price either, so correct its `like`"
        ))
    }

    pub fn calls(&self) -> u64 {
        self.times.len() as u64
    }

    pub fn calls_since(&self, since: Millis) -> u64 {
        self.times.iter().filter(|time| **time >= since).count() as u64
    }
}

/// Pasted as it is, it makes no call look free.
pub fn override_to_paste(model: &str) -> String {
    let key = toml_edit::Key::new(model);
    let like = subscription::last_priced(model).unwrap_or("A-SIMILAR-MODEL");
    format!(
        "    [prices.{}]\n    like = \"{like}\"  # or else input, output and cache_read, in US dollars per million tokens",
        key.display_repr()
    )
}
