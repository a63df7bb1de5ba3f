//! The stored form of each type, apart from the types that we compute with.
//!
//! A record is a CBOR map from fixed numbers to values. A reader skips numbers that it does not
//! know, and takes a missing field as absent, empty or zero, so adding such a field needs no
//! migration. A number is never used again for something else.

mod codec;
mod delivery;
mod facts;

pub use self::codec::{Stored, checked, decode, encode, encode_into, with_checksum};
pub use self::delivery::stream_bit;
pub use self::delivery::{Announced, SealBlock, streams_of};
pub use self::facts::Identified;
