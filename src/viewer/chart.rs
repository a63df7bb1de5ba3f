//! Stacked bars by day and model, as SVG. The style sheet recolours its text and lines.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::{Span, ToSpan};
use maud::{Markup, PreEscaped, html};
use plotters::prelude::*;

use crate::name::Name;
use crate::report::Totals;

const MOST_DAYS: usize = 120;
const FEWEST_DAYS: i64 = 14;
/// The same as `.model-0` and so on in the style sheet. Further models share the last.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0x4f, 0x7c, 0xf7),
    RGBColor(0x1f, 0xb3, 0x9a),
    RGBColor(0xf0, 0xa2, 0x2e),
    RGBColor(0xa8, 0x6c, 0xe8),
    RGBColor(0xe8, 0x63, 0x7c),
    RGBColor(0x5c, 0xb8, 0xe6),
    RGBColor(0x94, 0x9c, 0xab),
];

pub type Daily = BTreeMap<Date, BTreeMap<Name, Totals>>;

pub fn swatch(rank: usize) -> Markup {
    html! { span class={ "swatch model-" (rank.min(COLOURS.len() - 1)) } {} }
}

/// `models` are in the order of their colours.
pub fn bars(
    daily: &Daily,
    models: &[&Name],
    value: fn(&Totals) -> f64,
    label: fn(f64) -> String,
) -> Markup {
    let mut svg = String::new();
    match draw(&mut svg, daily, models, value, label) {
        Some(()) => PreEscaped(svg),
        None => html! { p.note { "Nothing to draw." } },
    }
}

fn draw(
    svg: &mut String,
    daily: &Daily,
    models: &[&Name],
    value: fn(&Totals) -> f64,
    label: fn(f64) -> String,
) -> Option<()> {
    let last = *daily.keys().next_back()?;
    let first = (*daily.keys().next()?).min(last.saturating_sub((FEWEST_DAYS - 1).days()));
    let mut days: Vec<_> = last
        .series(Span::new().days(-1))
        .take_while(|day| *day >= first)
        .take(MOST_DAYS)
        .collect();
    days.reverse();
    let amount = |day: &Date, model: &Name| {
        daily
            .get(day)
            .and_then(|models| models.get(model))
            .map_or(0.0, value)
    };
    let highest = days
        .iter()
        .map(|day| models.iter().map(|model| amount(day, model)).sum())
        .fold(0.0, f64::max);
    (highest > 0.0).then_some(())?;

    let area = SVGBackend::with_string(svg, (560, 220)).into_drawing_area();
    let mut builder = ChartBuilder::on(&area);
    builder
        .margin(8)
        .margin_right(20)
        .x_label_area_size(24)
        .y_label_area_size(52);
    let mut chart = builder
        .build_cartesian_2d(-0.5..days.len() as f64 - 0.5, 0.0..highest * 1.05)
        .ok()?;
    let day_label = |x: &f64| {
        days.get(*x as usize)
            .map(|day| day.strftime("%b %-d").to_string())
            .unwrap_or_default()
    };
    let mut mesh = chart.configure_mesh();
    mesh.disable_x_mesh()
        .max_light_lines(0)
        .set_all_tick_mark_size(4)
        .x_labels(8)
        .y_labels(5)
        .label_style(("sans-serif", 14));
    mesh.x_label_formatter(&day_label)
        .y_label_formatter(&|y| label(*y))
        .draw()
        .ok()?;
    for (x, day) in days.iter().enumerate() {
        let (x, mut top) = (x as f64, 0.0);
        let stack = models
            .iter()
            .enumerate()
            .filter(|(_, model)| amount(day, model) > 0.0)
            .map(|(rank, model)| {
                let bottom = top;
                top += amount(day, model);
                Rectangle::new(
                    [(x - 0.38, bottom), (x + 0.38, top)],
                    COLOURS[rank.min(COLOURS.len() - 1)].filled(),
                )
            });
        chart.draw_series(stack).ok()?;
    }
    area.present().ok()
}
