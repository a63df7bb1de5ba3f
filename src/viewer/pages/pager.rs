//! One page of a long list.

use std::ops::Range;

use maud::{Markup, html};

use super::Query;
use crate::report::grouped;

pub struct Pager {
    /// From 1.
    pub page: usize,
    size: usize,
    total: usize,
}

impl Pager {
    /// `page` is brought within the pages that there are.
    pub fn new(page: usize, size: usize, total: usize) -> Self {
        Self {
            page: page.clamp(1, total.div_ceil(size).max(1)),
            size,
            total,
        }
    }

    pub fn range(&self) -> Range<usize> {
        (self.page - 1) * self.size..self.total.min(self.page * self.size)
    }

    /// Each leads to the element `anchor`.
    pub fn links(&self, query: &Query, anchor: &str) -> Markup {
        let last = self.total.div_ceil(self.size);
        let link = |page: usize, text: &str| {
            html! {
                @if page == self.page || !(1..=last).contains(&page) { span.muted { (text) } }
                @else { a href={ (query.with(&[("page", &page)])) "#" (anchor) } { (text) } }
            }
        };
        let [first, end, total] =
            [self.range().start + 1, self.range().end, self.total].map(|n| grouped(n as u64));
        html! { @if last > 1 { nav.pager aria-label="Pages" {
            (link(1, "First")) (link(self.page - 1, "Previous"))
            span { (first) "–" (end) " of " (total) }
            (link(self.page + 1, "Next")) (link(last, "Last"))
        } } }
    }
}
