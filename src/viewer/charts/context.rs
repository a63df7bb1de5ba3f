//! The size of an agent's context, call by call.

use maud::{Markup, html};

use super::{BOTTOM, Scale, TOP, nothing};
use crate::model::Tokens;
use crate::report::grouped;
use crate::viewer::render::abbreviated;

const MOST_BARS: usize = 260;
/// Keeps the bars of a short session narrow.
const FEWEST_SLOTS: usize = 24;

pub struct Step {
    pub address: String,
    pub tokens: Tokens,
    pub cost: String,
    pub follows_compaction: bool,
}

/// How many neighbouring steps share a bar.
pub fn steps_a_bar(steps: usize) -> usize {
    steps.div_ceil(MOST_BARS).max(1)
}

/// A bar that several steps share shows the one with the most uncached input, so no miss is hidden.
pub fn bars(steps: &[Step]) -> Markup {
    let size = steps_a_bar(steps.len());
    let groups = steps.chunks(size).enumerate();
    let amounts = steps.iter().map(|step| step.tokens.total_input() as f64);
    let Some(scale) = Scale::new(amounts, groups.len().max(FEWEST_SLOTS)) else {
        return nothing();
    };
    let bars = html! { @for (slot, group) in groups.clone() {
        @if let Some((at, step)) = group.iter().enumerate().max_by_key(|(_, step)| step.tokens.not_from_cache()) {
            @let (cached, uncached) = (step.tokens.cache_read, step.tokens.not_from_cache());
            a href=(step.address) tabindex="-1" {
                title { "Call " (slot * size + at + 1) ": " (grouped(cached)) " cached, " (grouped(uncached)) " not; " (step.cost) }
                (scale.bar(slot, [("cached".to_owned(), cached as f64), ("uncached".to_owned(), uncached as f64)].into_iter()))
            }
            @if let Some(first_after) = group.iter().position(|step| step.follows_compaction) {
                @let x = scale.x((slot + usize::from(at < first_after)) as f64);
                line.compaction x1=(x) x2=(x) y1=(TOP - 12.0) y2=(BOTTOM) { title { "Compaction" } }
            }
        }
    } };
    let labels: Vec<_> = groups
        .map(|(slot, _)| (slot * size + 1).to_string())
        .collect();
    scale.chart(abbreviated, &labels, &bars)
}
