//! A call's token counts, and whether they are the ones that we know.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

use super::field::{Keyword, Maybe};
use crate::model::Tokens;

#[derive(Debug, Default, PartialEq)]
pub struct Counts {
    input: Option<u64>,
    output: Option<u64>,
    cache_read: Option<u64>,
    cache_creation: Option<u64>,
    has_unread_count: bool,
    pub source: Keyword,
}

impl Counts {
    /// `None` if no count has a name that we know.
    pub fn tokens(&self) -> Option<Tokens> {
        let counts = [
            self.input,
            self.output,
            self.cache_read,
            self.cache_creation,
        ];
        let [input, output, cache_read, cache_creation] = counts.map(Option::unwrap_or_default);
        counts.iter().any(Option::is_some).then_some(Tokens {
            input,
            output,
            cache_read,
            cache_creation,
        })
    }

    /// Every release writes the input and the output. The cache's counts can be absent.
    pub fn is_odd(&self) -> bool {
        self.has_unread_count || self.input.is_none() || self.output.is_none()
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum Key {
    InputOther,
    Output,
    InputCacheRead,
    InputCacheCreation,
    Source,
    #[serde(other)]
    Unknown,
}

impl<'de> Deserialize<'de> for Counts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Counts::default())
    }
}

impl<'de> Visitor<'de> for Counts {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("token counts")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(key) = entries.next_key()? {
            let count = match key {
                Key::InputOther => &mut self.input,
                Key::Output => &mut self.output,
                Key::InputCacheRead => &mut self.cache_read,
                Key::InputCacheCreation => &mut self.cache_creation,
                Key::Source => {
                    self.source = entries.next_value()?;
                    continue;
                }
                Key::Unknown => {
                    let value: serde_json::Value = entries.next_value()?;
                    self.has_unread_count |= has_count(&value);
                    continue;
                }
            };
            *count = entries.next_value::<Maybe<u64>>()?.0;
        }
        Ok(self)
    }
}

fn has_count(value: &serde_json::Value) -> bool {
    let is_count = value.as_f64().is_some_and(|number| number > 0.0);
    is_count
        || value
            .as_object()
            .is_some_and(|inner| inner.values().any(has_count))
}
