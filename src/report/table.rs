//! Rows for a terminal.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};

/// The first `texts` columns are on the left, and the rest are numbers.
pub fn write_table(
    mut out: impl Write,
    header: &[&str],
    texts: usize,
    rows: impl Iterator<Item = Vec<String>>,
    total: Option<Vec<String>>,
) -> io::Result<()> {
    let has_total = total.is_some();
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header)
        .add_rows(rows.chain(total));
    for column in table.column_iter_mut().skip(texts) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    let lines: Vec<String> = table.lines().collect();
    let rule = "─".repeat(lines.first().map_or(0, String::len));
    for (at, line) in lines.iter().enumerate() {
        if at == 1 || has_total && at + 1 == lines.len() {
            writeln!(out, "{rule}")?;
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}
