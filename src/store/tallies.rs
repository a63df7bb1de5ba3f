//! How many calls the journal has of each kind, so that a status need not read them.

use std::collections::BTreeMap;

use super::{Fault, Tx};
use crate::model::{Call, Event, Millis, ModelSource, Name};

const MILLIS_PER_DAY: u64 = 86_400_000;

#[derive(Debug)]
pub struct CallTally {
    /// The start of a day in UTC.
    pub day: Millis,
    pub model: Name,
    pub host: Host,
    pub model_source: String,
    pub calls: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    Provider(Name),
    /// It led to no known provider then, but may later.
    Alias(Name),
}

impl Host {
    fn of(call: &Call) -> Self {
        let provider = call.provider.clone();
        provider.map_or_else(|| Self::Alias(call.alias.clone()), Self::Provider)
    }

    fn column(&self) -> String {
        match self {
            Self::Provider(id) => id.to_string(),
            Self::Alias(alias) => format!("?{alias}"),
        }
    }

    fn parse(column: &str) -> Self {
        match column.strip_prefix('?') {
            None if !column.is_empty() => Self::Provider(Name::new(column)),
            alias => Self::Alias(Name::new(alias.unwrap_or_default())),
        }
    }
}

/// Calls by day, model, host and the rule that named the model.
#[derive(Default)]
pub(super) struct Tallies(BTreeMap<(u64, Name, Host, ModelSource), i64>);

impl Tallies {
    pub fn add(&mut self, event: &Event, calls: i64) {
        if let Some(call) = event.call() {
            let key = (
                event.time.get() / MILLIS_PER_DAY,
                call.model.clone(),
                Host::of(call),
                call.model_source,
            );
            *self.0.entry(key).or_default() += calls;
        }
    }

    pub fn save(self, tx: &Tx<'_>) -> Result<(), Fault> {
        let sql = "INSERT INTO tallies VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET calls = calls + ?5";
        for ((day, model, host, source), calls) in self.0 {
            tx.execute(
                sql,
                (day, &*model, host.column(), <&str>::from(source), calls),
            )?;
        }
        Ok(())
    }
}

impl Tx<'_> {
    pub(super) fn tallies(&self) -> Result<Vec<CallTally>, Fault> {
        let sql = "SELECT day, model, provider, source, calls FROM tallies WHERE calls > 0";
        self.all(sql, [], |row| {
            Ok(CallTally {
                day: Millis::new(row.get::<_, u64>(0)?.saturating_mul(MILLIS_PER_DAY)),
                model: Name::new(row.get_ref(1)?.as_str()?),
                host: Host::parse(row.get_ref(2)?.as_str()?),
                model_source: row.get(3)?,
                calls: row.get(4)?,
            })
        })
    }
}
