//! The journal's single values, and the envelopes.

use std::marker::PhantomData;

use super::column::body;
use super::format::{self, Stored};
use super::{Fault, Tx};
use crate::model::{
    DirectoryId, Envelope, EnvelopeId, Fingerprint, Installation, Location, Losses,
};

/// The name of a value of the type `T`.
pub struct Meta<T>(&'static str, PhantomData<T>);

impl Meta<()> {
    pub(super) const INSTALLED: Meta<Installed> = Meta("installation", PhantomData);
    pub(super) const PLACEMENTS: Meta<u64> = Meta("placements", PhantomData);
    pub(super) const NEEDS_SCRUB: Meta<bool> = Meta("needs_scrub", PhantomData);
    pub const READ_PROBLEMS: Meta<ReadProblems> = Meta("read_problems", PhantomData);
    /// Why the running bridge has kept its old settings.
    pub const CONFIG_PROBLEM: Meta<Option<String>> = Meta("config_problem", PhantomData);
    /// Of the settings by which the sessions were last judged.
    pub const REVIEWED: Meta<Fingerprint> = Meta("reviewed", PhantomData);
    /// All that each exclusion has ever led to.
    pub const EXCLUSIONS: Meta<Vec<(DirectoryId, Location)>> = Meta("exclusions", PhantomData);
}

/// What the last look at all wires could not read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReadProblems {
    pub unreadable: Vec<String>,
    pub losses: Losses,
}

pub(super) struct Installed {
    pub ids: Installation,
    pub machine: Fingerprint,
    /// Of the journal's file, which is another after a copy.
    pub file: Option<Fingerprint>,
}

impl Tx<'_> {
    /// `None` also for a value that is damaged: each can be made again.
    pub fn get<T: Stored>(&self, meta: Meta<T>) -> Result<Option<T>, Fault> {
        Ok(self
            .one("SELECT body FROM meta WHERE name = ?", [meta.0], |row| {
                body(row, 0)
            })?
            .flatten())
    }

    /// Writes nothing if the value is stored already.
    pub fn set<T: Stored>(&self, meta: Meta<T>, value: &T) -> Result<(), Fault> {
        let sql =
            "INSERT INTO meta VALUES (?1, ?2) ON CONFLICT DO UPDATE SET body = ?2 WHERE body != ?2";
        self.execute(sql, (meta.0, format::encode(value))).map(drop)
    }

    /// The state's ids, as they are to be on this `machine` and in this `file`.
    pub fn installation(
        &self,
        machine: Fingerprint,
        file: Fingerprint,
        is_restored: bool,
    ) -> Result<Installation, Fault> {
        let mut installed = match self.get(Meta::INSTALLED)? {
            Some(installed) => installed,
            None if self.number("SELECT 1 FROM meta WHERE name = ?", [Meta::INSTALLED.0])? > 0 => {
                return Err(Fault::Corrupt("its ids are damaged".to_owned()));
            }
            None => {
                let instance_id = random()?;
                let ids = Installation {
                    user_id: random()?,
                    instance_id,
                    counter_instance_id: instance_id,
                };
                Installed {
                    ids,
                    machine,
                    file: None,
                }
            }
        };
        if installed.machine != machine {
            installed.ids.instance_id = random()?;
            installed.ids.counter_instance_id = installed.ids.instance_id;
        } else if is_restored || installed.file.is_some_and(|known| known != file) {
            installed.ids.counter_instance_id = random()?;
        }
        let installed = Installed {
            machine,
            file: Some(file),
            ..installed
        };
        self.set(Meta::INSTALLED, &installed)?;
        Ok(installed.ids)
    }

    pub fn put_envelope(&self, envelope: &Envelope) -> Result<EnvelopeId, Fault> {
        let bytes = format::encode(envelope);
        if let Some(id) = self.one("SELECT id FROM envelopes WHERE body = ?", [&bytes], |row| {
            row.get(0)
        })? {
            return Ok(id);
        }
        self.execute("INSERT INTO envelopes (body) VALUES (?)", [&bytes])?;
        Ok(EnvelopeId(
            self.connection.last_insert_rowid().cast_unsigned(),
        ))
    }

    pub fn envelope(&self, id: EnvelopeId) -> Result<Option<Envelope>, Fault> {
        Ok(self
            .one("SELECT body FROM envelopes WHERE id = ?", [id], |row| {
                body(row, 0)
            })?
            .flatten())
    }
}

fn random<const N: usize>() -> Result<[u8; N], Fault> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Fault::Other(error.to_string()))?;
    Ok(bytes)
}
