//! Bar charts as SVG. Widths are percentages and heights pixels, so text keeps its size on any
//! screen. The style sheet gives them their colours.

pub mod context;
pub mod days;

use maud::{Markup, html};

const MOST_GRID_STEPS: f64 = 4.0;
const MOST_LABELS: usize = 5;
const HEIGHT: f64 = 200.0;
/// The edges of the area that the bars stand in. The labels are outside it.
const TOP: f64 = 18.0;
const BOTTOM: f64 = 178.0;
/// Of a slot's width.
const BAR_SHARE: f64 = 0.78;

struct Scale {
    /// The amount at the top edge.
    ceiling: f64,
    slots: usize,
}

impl Scale {
    /// `None` if there is nothing to draw.
    fn new(amounts: impl Iterator<Item = f64>, slots: usize) -> Option<Self> {
        let ceiling = amounts.fold(0.0, f64::max);
        ceiling.is_normal().then_some(Self { ceiling, slots })
    }

    /// So many slots, as a share of the width.
    fn x(&self, slots: f64) -> String {
        format!("{:.2}%", 100.0 * slots / self.slots as f64)
    }

    fn y(&self, amount: f64) -> f64 {
        rounded(BOTTOM - amount / self.ceiling * (BOTTOM - TOP))
    }

    /// `labels` has one for each slot that is in use.
    fn chart(&self, amount_label: fn(f64) -> String, labels: &[String], bars: &Markup) -> Markup {
        let step = round_step(self.ceiling / MOST_GRID_STEPS);
        let amounts = (0..=(self.ceiling / step) as u32).map(|steps| f64::from(steps) * step);
        let labels = labels
            .iter()
            .enumerate()
            .step_by(self.slots.div_ceil(MOST_LABELS).max(1));
        html! { svg.chart height=(HEIGHT) {
            @for amount in amounts {
                @let y = self.y(amount);
                line x1="0" x2="100%" y1=(y) y2=(y) {}
                text.amount x="-6" y=(y) { (amount_label(amount)) }
            }
            @for (slot, label) in labels { text.slot x=(self.x(slot as f64 + 0.5)) y=(BOTTOM + 6.0) { (label) } }
            (bars)
        } }
    }

    /// Its blocks stand on each other. The whole height of its slot answers to the pointer.
    fn bar(&self, slot: usize, blocks: impl Iterator<Item = (String, f64)>) -> Markup {
        let x = self.x(slot as f64 + (1.0 - BAR_SHARE) / 2.0);
        let stacked = blocks.scan(0.0, |total, (class, amount)| {
            let bottom = self.y(*total);
            *total += amount;
            Some((class, self.y(*total), bottom))
        });
        html! {
            rect.slot x=(self.x(slot as f64)) y=(TOP) width=(self.x(1.0)) height=(BOTTOM - TOP) {}
            @for (class, top, bottom) in stacked { @if top < bottom {
                rect class=(class) x=(x) y=(top) width=(self.x(BAR_SHARE)) height=(rounded(bottom - top)) {}
            } }
        }
    }
}

pub fn swatch(class: &str) -> Markup {
    html! { span class={ "swatch " (class) } {} }
}

fn nothing() -> Markup {
    html! { p.note { "Nothing to draw." } }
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
