//! Stacked bars by day and model.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use maud::{Markup, html};

use super::{Scale, nothing};
use crate::model::Name;
use crate::report::Totals;

const MOST_DAYS: usize = 120;
/// So many have room for a value each. Of more, only the highest gets one.
const FEWEST_DAYS: usize = 14;
/// The style sheet has `.model-0` to this. Further models share the last.
const LAST_COLOUR: usize = 6;

pub type Daily<'m> = BTreeMap<Date, BTreeMap<&'m Name, Totals>>;

/// What the bars' height stands for.
pub struct Measure {
    pub value: fn(&Totals) -> f64,
    pub short: fn(f64) -> String,
    pub exact: fn(&Totals) -> String,
    /// A short value has no room to say that it is a stand-in's, or leaves out unpriced calls.
    pub needs_footnote: fn(&Totals) -> bool,
}

pub fn colour(rank: usize) -> String {
    format!("model-{}", rank.min(LAST_COLOUR))
}

pub fn total(models: &BTreeMap<&Name, Totals>) -> Totals {
    let mut total = Totals::default();
    models.values().for_each(|totals| total += *totals);
    total
}

/// `models` are in the order of their colours. Each bar leads to its day's `address`.
pub fn bars(
    daily: &Daily<'_>,
    models: &[&Name],
    measure: &Measure,
    address: impl Fn(Date) -> String,
) -> Markup {
    let days = days(daily);
    let used =
        (days.iter().enumerate()).filter_map(|(slot, day)| Some((slot, *day, daily.get(day)?)));
    let amounts = used
        .clone()
        .map(|(.., usage)| (measure.value)(&total(usage)));
    let Some(scale) = Scale::new(amounts, days.len()) else {
        return nothing();
    };
    let bars = html! { @for (slot, day, usage) in used {
        @let amount = (measure.value)(&total(usage));
        @let ranked = (models.iter().enumerate()).filter_map(|(rank, model)| Some((rank, model, usage.get(model)?)));
        a href=(address(day)) tabindex="-1" {
            title {
                (day) ": " ((measure.exact)(&total(usage)))
                @for (_, model, totals) in ranked.clone() { "\n" (model) ": " ((measure.exact)(totals)) }
            }
            (scale.bar(slot, ranked.map(|(rank, _, totals)| (colour(rank), (measure.value)(totals)))))
            @let is_highest = amount == scale.ceiling;
            @if is_highest || days.len() == FEWEST_DAYS && amount > 0.0 {
                text.value.highest[is_highest] x=(scale.x(slot as f64 + 0.5)) y=(scale.y(amount) - 4.0) {
                    ((measure.short)(amount)) @if (measure.needs_footnote)(&total(usage)) { "*" }
                }
            }
        }
    } };
    let labels = days.iter().map(|day| day.strftime("%b %-d").to_string());
    scale.chart(measure.short, &Vec::from_iter(labels), &bars)
}

/// Those to draw, oldest first, with the idle ones.
fn days(daily: &Daily<'_>) -> Vec<Date> {
    let (Some(first), Some(last)) = (daily.keys().next(), daily.keys().next_back()) else {
        return Vec::new();
    };
    let backwards = last.series(-1.day()).take(MOST_DAYS).enumerate();
    let wanted = backwards.take_while(|(count, day)| *count < FEWEST_DAYS || day >= first);
    let mut days: Vec<_> = wanted.map(|(_, day)| day).collect();
    days.reverse();
    days
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_shows_its_last_days_on_a_round_grid() {
        let model = Name::fixed("k3");
        let days = Date::constant(2026, 1, 1).series(1.day()).take(200);
        let usage = |day| (day, [(&model, Totals::default())].into());
        let daily: Daily<'_> = days.map(usage).collect();
        let draw = |value| {
            let measure = Measure {
                value,
                short: |amount| amount.to_string(),
                exact: |_| String::new(),
                needs_footnote: |_| false,
            };
            bars(&daily, &[&model], &measure, |day| day.to_string()).into_string()
        };
        let svg = draw(|_| 700.0);
        assert_eq!(svg.matches("model-0").count(), MOST_DAYS);
        assert!(svg.contains(">Mar 22<") && svg.contains(">600<") && !svg.contains(">800<"));
        assert!(draw(|_| 0.0).contains("Nothing to draw"));
    }
}
