//! A report as a table, JSON or CSV.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::table::write_table;
use super::{Grouping, Report, Row, Totals, ratio};
use crate::model::{self, Name};

const CALL_COLUMNS: [&str; 7] = [
    "calls",
    "input",
    "output",
    "cache read",
    "cache write",
    "cache hit",
    "cost*",
];
const TOOL_COLUMNS: [&str; 4] = ["calls", "failed", "failure rate", "total time"];

impl Report {
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let rows: Vec<_> = self
            .rows
            .iter()
            .map(|row| self.fields(Some(row), &row.totals))
            .collect();
        serde_json::to_writer_pretty(
            &mut out,
            &json!({ "totals": self.fields(None, &self.totals), "rows": rows }),
        )?;
        writeln!(out)
    }

    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(out);
        let blank = Row {
            keys: vec![Name::default(); self.by.len()],
            ..Row::default()
        };
        csv.write_record(self.fields(Some(&blank), &blank.totals).keys())?;
        for row @ Row { totals, .. } in &self.rows {
            let cell = |(name, value): (String, Value)| match value {
                Value::String(text) => without_formula(text),
                Value::Null => String::new(),
                _ if name == "cost_usd" && totals.is_all_unpriced() => String::new(),
                number => number
                    .as_f64()
                    .filter(|_| number.is_f64())
                    .map_or_else(|| number.to_string(), |n| n.to_string()),
            };
            csv.write_record(self.fields(Some(row), totals).into_iter().map(cell))?;
        }
        csv.flush()
    }

    fn fields(&self, row: Option<&Row>, totals: &Totals) -> Map<String, Value> {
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
        let of_tools = self.by.contains(&Grouping::Tool).then(|| {
            [
                ("failures", json!(totals.failures)),
                ("duration_ms", json!(totals.duration_ms)),
            ]
        });
        let stand_in = (
            "stand_in_cost_usd",
            json!(model::dollars(totals.stand_in_nanos)),
        );
        let text = |(name, value): (&'static str, &Name)| (name, json!(value));
        let keys = row.into_iter().flat_map(|row| self.keys(row));
        // Columns that came later are last, so that a spreadsheet's references hold.
        let fields = keys
            .map(text)
            .chain(common)
            .chain(of_tools.into_iter().flatten())
            .chain([stand_in])
            .chain(row.into_iter().flat_map(|row| self.details(row)).map(text));
        fields
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }

    fn keys<'r>(&self, row: &'r Row) -> impl Iterator<Item = (&'static str, &'r Name)> {
        self.by.iter().map(<&str>::from).zip(&row.keys)
    }

    /// What a session's row has beside its keys.
    fn details<'r>(&self, row: &'r Row) -> impl Iterator<Item = (&'static str, &'r Name)> {
        let all = [("date", Grouping::Day), ("project", Grouping::Project)];
        let is_shown = |by| self.by.contains(&Grouping::Session) && !self.by.contains(&by);
        let all = all.into_iter().zip(&row.began);
        all.filter_map(move |((name, by), value)| is_shown(by).then_some((name, value)))
    }

    pub fn write_table(&self, mut out: impl Write) -> io::Result<()> {
        let is_tools = self.by.contains(&Grouping::Tool);
        let mut header: Vec<&str> = self.by.iter().map(Into::into).collect();
        header.extend(self.details(&Row::default()).map(|(name, _)| name));
        let texts = header.len();
        header.extend(if is_tools {
            &TOOL_COLUMNS[..]
        } else {
            &CALL_COLUMNS
        });
        let numbers = if is_tools { tool_cells } else { call_cells };
        let rows = self.rows.iter().map(|row| {
            let texts = self.keys(row).chain(self.details(row));
            let texts = texts.map(|(_, text)| text.to_string());
            texts.chain(numbers(&row.totals)).collect()
        });
        let mut total = vec!["total".to_owned()];
        total.resize(texts, String::new());
        total.extend(numbers(&self.totals));
        write_table(&mut out, &header, texts, rows, Some(total))?;
        if !is_tools {
            writeln!(
                out,
                "\n* An estimate at list prices, or your own. A subscription is not billed by the token."
            )?;
        }
        if self.totals.stand_in_calls > 0 {
            writeln!(
                out,
                "  {} call(s) have another model's price as a stand-in; `kimi-otel prices` says whose.",
                grouped(self.totals.stand_in_calls)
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

fn call_cells(totals: &Totals) -> Vec<String> {
    let tokens = totals.tokens;
    let counts = [
        totals.calls,
        tokens.input,
        tokens.output,
        tokens.cache_read,
        tokens.cache_creation,
    ];
    let rest = [percent(totals.cache_hit_rate()), money(totals)];
    counts.map(grouped).into_iter().chain(rest).collect()
}

fn tool_cells(totals: &Totals) -> Vec<String> {
    vec![
        grouped(totals.calls),
        grouped(totals.failures),
        percent(ratio(totals.failures, totals.calls)),
        format!("{:.1} s", totals.duration_ms as f64 / 1e3),
    ]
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

fn amount(nanos: u64) -> String {
    let dollars = model::dollars(nanos);
    if dollars < 1.0 && dollars > 0.0 {
        format!("${dollars:.4}")
    } else {
        format!("${dollars:.2}")
    }
}

pub fn money(totals: &Totals) -> String {
    let cost = amount(totals.cost_nanos);
    let cost = match totals.stand_in_nanos {
        _ if totals.stand_in_calls == 0 => cost,
        all if all == totals.cost_nanos => format!("{cost} (stand-in)"),
        some => format!("{cost} ({} stand-in)", amount(some)),
    };
    match totals.unpriced_calls {
        0 => cost,
        _ if totals.is_all_unpriced() => "unpriced".to_owned(),
        unpriced => format!("{cost} + {} unpriced", grouped(unpriced)),
    }
}
