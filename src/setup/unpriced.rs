//! What the homes hold, and which of their models have no price.

use std::collections::BTreeMap;

use crate::ingest::{self, Health, Reading};
use crate::kimi::wire::Depth;
use crate::model::{Millis, Name, subscription};

#[derive(Debug)]
pub struct Findings {
    /// Of each call.
    times: Vec<Millis>,
    /// Calls by model.
    pub unpriced: BTreeMap<Name, u64>,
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
        Self {
            times,
            unnamed: unpriced.remove(&Name::unknown()).unwrap_or(0),
            unpriced,
            health,
        }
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
