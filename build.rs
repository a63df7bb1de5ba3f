//! Works out what every start would otherwise pay for.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};
use xxhash_rust::xxh3::Xxh3;

const PROVIDER: &str = "moonshotai";

/// All that decides what a cursor holds.
const READER: [&str; 3] = ["src/model", "src/kimi", "src/ingest"];

/// With the catalogue, all that decides which calls have a list price.
const PRICES: [&str; 3] = ["src/model", "src/policy/prices", "Cargo.lock"];

fn main() -> Result<(), Box<dyn Error>> {
    println!(
        "cargo::rustc-env=READER_BUILD={:08x}",
        hash_all(&READER)?.digest() >> 32
    );
    let mut prices = hash_all(&PRICES)?;
    // An install without `--locked` can take a newer catalogue than the lock file has.
    for provider in Calculator::bundled().providers() {
        prices.update(provider.id().as_bytes());
        provider
            .models()
            .for_each(|model| prices.update(model.id().as_bytes()));
    }
    println!("cargo::rustc-env=PRICES_BUILD={:016x}", prices.digest());
    write_rates()
}

fn hash_all(paths: &[&str]) -> io::Result<Xxh3> {
    let mut hash = Xxh3::new();
    for path in paths.iter().map(Path::new).filter(|path| path.exists()) {
        hash_sources(path, &mut hash)?;
        println!("cargo::rerun-if-changed={}", path.display());
    }
    Ok(hash)
}

fn hash_sources(path: &Path, hash: &mut Xxh3) -> io::Result<()> {
    if path.is_file() {
        return fs::read(path).map(|source| hash.update(&source));
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut children = entries.collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children
        .iter()
        .try_for_each(|child| hash_sources(child, hash))
}

/// Opening the whole catalogue of `genai-prices` takes 40 ms and 19 MiB, which a user of Kimi
/// models should not pay.
fn write_rates() -> Result<(), Box<dyn Error>> {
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
    Ok(())
}
