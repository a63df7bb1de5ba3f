//! What is added to an event when it leaves, and the note of it that makes a repeat identical.

use std::collections::BTreeMap;

use strum::{Display, EnumString};

use super::{EnvelopeId, Fingerprint, Price, ProjectId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Naming {
    #[default]
    KimiCode,
    ClaudeCode,
}

/// The random ids of a state, which all its destinations share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Installation {
    pub user_id: [u8; 32],
    /// New on each machine.
    pub instance_id: [u8; 16],
    /// The instance that counters are sent as. It is also new after a restore from a backup,
    /// because a series must never go on from an older value.
    pub counter_instance_id: [u8; 16],
}

/// The labels that surround every record, span and point.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Envelope {
    /// Which attributes a record has. A release that adds one raises [`Envelope::SCHEMA`], and
    /// leaves it out of records with a lower number.
    pub schema: u64,
    pub naming: Naming,
    /// Of the release that made it.
    pub version: String,
    pub resource: BTreeMap<String, String>,
    /// Who the user is.
    pub identity: BTreeMap<String, String>,
    /// The user's `resource_attributes`.
    pub custom: BTreeMap<String, String>,
}

impl Envelope {
    pub const SCHEMA: u64 = 1;
    pub const INSTANCE: &str = "service.instance.id";

    /// Of the labels by which every backend tells series apart. Prometheus ignores most of a resource.
    pub fn series_labels(&self) -> Fingerprint {
        let service = ["service.name", Self::INSTANCE].map(|key| self.resource.get_key_value(key));
        let labels = service
            .into_iter()
            .flatten()
            .chain(&self.identity)
            .chain(&self.custom);
        labels.fold(
            Fingerprint::of(self.naming.to_string()),
            |all, (key, value)| all.and(key).and(value),
        )
    }
}

/// What a record was made with when it first may have reached an endpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seal {
    /// Absent for a record that had text which must not leave again.
    pub envelope: Option<EnvelopeId>,
    /// It carried its span's ids.
    pub is_linked: bool,
    pub project: Option<ProjectId>,
    pub price: Price,
    /// In nanoseconds, of a record that does not have its event's time.
    pub time: Option<u64>,
}
