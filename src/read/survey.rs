//! Every event of the homes, once, with no state: what the journal would hold after `export --final`.

use std::collections::hash_map::Entry;
use std::convert::Infallible;

use foldhash::HashMap;

use super::{Job, Plan, Reading, Unreadable, read_all};
use crate::event::{Birth, Event, Identity, Origin, Print};
use crate::price::Prices;
use crate::wire::Depth;

#[derive(Debug, Default)]
pub struct Health {
    pub wires: u64,
    pub skipped_lines: u64,
    pub unread_steps: u64,
    /// Wires that have finished steps and not one call that we can read.
    pub foreign_wires: u64,
    pub undecided_wires: u64,
    pub unreadable: Vec<Unreadable>,
}

/// `each` gets only the calls at [`Depth::Calls`], where other events are incomplete.
pub fn survey(reading: &Reading, depth: Depth, each: impl FnMut(&Origin, &Event)) -> Health {
    let plan = Plan::of_homes(reading);
    let mut health = survey_jobs(&plan.jobs, depth, &reading.prices, each);
    health.undecided_wires = plan.undecided.len() as u64;
    health
        .unreadable
        .extend(plan.unlisted.into_iter().map(Unreadable::from));
    health
}

pub fn survey_jobs(
    jobs: &[Job],
    depth: Depth,
    prices: &Prices,
    mut each: impl FnMut(&Origin, &Event),
) -> Health {
    let mut health = Health::default();
    let is_wanted = |event: &Event| depth > Depth::Calls || event.call().is_some();
    let mut claims = Claims::default();
    let mut held = HashMap::<Print, Vec<(Origin, Event)>>::default();
    let mut has_usage = false;
    let Ok(unreadable) = read_all::<Infallible>(jobs, depth, prices, |job, chunk| {
        for event in chunk.events.iter().filter(|event| is_wanted(event)) {
            has_usage |= event
                .call()
                .is_some_and(|call| call.tokens != Default::default());
            if claims.claim(event.identity) {
                each(&job.origin, event);
            } else if event.is_finished_call()
                && let Some(rivals) = held.get_mut(&event.identity.print)
                && let Some((_, claimed)) = rivals
                    .iter_mut()
                    .find(|(_, rival)| rival.identity.is_same(event.identity))
            {
                claimed.clone_from(event);
            }
        }
        if chunk.at_end {
            for event in chunk
                .pending
                .into_iter()
                .map(|pending| pending.event)
                .filter(is_wanted)
            {
                if claims.claim(event.identity) {
                    held.entry(event.identity.print)
                        .or_default()
                        .push((job.origin.clone(), event));
                }
            }
            let unread_steps = chunk.cursor.resolver.unread_steps();
            health.wires += 1;
            health.skipped_lines += chunk.cursor.skipped_lines;
            health.unread_steps += unread_steps;
            health.foreign_wires += u64::from(!std::mem::take(&mut has_usage) && unread_steps > 1);
        }
        Ok(())
    });
    held.values()
        .flatten()
        .for_each(|(origin, event)| each(origin, event));
    health.unreadable.extend(unreadable);
    health
}

#[derive(Default)]
struct Claims(HashMap<Print, Birth>);

impl Claims {
    fn claim(&mut self, identity: Identity) -> bool {
        let mut slot = identity.print;
        loop {
            match self.0.entry(slot) {
                Entry::Occupied(taken)
                    if identity.is_same(Identity {
                        birth: *taken.get(),
                        ..identity
                    }) =>
                {
                    return false;
                }
                Entry::Occupied(_) => slot = slot.and("next"),
                Entry::Vacant(free) => {
                    free.insert(identity.birth);
                    return true;
                }
            }
        }
    }
}
