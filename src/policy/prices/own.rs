//! The prices that a user has written, under `[prices]`.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::Rates;
use crate::model::{Millis, Name};

#[derive(Clone, Debug, PartialEq)]
pub enum Terms {
    Rates(Rates),
    /// That model's price stands in while this one has none.
    Like(Name),
}

/// One model's terms, each from its day in UTC until the next one's.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule(Vec<(Millis, Terms)>);

#[derive(Debug, thiserror::Error)]
pub enum BadPrice {
    #[error("{}", .0.message())]
    Shape(#[from] toml::de::Error),
    #[error("a price cannot be negative or infinite")]
    OutOfRange,
    #[error("`like` takes a model's id, and no rates beside it")]
    Like,
    #[error("`from` takes a date, such as 2026-09-11")]
    Date,
    #[error("two of its prices begin on the same day")]
    SameDay,
}

impl Schedule {
    /// From a table, or an array of them.
    pub fn parse(value: &toml::Value) -> Result<Self, BadPrice> {
        let tables = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let mut periods = tables.iter().map(period).collect::<Result<Vec<_>, _>>()?;
        periods.sort_by_key(|(from, _)| *from);
        if periods.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(BadPrice::SameDay);
        }
        Ok(Self(periods))
    }

    pub fn at(&self, time: Millis) -> Option<&Terms> {
        let (_, terms) = self.0.iter().rfind(|(from, _)| *from <= time)?;
        Some(terms)
    }
}

impl From<Terms> for Schedule {
    fn from(terms: Terms) -> Self {
        Self(vec![(Millis::EPOCH, terms)])
    }
}

fn period(value: &toml::Value) -> Result<(Millis, Terms), BadPrice> {
    let mut value = value.clone();
    let from = value.as_table_mut().and_then(|table| table.remove("from"));
    let from = from.map_or(Some(Millis::EPOCH), |from| start_of(&from));
    let terms = match value.get("like") {
        Some(like) => {
            let is_alone = value.as_table().is_some_and(|table| table.len() == 1);
            let model = like.as_str().filter(|model| is_alone && !model.is_empty());
            Terms::Like(Name::new(model.ok_or(BadPrice::Like)?))
        }
        None => {
            let rates = Some(Rates::deserialize(value)?).filter(Rates::is_valid);
            Terms::Rates(rates.ok_or(BadPrice::OutOfRange)?)
        }
    };
    Ok((from.ok_or(BadPrice::Date)?, terms))
}

/// TOML's own date, or one in quotes.
fn start_of(day: &toml::Value) -> Option<Millis> {
    let written = day.as_datetime().map(ToString::to_string);
    let text = written.as_deref().or(day.as_str())?;
    let date = Date::strptime("%F", text).ok()?;
    Some(TimeZone::UTC.to_timestamp(date.into()).ok()?.into())
}
