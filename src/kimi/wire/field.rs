//! Field types that bend: a value of an unexpected type is absent, and costs nothing else.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::model::{Fingerprint, Millis, Name, shape};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Maybe<T>(pub Option<T>);

impl<T> Default for Maybe<T> {
    fn default() -> Self {
        Self(None)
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
impl Scalar for Fingerprint {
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
        (number > 0).then(|| Self::new(number))
    }
}

impl Scalar for bool {
    fn from_bool(value: bool) -> Option<Self> {
        Some(value)
    }
}

impl Scalar for String {
    fn from_text(text: &str) -> Option<Self> {
        (!text.trim().is_empty()).then(|| text.to_owned())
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

/// An object that is read as `T`, or a value of another type.
#[derive(Debug, PartialEq)]
pub struct Nested<T>(pub Option<T>);

impl<T> Default for Nested<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Nested<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(None))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Nested<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(entries)).map(|value| Self(Some(value)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| self)
    }

    fn visit_str<E: de::Error>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self, E> {
        Ok(self)
    }
}

/// Declares text fields that are held to a [`shape`] as they are parsed.
macro_rules! shaped {
    ($($name:ident => $shape:path,)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name(pub Option<Name>);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Maybe::deserialize(deserializer).map(|field| field.0.unwrap_or_default())
            }
        }

        impl Scalar for $name {
            fn from_text(text: &str) -> Option<Self> {
                (!text.is_empty()).then(|| Self(Some($shape(text))))
            }
        }
    )*};
}

shaped! {
    Keyword => shape::keyword,
    Title => shape::title,
    ToolName => shape::tool_name,
    Id => shape::id,
    Configured => Name::new,
}

impl Keyword {
    pub fn is(&self, text: &str) -> bool {
        self.0.as_deref() == Some(text)
    }
}

/// What `parse` makes of `json`, or else of `json` without its unpaired surrogates. JavaScript
/// writes half a pair when it cuts a string, and Rust's strings cannot hold one.
pub fn parse_json<T>(json: impl AsRef<[u8]>, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    let bytes = json.as_ref();
    // Checking all of it at once is much quicker than converting it, or than checking each key.
    let json = simdutf8::basic::from_utf8(bytes)
        .map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
    parse(&json).or_else(|| match without_lone_surrogates(&json) {
        Cow::Owned(mended) => parse(&mended),
        Cow::Borrowed(_) => None,
    })
}

fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut fixed, mut at) = (Cow::Borrowed(json), 0);
    while let Some(found) = json.get(at..).and_then(|rest| rest.find('\\')) {
        at += found;
        at += match (unit(at), unit(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 12,
            (Some(0xd800..0xe000), _) => {
                fixed.to_mut().replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    fixed
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_unpaired_surrogates_are_replaced() {
        let fixed = super::without_lone_surrogates(r#""\ud83d\ude00 \ud83d \\ud83d \ude00""#);
        assert_eq!(
            serde_json::from_str::<String>(&fixed).unwrap(),
            "😀 \u{fffd} \\ud83d \u{fffd}"
        );
    }
}
