//! Stacked bars by day and model, as SVG. The style sheet gives it its colours.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use maud::{Markup, html};

use crate::model::Name;
use crate::report::Totals;

const MOST_DAYS: usize = 120;
const FEWEST_DAYS: i64 = 14;
const MOST_DAY_LABELS: usize = 8;
const MOST_GRID_STEPS: f64 = 5.0;
/// The style sheet has `.model-0` to this. Further models share the last.
const LAST_COLOUR: usize = 6;

const VIEW_BOX: &str = "0 0 560 220";
/// The edges of the area that the bars stand in. The labels are outside it.
const LEFT: f64 = 60.0;
const RIGHT: f64 = 540.0;
const TOP: f64 = 8.0;
const BOTTOM: f64 = 188.0;
const TICK: f64 = 4.0;
/// Of a day's width.
const BAR_SHARE: f64 = 0.76;

pub type Daily = BTreeMap<Date, BTreeMap<Name, Totals>>;

pub fn swatch(rank: usize) -> Markup {
    html! { span class={ "swatch " (colour(rank)) } {} }
}

/// `models` are in the order of their colours.
pub fn bars(
    daily: &Daily,
    models: &[&Name],
    value: fn(&Totals) -> f64,
    label: fn(f64) -> String,
) -> Markup {
    let days = days(daily);
    let stack = |day| {
        let amount = |model: &&Name| daily.get(day)?.get(*model).map(value);
        let amounts = models.iter().map(|model| amount(model).unwrap_or(0.0));
        amounts.collect()
    };
    let stacks: Vec<Vec<f64>> = days.iter().map(stack).collect();
    let totals = stacks.iter().map(|stack| stack.iter().sum());
    let highest = totals.fold(0.0, f64::max);
    if !highest.is_normal() {
        return html! { p.note { "Nothing to draw." } };
    }
    let scale = Scale {
        ceiling: highest * 1.05,
        day_width: (RIGHT - LEFT) / days.len() as f64,
    };
    html! {
        svg viewBox=(VIEW_BOX) {
            (amount_axis(&scale, label))
            (day_axis(&scale, &days))
            @for (day, stack) in stacks.iter().enumerate() { (bar(&scale, day, stack)) }
        }
    }
}

/// Those to draw, oldest first, with the idle ones.
fn days(daily: &Daily) -> Vec<Date> {
    let (Some(first), Some(last)) = (daily.keys().next(), daily.keys().next_back()) else {
        return Vec::new();
    };
    let first = last.saturating_sub((FEWEST_DAYS - 1).days()).min(*first);
    let backwards = last.series(-1.day()).take_while(|day| *day >= first);
    let mut days: Vec<_> = backwards.take(MOST_DAYS).collect();
    days.reverse();
    days
}

struct Scale {
    /// The amount at the top edge.
    ceiling: f64,
    day_width: f64,
}

impl Scale {
    /// The middle of a day.
    fn x(&self, day: usize) -> f64 {
        rounded(LEFT + (day as f64 + 0.5) * self.day_width)
    }

    fn y(&self, amount: f64) -> f64 {
        rounded(BOTTOM - amount / self.ceiling * (BOTTOM - TOP))
    }
}

fn amount_axis(scale: &Scale, label: fn(f64) -> String) -> Markup {
    let step = round_step(scale.ceiling / MOST_GRID_STEPS);
    let amounts = (0..=(scale.ceiling / step) as u32).map(|steps| f64::from(steps) * step);
    html! {
        line x1=(LEFT) x2=(LEFT) y1=(TOP) y2=(BOTTOM) {}
        @for amount in amounts {
            @let y = scale.y(amount);
            line x1=(LEFT - TICK) x2=(RIGHT) y1=(y) y2=(y) {}
            text.amount x=(LEFT - 2.0 * TICK) y=(y) { (label(amount)) }
        }
    }
}

fn day_axis(scale: &Scale, days: &[Date]) -> Markup {
    let step = days.len().div_ceil(MOST_DAY_LABELS).max(1);
    html! {
        @for (day, date) in days.iter().enumerate().step_by(step) {
            @let x = scale.x(day);
            line x1=(x) x2=(x) y1=(BOTTOM) y2=(BOTTOM + TICK) {}
            text.day x=(x) y=(BOTTOM + 2.0 * TICK) { (date.strftime("%b %-d")) }
        }
    }
}

/// `stack` has an amount for each model.
fn bar(scale: &Scale, day: usize, stack: &[f64]) -> Markup {
    let width = rounded(scale.day_width * BAR_SHARE);
    let x = rounded(scale.x(day) - width / 2.0);
    let mut total = 0.0;
    let mut blocks = Vec::new();
    for (rank, amount) in stack.iter().enumerate() {
        let bottom = scale.y(total);
        total += amount;
        let top = scale.y(total);
        if top < bottom {
            blocks.push((rank, top, rounded(bottom - top)));
        }
    }
    html! {
        @for (rank, y, height) in blocks {
            rect class=(colour(rank)) x=(x) y=(y) width=(width) height=(height) {}
        }
    }
}

fn colour(rank: usize) -> String {
    format!("model-{}", rank.min(LAST_COLOUR))
}

/// 1, 2 or 5 times a power of ten.
fn round_step(at_least: f64) -> f64 {
    let power = 10_f64.powf(at_least.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
    steps.find(|step| *step >= at_least).unwrap_or(10.0 * power)
}

/// Keeps the page short.
fn rounded(coordinate: f64) -> f64 {
    (coordinate * 10.0).round() / 10.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_shows_its_last_days_on_a_round_grid() {
        let model = Name::fixed("k3");
        let days = Date::constant(2026, 1, 1).series(1.day()).take(200);
        let usage = |day| (day, [(model.clone(), Totals::default())].into());
        let daily: Daily = days.map(usage).collect();
        let draw = |value| bars(&daily, &[&model], value, |y| y.to_string()).into_string();
        let svg = draw(|_| 700.0);
        assert_eq!(svg.matches("<rect").count(), MOST_DAYS);
        assert!(svg.contains(">Mar 22<") && svg.contains(">600<") && !svg.contains(">800<"));
        assert!(draw(|_| 0.0).contains("Nothing to draw"));
    }
}
