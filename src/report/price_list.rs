//! Each model that the wires have, its rates, and where they come from.

use std::collections::BTreeMap;
use std::io::{self, Write};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::grouped;
use super::table::write_table;
use crate::ingest::{self, Health, Reading};
use crate::kimi::wire::Depth;
use crate::model::{Millis, Name, Served, Tokens};
use crate::policy::Prices;

/// Below any tier for long prompts.
const SAMPLE: u64 = 1000;

#[derive(Debug)]
pub struct PriceList {
    /// A model has a row for each provider, and for each run of days at one price.
    rows: Vec<Row>,
    pub health: Health,
}

#[derive(Debug, Serialize)]
struct Row {
    model: Name,
    provider: &'static str,
    /// In UTC.
    first_day: String,
    last_day: String,
    calls: u64,
    #[serde(flatten)]
    quote: Quote,
}

/// In dollars per million tokens.
#[derive(Debug, PartialEq, Serialize)]
struct Quote {
    cost_source: &'static str,
    /// The API model, or the stand-in.
    priced_as: Option<Name>,
    input: Option<f64>,
    output: Option<f64>,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

impl Quote {
    fn new(prices: &Prices, served: &Served, time: Millis) -> Self {
        let rate = |kind: fn(&mut Tokens) -> &mut u64| {
            let mut tokens = Tokens::default();
            *kind(&mut tokens) = SAMPLE;
            let cost = prices.of(served, tokens, time).cost?;
            Some(cost.nanos as f64 / (SAMPLE * 1000) as f64)
        };
        let price = prices.of(served, Tokens::default(), time);
        let has_own_price = price.cost.is_some_and(|cost| !cost.is_stand_in());
        let stand_in = prices
            .stand_in(&served.model, time)
            .filter(|_| !has_own_price);
        Self {
            cost_source: price.cost.map_or("none", |cost| cost.source.into()),
            priced_as: stand_in.cloned().or(price.api_model),
            input: rate(|tokens| &mut tokens.input),
            output: rate(|tokens| &mut tokens.output),
            cache_read: rate(|tokens| &mut tokens.cache_read),
            cache_write: rate(|tokens| &mut tokens.cache_creation),
        }
    }
}

impl PriceList {
    pub fn new(reading: &Reading) -> Self {
        let mut days = BTreeMap::<(Served, Date), (Millis, u64)>::new();
        let health = ingest::survey(reading, Depth::Calls, |_, event| {
            if let Some(call) = event.call() {
                let key = (call.served(), event.time.local(&TimeZone::UTC).date());
                days.entry(key).or_insert((event.time, 0)).1 += 1;
            }
        });
        let mut rows = Vec::<Row>::new();
        for ((served, day), (time, calls)) in days {
            let row = Row {
                quote: Quote::new(&reading.prices, &served, time),
                provider: served.provider_name(),
                model: served.model,
                first_day: day.to_string(),
                last_day: day.to_string(),
                calls,
            };
            match rows.last_mut().filter(|last| last.goes_on_in(&row)) {
                Some(last) => {
                    last.first_day = row.first_day.min(last.first_day.clone());
                    last.last_day = row.last_day.max(last.last_day.clone());
                    last.calls += calls;
                }
                None => rows.push(row),
            }
        }
        Self { rows, health }
    }

    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut out, &serde_json::json!({ "rows": self.rows }))?;
        writeln!(out)
    }

    pub fn write_table(&self, mut out: impl Write) -> io::Result<()> {
        #[rustfmt::skip]
        let header = [
            "model", "provider", "used", "price from",
            "calls", "input", "output", "cache read", "cache write",
        ];
        write_table(&mut out, &header, 4, self.rows.iter().map(Row::cells), None)?;
        writeln!(
            out,
            "\nUS dollars per million tokens. Some lists charge more for long prompts."
        )?;
        if self.rows.iter().any(|row| row.quote.input.is_none()) {
            writeln!(out, "`kimi-otel doctor` shows how to add a price.")?;
        }
        Ok(())
    }
}

impl Row {
    fn goes_on_in(&self, next: &Self) -> bool {
        (&self.model, self.provider, &self.quote) == (&next.model, next.provider, &next.quote)
    }

    fn cells(&self) -> Vec<String> {
        let quote = &self.quote;
        let source = match (&quote.priced_as, quote.input) {
            (Some(model), Some(_)) => format!("{}, as {model}", quote.cost_source),
            (Some(model), None) => format!("none, nor has {model}"),
            (None, _) => quote.cost_source.to_owned(),
        };
        let mut cells = vec![
            self.model.to_string(),
            self.provider.to_owned(),
            format!("{} to {}", self.first_day, self.last_day),
            source,
            grouped(self.calls),
        ];
        let rates = [
            quote.input,
            quote.output,
            quote.cache_read,
            quote.cache_write,
        ];
        cells.extend(rates.map(|rate| rate.map_or("-".to_owned(), |rate| rate.to_string())));
        cells
    }
}
