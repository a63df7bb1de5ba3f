//! Asks `genai-prices` for Moonshot's rates while building. Opening its whole catalogue takes
//! 40 ms and 19 MiB, which a user of Kimi models should not pay at every start.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};

const PROVIDER: &str = "moonshotai";

fn main() -> Result<(), Box<dyn Error>> {
    let provider = Calculator::bundled()
        .find_provider(Some(PROVIDER), None)?
        .ok_or("no Moonshot prices")?;
    let mut table = String::from("&[\n");
    for model in provider.models().map(|model| model.id()) {
        let per_million = |keys: &[UsageKey]| {
            let usage: Usage = keys.iter().map(|key| (key.clone(), 1e6)).collect();
            let request = PriceRequest::new(model, &usage).with_provider_id(PROVIDER);
            genai_prices::calculate(&request).map(|price| price.total_price)
        };
        // The crate's input count includes the cache.
        let input = per_million(&[UsageKey::INPUT_TOKENS])?;
        let output = per_million(&[UsageKey::OUTPUT_TOKENS])?;
        let read = per_million(&[UsageKey::INPUT_TOKENS, UsageKey::CACHE_READ_TOKENS])?;
        let write = per_million(&[UsageKey::INPUT_TOKENS, UsageKey::CACHE_WRITE_TOKENS])?;
        writeln!(
            table,
            "({model:?}, Rates {{ input: {input:?}, output: {output:?}, \
             cache_read: {read:?}, cache_write: Some({write:?}) }}),"
        )?;
    }
    fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join("moonshot_rates.rs"),
        table + "]",
    )?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
