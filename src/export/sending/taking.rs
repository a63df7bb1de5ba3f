//! Puts a queue's oldest entries to the gate. Those that are not to go now leave the queue.

use std::sync::Arc;

use strum::IntoEnumIterator;

use super::feed::Outlet;
use super::late::{Adjustments, LatePrices};
use super::places::{Places, Standing};
use crate::encode::Record;
use crate::model::{Envelope, Place, Project, Seal, Stream};
use crate::policy::{Departure, Earlier};
use crate::store::{Entry, Fault, Journalled, Labelled, Lane, Reason, Tx};

/// Without its event, which takes most of the memory and is needed only to encode it.
pub struct Outgoing {
    pub entry: Entry,
    pub seal: Seal,
    pub is_first: bool,
    /// By today's prices, whatever its seal says.
    pub has_price: bool,
    place: Option<Place>,
    project: Option<Arc<Project>>,
}

/// What goes into one request.
#[derive(Default)]
pub struct Taken {
    pub envelope: Arc<Envelope>,
    pub items: Vec<Outgoing>,
    /// Those of `items`, until they are encoded.
    pub events: Vec<Arc<Journalled>>,
    pub has_more: bool,
}

enum Verdict {
    Goes(Outgoing),
    /// For this lane, or for good.
    Leaves(Option<Lane>),
}

/// For one transaction.
pub struct Taker<'t, 'c> {
    tx: &'t Tx<'c>,
    outlet: &'t Outlet,
    late: &'t LatePrices,
    /// Whether a log record carries its span's ids.
    links: bool,
    /// Nothing is queued but adjustments.
    pub is_adjusting: bool,
    places: Places,
    labelled: Labelled<'t, 'c>,
}

impl<'t, 'c> Taker<'t, 'c> {
    pub fn new(tx: &'t Tx<'c>, outlet: &'t Outlet, late: &'t LatePrices, links: bool) -> Self {
        Self {
            tx,
            outlet,
            late,
            links,
            is_adjusting: false,
            places: Places::default(),
            labelled: Labelled::new(tx),
        }
    }

    /// Of up to `limit` entries from the position `from` on, those that can share a request.
    pub fn take(&mut self, from: u64, limit: usize) -> Result<Taken, Fault> {
        let (tx, outlet) = (self.tx, self.outlet);
        let entries = tx.peek(outlet.queue, from, limit)?;
        let positions: Vec<_> = entries.iter().map(|entry| entry.position).collect();
        let seals = tx.seals(outlet.queue, outlet.endpoint, &positions)?;
        let mut seals = seals.into_iter().peekable();
        let adjustments = Adjustments::among(tx, outlet, &entries, self.is_adjusting)?;
        let mut taken = Taken {
            has_more: entries.len() == limit,
            ..Taken::default()
        };
        let mut leaving = Vec::new();
        for (entry, stored) in entries
            .iter()
            .zip(tx.events(entries.iter().map(Entry::key))?)
        {
            let seal = seals
                .next_if(|(position, _)| *position == entry.position)
                .map(|(_, seal)| seal);
            let Some(stored) = stored else {
                leaving.push((None, *entry));
                continue;
            };
            let item = match self.judge(entry, &stored, seal, &adjustments)? {
                Verdict::Goes(item) => item,
                Verdict::Leaves(lane) => {
                    leaving.push((lane, *entry));
                    continue;
                }
            };
            match taken.items.first() {
                None => {
                    let sealed = self.labelled.envelope(item.seal.envelope)?;
                    taken.envelope = sealed.unwrap_or_else(|| outlet.envelope.clone().into());
                }
                Some(first) if first.seal.envelope == item.seal.envelope => {}
                Some(_) => {
                    taken.has_more = true;
                    break;
                }
            }
            taken.items.push(item);
            taken.events.push(stored);
        }
        for lane in Lane::iter().map(Some).chain([None]) {
            let own = leaving.iter().filter(|(its_lane, _)| *its_lane == lane);
            tx.dequeue(
                outlet.queue,
                &Vec::from_iter(own.map(|(_, entry)| *entry)),
                lane,
            )?;
        }
        Ok(taken)
    }

    fn judge(
        &mut self,
        entry: &Entry,
        stored: &Journalled,
        seal: Option<Seal>,
        adjustments: &Adjustments,
    ) -> Result<Verdict, Fault> {
        let Journalled { source, event } = stored;
        let is_repeatable = seal
            .as_ref()
            .map_or(Ok(false), |seal| self.labelled.is_whole(seal))?;
        let is_adjustment = entry.stream == Stream::Adjustment;
        let may_link = seal
            .as_ref()
            .filter(|seal| seal.envelope.is_some())
            .map_or(self.links && !is_adjustment, |seal| seal.is_linked);
        let standing = match may_link {
            true => self.places.of(self.tx, event, entry.stream)?,
            false => Standing::Unknown,
        };
        let earlier = Earlier {
            seal,
            is_repeatable,
            was_delivered: entry.reason == Reason::Repeated,
        };
        let (gate, place) = (&self.outlet.gate, standing.place());
        let departure = gate.decide(
            &source.origin,
            &source.location,
            event,
            earlier,
            place.is_some(),
        );
        let (seal, is_first) = match departure {
            Departure::First(seal) if is_adjustment => {
                match adjustments.first(entry, seal, self.late.of(stored)) {
                    Ok(seal) => (seal, true),
                    Err(lane) => return Ok(Verdict::Leaves(lane)),
                }
            }
            Departure::First(seal) => (seal, true),
            Departure::Repeat(seal) => (seal, false),
            Departure::Withheld => return Ok(Verdict::Leaves(Some(Lane::LeftOut))),
            Departure::Never => return Ok(Verdict::Leaves(None)),
        };
        if entry.stream == Stream::Spans && matches!(standing, Standing::Unsettled) {
            return Ok(Verdict::Leaves(Some(Lane::Waiting)));
        }
        Ok(Verdict::Goes(Outgoing {
            entry: *entry,
            has_price: seal.price.cost.is_some() || self.late.of(stored).cost.is_some(),
            project: self.labelled.project(seal.project)?,
            seal,
            is_first,
            place,
        }))
    }
}

impl Outgoing {
    pub fn is_new_adjustment(&self) -> bool {
        self.is_first && self.entry.stream == Stream::Adjustment
    }

    pub fn record<'a>(&'a self, stored: &'a Journalled) -> Record<'a> {
        Record {
            time_nanos: self.seal.time.unwrap_or(self.entry.position),
            stream: self.entry.stream,
            origin: &stored.source.origin,
            event: &stored.event,
            project: self.project.as_deref(),
            price: &self.seal.price,
            place: self.place,
        }
    }
}
