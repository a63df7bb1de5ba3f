//! How our types go into SQLite's columns.

use rusqlite::Row;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

use super::QueueId;
use super::format::{self, Stored};
use crate::model::{
    AgentKey, EnvelopeId, Fingerprint, HomeId, Millis, ProjectId, SessionKey, SpanId, WireId,
};

/// The value in a column of encoded bytes; `None` if it is damaged.
pub fn body<T: Stored>(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<T>> {
    Ok(row
        .get_ref(column)?
        .as_bytes()
        .ok()
        .and_then(format::decode))
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl ToSql for $type {
            fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
                slot.assign_int(self.0.cast_signed())
            }
        }

        impl FromSql for $type {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_i64().map(|number| Self(number.cast_unsigned()))
            }
        }
    )*};
}

integers!(
    AgentKey,
    EnvelopeId,
    Fingerprint,
    HomeId,
    ProjectId,
    QueueId,
    SessionKey,
    SpanId,
    WireId
);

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
