//! The front page's filters: which sessions it lists, and which of their calls it counts.

use std::collections::BTreeSet;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::Query;
use crate::model::Name;
use crate::report::Totals;
use crate::viewer::overview::{Overview, SessionSummary};

pub struct Filter<'q> {
    query: &'q Query,
    /// In lower case. A title must have them all.
    words: Vec<String>,
    from: Option<Date>,
    to: Option<Date>,
}

impl<'q> Filter<'q> {
    pub fn of(query: &'q Query) -> Self {
        let words = query.text("q").unwrap_or_default().split_whitespace();
        Self {
            query,
            words: words.map(str::to_lowercase).collect(),
            from: query.get("from"),
            to: query.get("to"),
        }
    }

    pub fn is_set(&self) -> bool {
        let keys = ["q", "from", "to", "project", "model"];
        keys.iter().any(|key| self.query.text(key).is_some())
    }

    fn allows(&self, key: &str, name: &str) -> bool {
        self.query.text(key).is_none_or(|wanted| wanted == name)
    }

    fn has_day(&self, day: Date) -> bool {
        (self.from.unwrap_or(Date::MIN)..=self.to.unwrap_or(Date::MAX)).contains(&day)
    }

    pub fn usage<'s>(
        &self,
        session: &'s SessionSummary,
    ) -> impl Iterator<Item = &'s (Date, Name, Totals)> {
        let usage = session.usage.iter();
        usage.filter(|(day, model, _)| self.has_day(*day) && self.allows("model", model))
    }

    pub fn lists(&self, session: &SessionSummary) -> bool {
        let has_words = self.words.is_empty() || {
            let text = format!("{} {}", session.title, session.id).to_lowercase();
            self.words.iter().all(|word| text.contains(word))
        };
        let is_in_range = if session.usage.is_empty() {
            let day = session.latest.local(&TimeZone::system()).date();
            self.query.text("model").is_none() && self.has_day(day)
        } else {
            self.usage(session).next().is_some()
        };
        has_words && is_in_range && self.allows("project", &session.project)
    }

    pub fn form(&self, overview: &Overview) -> Markup {
        let projects = overview.sessions().map(|session| &*session.project);
        let usage = overview.sessions().flat_map(|session| &session.usage);
        html! {
            form.card.filters method="get" action="/" role="search" {
                label.search { "Title" input type="search" name="q" value=[self.query.text("q")] placeholder="Search" accesskey="/"; }
                label { "From" input type="date" name="from" value=[self.from]; }
                label { "To" input type="date" name="to" value=[self.to]; }
                label { "Project" (self.choice("project", projects)) }
                label { "Model" (self.choice("model", usage.map(|(_, model, _)| &**model))) }
                @for key in ["sort", "reverse"] {
                    @if let Some(value) = self.query.text(key) { input type="hidden" name=(key) value=(value); }
                }
                button { "Filter" }
                @if self.is_set() { a href="/" { "Clear" } }
            }
            @for (key, day) in [("from", self.from), ("to", self.to)] {
                @if let (Some(text), None) = (self.query.text(key), day) {
                    p.warning { "“" (text) "” is not a date such as 2026-12-31, so it filters nothing." }
                }
            }
        }
    }

    fn choice<'n>(&self, key: &str, names: impl Iterator<Item = &'n str>) -> Markup {
        let chosen = self.query.text(key);
        let mut names: BTreeSet<_> = names.collect();
        names.extend(chosen);
        html! { select name=(key) {
            option value="" { "All" }
            @for name in names { option value=(name) selected[Some(name) == chosen] { (name) } }
        } }
    }
}
