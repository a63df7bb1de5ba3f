//! A report as a table, JSON or CSV.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};
use serde_json::{Map, Value, json};

use super::{Grouping, Report, Totals, ratio};
use crate::model;

impl Report {
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let rows: Vec<_> = self
            .rows
            .iter()
            .map(|(key, totals)| self.fields(Some(key), totals))
            .collect();
        serde_json::to_writer_pretty(
            &mut out,
            &json!({ "totals": self.fields(None, &self.totals), "rows": rows }),
        )?;
        writeln!(out)
    }

    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(out);
        csv.write_record(self.fields(Some(""), &Totals::default()).keys())?;
        for (key, totals) in &self.rows {
            let cell = |(name, value): (String, Value)| match value {
                Value::String(text) => without_formula(text),
                Value::Null => String::new(),
                _ if name == "cost_usd" && totals.is_all_unpriced() => String::new(),
                number => number
                    .as_f64()
                    .filter(|_| number.is_f64())
                    .map_or_else(|| number.to_string(), |n| n.to_string()),
            };
            csv.write_record(self.fields(Some(key), totals).into_iter().map(cell))?;
        }
        csv.flush()
    }

    fn fields(&self, key: Option<&str>, totals: &Totals) -> Map<String, Value> {
        let common = [
            ("calls", json!(totals.calls)),
            ("input_tokens", json!(totals.tokens.input)),
            ("output_tokens", json!(totals.tokens.output)),
            ("cache_read_tokens", json!(totals.tokens.cache_read)),
            ("cache_creation_tokens", json!(totals.tokens.cache_creation)),
            ("cache_hit_rate", json!(totals.cache_hit_rate())),
            ("cost_usd", json!(model::dollars(totals.cost_nanos))),
            ("unpriced_calls", json!(totals.unpriced_calls)),
        ];
        let of_tools = (self.by == Grouping::Tool).then(|| {
            [
                ("failures", json!(totals.failures)),
                ("duration_ms", json!(totals.duration_ms)),
            ]
        });
        let fields = key
            .map(|key| (self.by.into(), json!(key)))
            .into_iter()
            .chain(common)
            .chain(of_tools.into_iter().flatten());
        fields
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }

    pub fn write_table(&self, mut out: impl Write) -> io::Result<()> {
        let is_tools = self.by == Grouping::Tool;
        let header: &[&str] = if is_tools {
            &["calls", "failed", "failure rate", "total time"]
        } else {
            &[
                "calls",
                "input",
                "output",
                "cache read",
                "cache write",
                "cache hit",
                "cost*",
            ]
        };
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header([self.by.into()].iter().chain(header));
        for (key, totals) in self
            .rows
            .iter()
            .map(|(key, totals)| (&**key, totals))
            .chain([("total", &self.totals)])
        {
            let (tokens, mut row) = (totals.tokens, vec![key.to_owned(), grouped(totals.calls)]);
            if is_tools {
                let seconds = format!("{:.1} s", totals.duration_ms as f64 / 1e3);
                row.extend([
                    grouped(totals.failures),
                    percent(ratio(totals.failures, totals.calls)),
                    seconds,
                ]);
            } else {
                row.extend(
                    [
                        tokens.input,
                        tokens.output,
                        tokens.cache_read,
                        tokens.cache_creation,
                    ]
                    .map(grouped),
                );
                row.extend([percent(totals.cache_hit_rate()), money(totals)]);
            }
            table.add_row(row);
        }
        table
            .column_iter_mut()
            .skip(1)
            .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        let lines: Vec<String> = table.lines().collect();
        let rule = "─".repeat(lines.first().map_or(0, String::len));
        for (at, line) in lines.iter().enumerate() {
            if at == 1 || at + 1 == lines.len() {
                writeln!(out, "{rule}")?;
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        if !is_tools {
            writeln!(
                out,
                "\n* An estimate at list prices, or your own. A subscription is not billed by the token."
            )?;
        }
        if self.totals.unpriced_calls > 0 {
            writeln!(
                out,
                "  {} unpriced call(s) are not in it; `kimi-otel doctor` shows how to add a price.",
                grouped(self.totals.unpriced_calls)
            )?;
        }
        Ok(())
    }
}

/// A spreadsheet runs a cell that starts with one of these.
fn without_formula(text: String) -> String {
    if text
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    {
        format!("'{text}")
    } else {
        text
    }
}

pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub fn percent(rate: Option<f64>) -> String {
    rate.map_or("-".to_owned(), |rate| format!("{:.1}%", rate * 100.0))
}

pub fn money(totals: &Totals) -> String {
    let dollars = model::dollars(totals.cost_nanos);
    let cost = if dollars < 1.0 && dollars > 0.0 {
        format!("${dollars:.4}")
    } else {
        format!("${dollars:.2}")
    };
    match totals.unpriced_calls {
        0 => cost,
        _ if totals.is_all_unpriced() => "unpriced".to_owned(),
        unpriced => format!("{cost} + {} unpriced", grouped(unpriced)),
    }
}
