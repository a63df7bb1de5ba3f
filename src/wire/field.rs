//! Field types that bend: a value of an unexpected type is absent, and costs nothing else.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::event::Print;
use crate::name::Name;
use crate::time::Millis;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Maybe<T>(pub Option<T>);

impl<T> Default for Maybe<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl Maybe<Name> {
    pub fn is(&self, text: &str) -> bool {
        self.0.as_deref() == Some(text)
    }
}

pub trait Scalar: Sized {
    fn from_text(_: &str) -> Option<Self> {
        None
    }

    fn from_number(_: u64) -> Option<Self> {
        None
    }

    fn from_bool(_: bool) -> Option<Self> {
        None
    }
}

impl Scalar for Name {
    fn from_text(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| Self::new(text))
    }
}

/// For ids that are only ever compared.
impl Scalar for Print {
    fn from_text(text: &str) -> Option<Self> {
        Some(Self::of(text))
    }
}

/// Negative numbers are 0, and large ones stop at what OTLP can carry.
impl Scalar for u64 {
    fn from_text(text: &str) -> Option<Self> {
        Self::from_number(text.parse().ok()?)
    }

    fn from_number(number: u64) -> Option<Self> {
        Some(number.min(i64::MAX.cast_unsigned()))
    }
}

impl Scalar for Millis {
    fn from_text(text: &str) -> Option<Self> {
        text.parse::<jiff::Timestamp>().ok().map(Self::from)
    }

    fn from_number(number: u64) -> Option<Self> {
        (1..Self::MAX.get())
            .contains(&number)
            .then(|| Self::new(number))
    }
}

impl Scalar for bool {
    fn from_bool(value: bool) -> Option<Self> {
        Some(value)
    }
}

impl Scalar for String {
    fn from_text(text: &str) -> Option<Self> {
        Some(text.to_owned())
    }
}

impl<'de, T: Scalar> Deserialize<'de> for Maybe<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer
            .deserialize_any(AnyValue(PhantomData))
            .map(Self)
    }
}

struct AnyValue<T>(PhantomData<T>);

impl<'de, T: Scalar> Visitor<'de> for AnyValue<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(T::from_text(text))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        Ok(T::from_number(number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        Ok(T::from_number(number.try_into().unwrap_or(0)))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self::Value, E> {
        Ok(T::from_number(number.round() as u64))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
        Ok(T::from_bool(value))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| None)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_map(entries).map(|_| None)
    }
}

/// Something learnt from text in passing.
pub trait Measure: Default {
    /// `text` need not be valid UTF-8.
    fn add(&mut self, text: &[u8]);
}

/// The measure of a string, or of the text parts of a message.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measured<M>(pub M);

impl<'de, M: Measure> Deserialize<'de> for Measured<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut measure = M::default();
        deserializer.deserialize_option(Text(&mut measure))?;
        Ok(Self(measure))
    }
}

struct Text<'m, M>(&'m mut M);

impl<'de, M: Measure> de::DeserializeSeed<'de> for Text<'_, M> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de, M: Measure> Visitor<'de> for Text<'_, M> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or a list of parts")
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    /// Asked for bytes, `serde_json` takes a string with unpaired surrogates, or a list.
    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_bytes(self)
    }

    fn visit_bytes<E: de::Error>(self, text: &[u8]) -> Result<(), E> {
        self.0.add(text);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<(), A::Error> {
        while parts.next_element_seed(Part(self.0))?.is_some() {}
        Ok(())
    }
}

struct Part<'m, M>(&'m mut M);

impl<'de, M: Measure> de::DeserializeSeed<'de> for Part<'_, M> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de, M: Measure> Visitor<'de> for Part<'_, M> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a part of a message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(key) = entries.next_key::<Maybe<Name>>()? {
            if key.is("text") {
                entries.next_value_seed(Text(self.0))?;
            } else {
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

/// The length that JavaScript would report.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Utf16Length(pub u64);

impl Measure for Utf16Length {
    fn add(&mut self, text: &[u8]) {
        let units = |byte: &u8| match byte {
            0x80..0xc0 => 0,
            0xf0.. => 2,
            _ => 1,
        };
        self.0 += text.iter().map(units).sum::<u64>();
    }
}

/// The text itself, for a measure that needs two texts at once.
impl Measure for Vec<u8> {
    fn add(&mut self, text: &[u8]) {
        self.extend_from_slice(text);
    }
}
