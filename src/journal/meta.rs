//! The journal's single values: who we are, how we last ran, and how each signal last fared.

use rusqlite::{Connection, OptionalExtension};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::column::{Packed, unpack};
use super::{Fault, Journal, JournalError, Survives};
use crate::event::Print;
use crate::signal::{Selection, Signal};
use crate::time::Millis;

pub(super) const LAST_RUN: &str = "last_run";
pub(super) const UNREADABLE: &str = "unreadable";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Installation {
    pub user_id: [u8; 32],
    /// New on each machine, so that a cloned state starts series of its own.
    pub instance_id: [u8; 16],
    machine: Print,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastRun {
    pub selection: Selection,
    /// For each signal that was ever selected, without credentials.
    pub endpoints: std::collections::BTreeMap<Signal, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignalRecord {
    pub last_success: Option<Millis>,
    pub last_error: Option<(Millis, String)>,
    /// Items that the endpoint dropped from requests that it accepted.
    pub rejected: u64,
}

pub(super) fn get<T: DeserializeOwned>(
    connection: &Connection,
    name: &str,
) -> Result<Option<T>, Fault> {
    Ok(connection
        .prepare_cached("SELECT body FROM meta WHERE name = ?")?
        .query_row([name], unpack)
        .optional()?)
}

/// Writes nothing if the value is stored already.
pub(super) fn set<T: Serialize>(
    connection: &Connection,
    name: &str,
    value: &T,
) -> Result<(), Fault> {
    let sql =
        "INSERT INTO meta VALUES (?1, ?2) ON CONFLICT DO UPDATE SET body = ?2 WHERE body != ?2";
    connection
        .prepare_cached(sql)?
        .execute((name, Packed(value)))?;
    Ok(())
}

impl Journal {
    pub fn installation(&mut self, machine: Print) -> Result<Installation, JournalError> {
        fn random<const N: usize>() -> Result<[u8; N], Fault> {
            let mut bytes = [0; N];
            getrandom::fill(&mut bytes).map_err(|error| Fault::Other(error.to_string()))?;
            Ok(bytes)
        }
        self.write(Survives::PowerLoss, |connection| {
            let installation = match get::<Installation>(connection, "installation")? {
                Some(known) if known.machine == machine => known,
                Some(moved) => Installation {
                    instance_id: random()?,
                    machine,
                    ..moved
                },
                None => Installation {
                    user_id: random()?,
                    instance_id: random()?,
                    machine,
                },
            };
            set(connection, "installation", &installation)?;
            Ok(installation)
        })
    }

    pub fn last_run(&self) -> Result<LastRun, JournalError> {
        self.read(|connection| Ok(get(connection, LAST_RUN)?.unwrap_or_default()))
    }

    pub fn note_run(&mut self, run: &LastRun) -> Result<(), JournalError> {
        self.write(Survives::Kill, |connection| set(connection, LAST_RUN, run))
    }

    pub fn note_unreadable(&mut self, problems: &[String]) -> Result<(), JournalError> {
        self.write(Survives::Kill, |connection| {
            set(connection, UNREADABLE, &problems)
        })
    }

    pub fn signal_record(&self, signal: Signal) -> Result<SignalRecord, JournalError> {
        self.read(|connection| Ok(get(connection, signal.into())?.unwrap_or_default()))
    }

    pub fn note_signal(
        &mut self,
        signal: Signal,
        record: &SignalRecord,
    ) -> Result<(), JournalError> {
        self.write(Survives::Kill, |connection| {
            set(connection, signal.into(), record)
        })
    }
}
