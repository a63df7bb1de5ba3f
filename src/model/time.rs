//! Wall-clock time in the unit that Kimi Code writes.

use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

pub const NANOS_PER_MILLI: u64 = 1_000_000;

/// Milliseconds since the epoch. Arithmetic saturates within `0..=MAX`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Millis(u64);

impl Millis {
    pub const EPOCH: Self = Self(0);
    /// In the year 2255, so that any time in nanoseconds fits a signed 64-bit integer.
    pub const MAX: Self = Self(9_000_000_000_000);

    pub fn new(millis: u64) -> Self {
        Self(millis.min(Self::MAX.0))
    }

    pub fn now() -> Self {
        SystemTime::now().into()
    }

    pub fn get(self) -> u64 {
        self.0
    }

    /// False for a time that was written in seconds, or in a unit below milliseconds.
    pub fn is_plausible(self) -> bool {
        (100_000_000_000..Self::MAX.0).contains(&self.0)
    }

    pub fn nanos(self) -> u64 {
        self.0 * NANOS_PER_MILLI
    }

    /// Milliseconds since `earlier`; 0 if the clock went back in between.
    pub fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0.cast_signed()).unwrap_or(Timestamp::MAX)
    }

    pub fn local(self, zone: &TimeZone) -> DateTime {
        zone.to_datetime(self.timestamp())
    }

    /// As JavaScript's `toISOString` writes it.
    pub fn iso(self) -> impl std::fmt::Display {
        std::fmt::from_fn(move |f| write!(f, "{:.3}", self.timestamp()))
    }
}

impl From<SystemTime> for Millis {
    fn from(time: SystemTime) -> Self {
        Self::EPOCH + time.duration_since(UNIX_EPOCH).unwrap_or_default()
    }
}

impl From<Millis> for SystemTime {
    fn from(time: Millis) -> Self {
        UNIX_EPOCH + Duration::from_millis(time.0)
    }
}

impl From<Timestamp> for Millis {
    fn from(time: Timestamp) -> Self {
        Self::new(time.as_millisecond().try_into().unwrap_or(0))
    }
}

impl Add<Duration> for Millis {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self::new(self.0.saturating_add(millis(span)))
    }
}

impl Sub<Duration> for Millis {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }
}

fn millis(span: Duration) -> u64 {
    span.as_millis().try_into().unwrap_or(u64::MAX)
}
