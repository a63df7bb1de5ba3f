//! The one place that every record, span and counted event passes on its way to a destination.

use super::{Exclusions, Prices};
use crate::model::{EnvelopeId, Event, Location, Origin, Price, Project, Seal};

/// One destination's settings, as they are now.
#[derive(Clone, Debug)]
pub struct Gate {
    pub exclusions: Exclusions,
    pub prices: Prices,
    pub envelope: EnvelopeId,
    pub labels_projects: bool,
}

/// How an event goes out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Departure {
    /// It has never been at this endpoint, so it gets today's price and labels.
    First(Seal),
    /// It may be there already. Backends know a repeat by its fields, so it goes unchanged.
    Repeat(Seal),
    /// Its session is excluded. It stays in the journal, for when it no longer is.
    Withheld,
    /// It was delivered with something that must not leave again, and without that it would count twice.
    Never,
}

/// What is known of an event's earlier attempts at this endpoint.
#[derive(Clone, Debug, Default)]
pub struct Earlier {
    pub seal: Option<Seal>,
    /// All that the seal names is still stored.
    pub is_repeatable: bool,
    pub was_delivered: bool,
}

impl Gate {
    /// `is_linked` says whether a log record would carry its span's ids now.
    pub fn decide(
        &self,
        origin: &Origin,
        location: &Location,
        event: &Event,
        earlier: Earlier,
        is_linked: bool,
    ) -> Departure {
        match earlier.seal {
            _ if !self.allows(location) => Departure::Withheld,
            Some(seal) if earlier.is_repeatable => Departure::Repeat(seal),
            Some(_) if earlier.was_delivered => Departure::Never,
            // Only its project's name is gone, so nothing else changes.
            Some(seal) if seal.envelope.is_some() => Departure::Repeat(Seal {
                project: None,
                ..seal
            }),
            _ => Departure::First(Seal {
                envelope: Some(self.envelope),
                is_linked,
                project: origin
                    .project
                    .as_ref()
                    .filter(|_| self.labels_projects)
                    .map(Project::id),
                price: self.price(event),
                time: None,
            }),
        }
    }

    pub fn allows(&self, location: &Location) -> bool {
        self.exclusions.allow(location)
    }

    fn price(&self, event: &Event) -> Price {
        let of_call = event
            .call()
            .map(|call| self.prices.of(&call.served(), call.tokens, event.time));
        of_call.unwrap_or_default()
    }
}
