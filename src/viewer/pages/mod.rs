//! The three pages, and what they share. Maud escapes all that is put into them.

mod call;
mod front;
mod message;
mod session;

use std::ops::Range;

use jiff::tz::TimeZone;
use maud::{DOCTYPE, Markup, Render, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

pub use self::call::call;
pub use self::front::front;
pub use self::session::session;
use crate::model::{Millis, Uid};
use crate::report::{Totals, grouped, money, percent};

const IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Options {
    /// From 1.
    page: Option<usize>,
    sort: front::Column,
    reverse: bool,
}

pub fn not_found(why: &str) -> Markup {
    layout("Not found", &[], &html! { h1 { "Not found" } p { (why) } })
}

fn layout(title: &str, trail: &[Markup], content: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · kimi-otel" }
                link rel="stylesheet" href="/style.css";
            }
            body {
                a.skip href="#content" { "Skip to content" }
                header { nav aria-label="Breadcrumb" {
                    a.brand href="/" accesskey="h" { "kimi-otel" }
                    @for step in trail { span.separator { "/" } (step) }
                } }
                main #content { (content) }
            }
        }
    }
}

fn session_url(session: &str) -> String {
    format!("/session/{}", utf8_percent_encode(session, IN_SEGMENT))
}

fn call_url(session: &str, uid: Uid) -> String {
    format!("{}/call/{uid}", session_url(session))
}

fn local(time: Millis) -> String {
    time.local(&TimeZone::system())
        .strftime("%F %T")
        .to_string()
}

fn stat(label: &str, value: impl Render) -> Markup {
    html! { div.stat { dt { (label) } dd { (value) } } }
}

fn stats(totals: &Totals) -> Markup {
    html! { dl.stats {
        (stat("Cost, at list prices", money(totals)))
        (stat("Calls", grouped(totals.calls)))
        (stat("Input tokens, with cache", grouped(totals.tokens.total_input())))
        (stat("Output tokens", grouped(totals.tokens.output)))
        (stat("Cache hit rate", percent(totals.cache_hit_rate())))
    } }
}

struct Pager {
    page: usize,
    size: usize,
    total: usize,
}

impl Pager {
    /// `page` is brought within the pages that there are.
    fn new(page: usize, size: usize, total: usize) -> Self {
        Self {
            page: page.clamp(1, total.div_ceil(size).max(1)),
            size,
            total,
        }
    }

    fn range(&self) -> Range<usize> {
        (self.page - 1) * self.size..self.total.min(self.page * self.size)
    }

    /// `rest` ends each link, after its page number.
    fn links(&self, rest: &str) -> Markup {
        let last = self.total.div_ceil(self.size);
        let link = |page: usize, text: &str| {
            html! {
                @if page == self.page || !(1..=last).contains(&page) { span.muted { (text) } }
                @else { a href={ "?page=" (page) (rest) } { (text) } }
            }
        };
        html! { @if last > 1 { nav.pager aria-label="Pages" {
            (link(1, "First")) (link(self.page - 1, "Previous"))
            span { (self.range().start + 1) "–" (self.range().end) " of " (grouped(self.total as u64)) }
            (link(self.page + 1, "Next")) (link(last, "Last"))
        } } }
    }
}
