//! The building blocks of the format: plain values, and the macros that number fields and variants.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use minicbor::data::Type;
use xxhash_rust::xxh3::xxh3_64;

pub type Encoder<'b> = minicbor::Encoder<&'b mut Vec<u8>>;
pub type Decoder<'b> = minicbor::Decoder<'b>;
pub type Written = Result<(), minicbor::encode::Error<Infallible>>;

pub trait Stored: Sized {
    fn write(&self, out: &mut Encoder<'_>) -> Written;

    fn read(input: &mut Decoder<'_>) -> Option<Self>;

    /// What a missing field stands for, if it may be missing.
    fn absent() -> Option<Self> {
        None
    }

    fn is_absent(&self) -> bool {
        false
    }
}

pub fn encode(value: &impl Stored) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(value, &mut bytes);
    bytes
}

pub fn encode_into(value: &impl Stored, bytes: &mut Vec<u8>) {
    bytes.clear();
    // Writing to memory cannot fail.
    let _ = value.write(&mut Encoder::new(bytes));
    bytes.extend(checksum(bytes));
}

/// `None` for bytes that are damaged.
pub fn decode<T: Stored>(bytes: &[u8]) -> Option<T> {
    T::read(&mut Decoder::new(checked(bytes)?))
}

pub fn with_checksum(bytes: &[u8]) -> Vec<u8> {
    [bytes, &checksum(bytes)].concat()
}

pub fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (body, sum) = bytes.split_last_chunk()?;
    (checksum(body) == *sum).then_some(body)
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    (xxh3_64(bytes) as u32).to_le_bytes()
}

/// The number of a record's next field, or `Some(None)` at its end.
pub fn next_field(input: &mut Decoder<'_>) -> Option<Option<u8>> {
    if input.datatype().ok()? == Type::Break {
        input.set_position(input.position() + 1);
        return Some(None);
    }
    input.u8().ok().map(Some)
}

/// Gives each field of a struct its number.
macro_rules! records {
    ($($type:ident { $($number:literal: $field:ident),* $(,)? })*) => {$(
        impl Stored for $type {
            fn write(&self, out: &mut Encoder<'_>) -> Written {
                out.begin_map()?;
                $(if !self.$field.is_absent() {
                    self.$field.write(out.u8($number)?)?;
                })*
                out.end().map(drop)
            }

            fn read(input: &mut Decoder<'_>) -> Option<Self> {
                $(let mut $field = None;)*
                input.map().ok()?;
                while let Some(number) = super::codec::next_field(input)? {
                    match number {
                        $($number => $field = Some(Stored::read(input)?),)*
                        _ => input.skip().ok()?,
                    }
                }
                Some(Self { $($field: $field.or_else(Stored::absent)?),* })
            }
        }
    )*};
}

/// Gives each variant of an enum its number. One with a value is a pair of that number and the value.
macro_rules! choices {
    ($($type:ident { $($number:literal: $variant:ident $(($value:ident))?),* $(,)? })*) => {$(
        impl Stored for $type {
            fn write(&self, out: &mut Encoder<'_>) -> Written {
                match self {
                    $(Self::$variant $(($value))? => {
                        $(let (out, $value) = (out.array(2)?, $value);)?
                        out.u8($number)?;
                        $($value.write(out)?;)?
                    })*
                }
                Ok(())
            }

            fn read(input: &mut Decoder<'_>) -> Option<Self> {
                if input.datatype().ok()? == minicbor::data::Type::Array {
                    input.array().ok()?;
                }
                match input.u8().ok()? {
                    $($number => {
                        $(let $value = Stored::read(input)?;)?
                        Some(Self::$variant $(($value))?)
                    })*
                    _ => None,
                }
            }
        }
    )*};
}

/// Stores a type as another one, given the way there and the way back.
macro_rules! stored_as {
    ($($type:ty as $plain:ty: $there:expr, $back:expr;)*) => {$(
        impl Stored for $type {
            fn write(&self, out: &mut Encoder<'_>) -> Written {
                let there: fn(&Self) -> $plain = $there;
                there(self).write(out)
            }

            fn read(input: &mut Decoder<'_>) -> Option<Self> {
                <$plain>::read(input).map($back)
            }
        }
    )*};
}

pub(super) use {choices, records, stored_as};

impl Stored for u64 {
    fn write(&self, out: &mut Encoder<'_>) -> Written {
        out.u64(*self).map(drop)
    }

    fn read(input: &mut Decoder<'_>) -> Option<Self> {
        input.u64().ok()
    }

    fn absent() -> Option<Self> {
        Some(0)
    }

    fn is_absent(&self) -> bool {
        *self == 0
    }
}

impl Stored for bool {
    fn write(&self, out: &mut Encoder<'_>) -> Written {
        out.bool(*self).map(drop)
    }

    fn read(input: &mut Decoder<'_>) -> Option<Self> {
        input.bool().ok()
    }

    fn absent() -> Option<Self> {
        Some(false)
    }

    fn is_absent(&self) -> bool {
        !self
    }
}

impl Stored for String {
    fn write(&self, out: &mut Encoder<'_>) -> Written {
        out.str(self).map(drop)
    }

    fn read(input: &mut Decoder<'_>) -> Option<Self> {
        input.str().ok().map(str::to_owned)
    }
}

impl<const N: usize> Stored for [u8; N] {
    fn write(&self, out: &mut Encoder<'_>) -> Written {
        out.bytes(self).map(drop)
    }

    fn read(input: &mut Decoder<'_>) -> Option<Self> {
        input.bytes().ok()?.try_into().ok()
    }
}

impl<T: Stored> Stored for Option<T> {
    fn write(&self, out: &mut Encoder<'_>) -> Written {
        match self {
            Some(value) => value.write(out),
            None => out.null().map(drop),
        }
    }

    fn read(input: &mut Decoder<'_>) -> Option<Self> {
        match input.datatype().ok()? {
            Type::Null => input.null().ok().map(|()| None),
            _ => T::read(input).map(Some),
        }
    }

    fn absent() -> Option<Self> {
        Some(None)
    }

    fn is_absent(&self) -> bool {
        self.is_none()
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn write(&self, out: &mut Encoder<'_>) -> Written {
        self.0.write(out.array(2)?)?;
        self.1.write(out)
    }

    fn read(input: &mut Decoder<'_>) -> Option<Self> {
        input.array().ok()?;
        Some((A::read(input)?, B::read(input)?))
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn write(&self, out: &mut Encoder<'_>) -> Written {
        out.array(self.len() as u64)?;
        self.iter().try_for_each(|item| item.write(out))
    }

    fn read(input: &mut Decoder<'_>) -> Option<Self> {
        (0..input.array().ok()??).map(|_| T::read(input)).collect()
    }

    fn absent() -> Option<Self> {
        Some(Self::new())
    }

    fn is_absent(&self) -> bool {
        self.is_empty()
    }
}

stored_as! {
    BTreeMap<String, String> as Vec<(String, String)>: |map| map.clone().into_iter().collect(), Self::from_iter;
    BTreeSet<crate::model::EventName> as Vec<crate::model::EventName>: |set| set.iter().copied().collect(), Self::from_iter;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::format::codec;

    #[derive(Debug, PartialEq)]
    struct Old {
        name: String,
    }

    #[derive(Debug, PartialEq)]
    struct New {
        name: String,
        extra: Option<Vec<u64>>,
    }

    mod numbered {
        use super::*;

        records! {
            Old { 1: name }
            New { 2: extra, 1: name }
        }
    }

    #[test]
    fn a_field_can_be_added_with_no_migration() {
        let old = Old {
            name: "a".to_owned(),
        };
        let new = New {
            name: "a".to_owned(),
            extra: Some(vec![7]),
        };
        assert_eq!(decode(&encode(&new)).as_ref(), Some(&old));
        assert_eq!(decode(&encode(&old)), Some(New { extra: None, ..new }));
    }

    #[test]
    fn any_changed_or_missing_byte_is_noticed() {
        let bytes = encode(&Old {
            name: "abc".to_owned(),
        });
        for at in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[at] ^= 1;
            assert_eq!(
                (decode::<Old>(&changed), decode::<Old>(&bytes[..at])),
                (None, None)
            );
        }
    }
}
