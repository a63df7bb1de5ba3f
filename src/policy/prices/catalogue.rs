//! List prices from `genai-prices`, without its prefix and substring matching.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use genai_prices::{PriceCalculation, PriceRequest, Usage, UsageKey};

use super::Rates;
use crate::model::{Millis, Name, Served, Tokens, provider};

const MOONSHOT: &[(&str, Rates)] = include!(concat!(env!("OUT_DIR"), "/moonshot_rates.rs"));

/// Remembers which vendor lists each model, since finding that out is most of the work.
#[derive(Clone, Debug, Default)]
pub struct Catalogue(Arc<Mutex<HashMap<Served, Option<Name>>>>);

impl Catalogue {
    /// A known provider's own list is the only one for it. Otherwise the model's maker's is taken.
    pub fn dollars(&self, served: &Served, tokens: Tokens, time: Millis) -> Option<f64> {
        let model = &served.model;
        let is_moonshots = match served.provider.as_deref() {
            Some(id) => id == provider::MOONSHOT,
            None => model.starts_with("kimi") || model.starts_with("moonshot"),
        };
        if is_moonshots || model.is_unknown() {
            let (_, rates) = MOONSHOT.iter().find(|(id, _)| *model == *id)?;
            return Some(rates.dollars(tokens));
        }
        let mut vendors = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let vendor = vendors
            .entry(served.clone())
            .or_insert_with(|| vendor(model, served.provider.as_deref(), time))
            .clone()?;
        drop(vendors);
        calculate(model, Some(&vendor), tokens, time).map(|price| price.total_price)
    }
}

fn vendor(model: &str, provider: Option<&str>, time: Millis) -> Option<Name> {
    let find = |name: &str| calculate(name, provider, Tokens::default(), time);
    let listed = find(model)?;
    let name = without_snapshot_date(model);
    let matches = |name: &str| find(name).is_some_and(|other| other.model_id == listed.model_id);
    // A rule that also takes the name with nonsense appended is not one for this exact name.
    let is_exact = listed.model_id.eq_ignore_ascii_case(name)
        || matches(name) && !matches(&format!("{name}~"));
    is_exact.then(|| Name::new(&listed.provider_id))
}

fn calculate(
    model: &str,
    vendor: Option<&str>,
    tokens: Tokens,
    time: Millis,
) -> Option<PriceCalculation> {
    let usage = Usage::from([
        (UsageKey::INPUT_TOKENS, tokens.total_input() as f64),
        (UsageKey::OUTPUT_TOKENS, tokens.output as f64),
        (UsageKey::CACHE_READ_TOKENS, tokens.cache_read as f64),
        (UsageKey::CACHE_WRITE_TOKENS, tokens.cache_creation as f64),
    ]);
    let request = PriceRequest::new(model, &usage).with_timestamp(time);
    let request = vendor
        .into_iter()
        .fold(request, PriceRequest::with_provider_id);
    genai_prices::calculate(&request).ok()
}

/// `claude-sonnet-4-5-20250929` is a snapshot of `claude-sonnet-4-5`.
fn without_snapshot_date(model: &str) -> &str {
    ["-20250929".len(), "-2025-09-29".len()]
        .into_iter()
        .filter_map(|length| model.split_at_checked(model.len().checked_sub(length)?))
        .find(|(_, suffix)| {
            suffix
                .strip_prefix('-')
                .is_some_and(|d| d.parse::<jiff::civil::Date>().is_ok())
        })
        .map_or(model, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLION_EACH: Tokens = Tokens {
        input: 1_000_000,
        output: 1_000_000,
        cache_read: 1_000_000,
        cache_creation: 0,
    };

    fn dollars(model: &str, tokens: Tokens, time: Millis) -> Option<f64> {
        Catalogue::default().dollars(&Served::by_anyone(Name::new(model)), tokens, time)
    }

    fn price(model: &str) -> Option<f64> {
        dollars(model, MILLION_EACH, Millis::new(1_798_000_000_000))
            .map(|d| (d * 1e6).round() / 1e6)
    }

    #[test]
    fn cached_tokens_are_not_charged_as_input() {
        assert_eq!(price("kimi-k3"), Some(18.3));
        assert_eq!(price("gpt-4.1-mini"), Some(2.1));
    }

    #[test]
    fn only_exact_names_and_their_snapshots_have_a_price() {
        assert!(price("claude-sonnet-4-5").is_some());
        assert_eq!(
            price("claude-sonnet-4-5-20250929"),
            price("claude-sonnet-4-5")
        );
        assert!(price("claude-sonnet-4-20250514").is_some());
        for model in [
            "kimi-k2.5-distilled",
            "claude-sonnet-4-5-mine",
            "kimi-for-coding",
            "unknown",
            "",
        ] {
            assert_eq!(price(model), None, "{model}");
        }
    }

    #[test]
    fn every_provider_that_we_know_is_in_the_catalogue() {
        let listed = genai_prices::Calculator::bundled().providers();
        let listed: Vec<_> = listed.map(|provider| provider.id()).collect();
        for id in provider::ids() {
            assert!(listed.contains(&id), "{id}");
        }
    }

    /// Fails if an update of the crate gives a Moonshot model tiers or dated prices.
    #[test]
    fn the_built_in_rates_equal_the_crate_at_any_size_and_date() {
        let mut random = fastrand::Rng::with_seed(1);
        for (model, _) in MOONSHOT.iter().cycle().take(1_000) {
            let [input, output, cache_read, cache_creation] =
                [(); 4].map(|()| random.u64(..400_000));
            let tokens = Tokens {
                input,
                output,
                cache_read,
                cache_creation,
            };
            let time = Millis::new(random.u64(1_750_000_000_000..1_900_000_000_000));
            let theirs = calculate(model, None, tokens, time).unwrap().total_price;
            assert!(
                (dollars(model, tokens, time).unwrap() - theirs).abs() < 1e-12,
                "{model}"
            );
        }
    }
}
