//! What makes two records the same one, whichever file they are found in.

use std::fmt;
use std::num::{NonZeroU64, ParseIntError};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use super::SpanId;

/// A hash of values. It is stored and sent, so it must be the same on every platform and release.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Fingerprint(pub u64);

impl Fingerprint {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(0).and(bytes)
    }

    pub fn and(self, bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64_with_seed(bytes.as_ref(), self.0))
    }

    pub fn and_number(self, number: u64) -> Self {
        self.and(number.to_le_bytes())
    }
}

/// A wire's `created_at`, which its copies keep. Unknown when the first line is lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WireCreated(Option<NonZeroU64>);

impl WireCreated {
    pub fn new(millis: u64) -> Self {
        Self(NonZeroU64::new(millis))
    }

    pub fn get(self) -> u64 {
        self.0.map_or(0, NonZeroU64::get)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Of the record's own values, its time included.
    pub fingerprint: Fingerprint,
    pub wire_created: WireCreated,
}

impl Identity {
    /// Creation times tell apart equal records of unrelated wires. An unknown one matches any, so a
    /// wire that loses or gains its first line is not counted again.
    pub fn is_same(self, other: Self) -> bool {
        self.fingerprint == other.fingerprint
            && self
                .wire_created
                .0
                .zip(other.wire_created.0)
                .is_none_or(|(a, b)| a == b)
    }

    pub fn uid(self) -> Uid {
        let both = u128::from(self.fingerprint.0) << 64 | u128::from(self.wire_created.get());
        Uid(xxh3_128(&both.to_be_bytes()).to_be_bytes())
    }
}

/// An identity as it is sent: 32 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Uid(pub [u8; 16]);

impl Uid {
    /// The uid of a second record made from the same event.
    pub fn sibling(self) -> Self {
        Self(xxh3_128(&self.0).to_be_bytes())
    }

    pub fn span_id(self) -> SpanId {
        Fingerprint::of(self.0).into()
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex(&self.0))
    }
}

impl FromStr for Uid {
    type Err = ParseIntError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(hex, 16).map(|number| Self(number.to_be_bytes()))
    }
}

pub fn hex(bytes: &[u8]) -> String {
    const_hex::encode(bytes)
}
