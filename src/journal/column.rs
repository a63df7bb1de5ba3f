//! How our types are stored in SQLite's columns.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::event::{Print, Uid};
use crate::time::Millis;

/// Any value, as a blob.
pub struct Packed<T>(pub T);

impl<T: Serialize> Packed<T> {
    pub fn bytes(&self) -> rusqlite::Result<Vec<u8>> {
        postcard::to_extend(&self.0, Vec::with_capacity(256))
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
    }

    /// An id for a table that stores each distinct value once.
    pub fn print(&self) -> rusqlite::Result<Print> {
        self.bytes().map(Print::of)
    }
}

impl<T: Serialize> ToSql for Packed<T> {
    fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
        slot.assign_transient_blob(self.bytes()?)
    }
}

impl<T: DeserializeOwned> FromSql for Packed<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        postcard::from_bytes(value.as_blob()?)
            .map(Self)
            .map_err(FromSqlError::other)
    }
}

/// The first column of a row, unpacked.
pub fn unpack<T: DeserializeOwned>(row: &rusqlite::Row<'_>) -> rusqlite::Result<T> {
    row.get(0).map(|Packed(value)| value)
}

impl ToSql for Print {
    fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
        slot.assign_int(self.0.cast_signed())
    }
}

impl FromSql for Print {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(|number| Self(number.cast_unsigned()))
    }
}

impl ToSql for Millis {
    fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
        slot.assign_int(self.get().cast_signed())
    }
}

impl FromSql for Millis {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        u64::column_result(value).map(Self::new)
    }
}

impl ToSql for Uid {
    fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
        slot.assign_transient_blob(self.0)
    }
}

impl FromSql for Uid {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}
