//! Texts that are measured where they lie in the line, and never kept.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde_json::value::RawValue;

use super::field::Nested;

/// A JSON string, still with its quotes and escapes.
#[derive(Clone, Copy, Debug, Default)]
pub struct RawText<'a>(&'a str);

impl<'a> RawText<'a> {
    fn of(value: &'a RawValue) -> Option<Self> {
        value.get().starts_with('"').then(|| Self(value.get()))
    }

    /// Unpaired surrogates are kept, so it need not be valid UTF-8.
    pub fn decoded(self) -> Cow<'a, [u8]> {
        serde_json::Deserializer::from_str(self.0)
            .deserialize_bytes(Bytes)
            .unwrap_or_default()
    }

    /// The text, if it may begin with one of `openings`. Most texts are then never decoded.
    pub fn decoded_if_opening(self, openings: &[&str]) -> Option<Cow<'a, [u8]>> {
        let inside = self.0.get(1..)?;
        let may_open =
            inside.starts_with("\\u") || openings.iter().any(|opening| inside.starts_with(opening));
        may_open.then(|| self.decoded())
    }

    /// In bytes, once decoded.
    pub fn length(self) -> u64 {
        let bytes = self.0.as_bytes();
        let (mut length, mut next) = (bytes.len().saturating_sub(2), 0);
        for at in memchr::memchr_iter(b'\\', bytes) {
            if at >= next {
                next = at + 2;
                length -= match &bytes[at + 1..] {
                    [b'u', hex @ ..] => 6 - escaped_char(hex).map_or(2, char::len_utf8),
                    _ => 1,
                };
            }
        }
        length as u64
    }
}

/// The character that follows a `\u`. `None` for half of a surrogate pair, which is half of four bytes.
pub fn escaped_char(hex: &[u8]) -> Option<char> {
    char::from_u32(u32::from_str_radix(str::from_utf8(hex.get(..4)?).ok()?, 16).ok()?)
}

/// Empty for a value of another type.
impl<'de: 'a, 'a> Deserialize<'de> for RawText<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::of(Deserialize::deserialize(deserializer)?).unwrap_or_default())
    }
}

struct Bytes;

impl<'de> Visitor<'de> for Bytes {
    type Value = Cow<'de, [u8]>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_borrowed_bytes<E: de::Error>(self, text: &'de [u8]) -> Result<Self::Value, E> {
        Ok(text.into())
    }

    fn visit_bytes<E: de::Error>(self, text: &[u8]) -> Result<Self::Value, E> {
        Ok(text.to_vec().into())
    }
}

/// Something learnt from text in passing.
pub trait Measure: Default {
    fn add(&mut self, text: RawText<'_>);
}

/// The measure of a string, or of the text parts of a message. Any other value has no text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measured<M>(pub M);

impl<'de, M: Measure> Deserialize<'de> for Measured<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        struct Part<'a> {
            #[serde(borrow, default)]
            text: RawText<'a>,
        }
        let value = <&RawValue>::deserialize(deserializer)?;
        let mut measure = M::default();
        if let Some(text) = RawText::of(value) {
            measure.add(text);
        } else if let Ok(parts) = serde_json::from_str::<Vec<Nested<Part<'_>>>>(value.get()) {
            parts
                .into_iter()
                .filter_map(|part| part.0)
                .for_each(|part| measure.add(part.text));
        }
        Ok(Self(measure))
    }
}

/// The length that JavaScript would report.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Utf16Length(pub u64);

impl Measure for Utf16Length {
    fn add(&mut self, text: RawText<'_>) {
        let units = |byte: &u8| match byte {
            0x80..0xc0 => 0,
            0xf0.. => 2,
            _ => 1,
        };
        self.0 += text.decoded().iter().map(units).sum::<u64>();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_length_is_that_of_the_decoded_text() {
        let pieces = [
            "a",
            "模",
            r"\\",
            r"\n",
            r#"\""#,
            r"\u00e9",
            r"\ud83d\ude00",
            "u",
            r"\/",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let inside: String = (0..random.usize(..90))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let json = format!("\"{inside}\"");
            let decoded: String = serde_json::from_str(&json).unwrap();
            assert_eq!(RawText(&json).length(), decoded.len() as u64, "{json}");
        }
    }
}
