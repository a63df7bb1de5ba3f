//! Which trace each turn of a session belongs to. A subagent's turn is in one wire, and the tool
//! call that started it in another.

use std::collections::{BTreeMap, HashMap};

use crate::model::{AgentKey, Millis, Place, SpanId, TurnOutline, Uid};

/// What started a subagent's turn.
#[derive(Clone, Copy, Debug)]
pub struct Parent {
    pub turn: Uid,
    pub turn_start: Millis,
    pub tool_span: Option<SpanId>,
}

/// The delegations of one session, by subagent and time.
#[derive(Debug, Default)]
pub struct Parents(BTreeMap<(AgentKey, Millis), Parent>);

impl Parents {
    pub fn add(&mut self, turn: &TurnOutline) {
        for (child, delegation) in &turn.delegations {
            let parent = Parent {
                turn: turn.id,
                turn_start: turn.span.start,
                tool_span: delegation.tool_span,
            };
            self.0.insert((*child, delegation.since), parent);
        }
    }

    /// The latest tool call that named `agent` before its turn began, since a subagent can be resumed.
    pub fn of(&self, agent: AgentKey, start: Millis) -> Option<Parent> {
        let earlier = self.0.range((agent, Millis::EPOCH)..=(agent, start));
        earlier.map(|(_, parent)| *parent).next_back()
    }
}

/// Gives a place to each finished turn of a session that can have one, and returns those turns.
pub fn place_turns(turns: &[TurnOutline]) -> Vec<TurnOutline> {
    let mut parents = Parents::default();
    let mut places = HashMap::new();
    for turn in turns {
        parents.add(turn);
        places.extend(turn.place.map(|place| (turn.id, place)));
    }
    let open: Vec<_> = turns.iter().filter(|turn| turn.is_open).collect();
    let mut waiting: Vec<_> = turns
        .iter()
        .filter(|turn| !turn.is_open && turn.place.is_none())
        .collect();
    // So that a parent is usually placed before the turns that it started.
    waiting.sort_by_key(|turn| (turn.span.start, turn.is_delegated));
    let mut placed = Vec::new();
    loop {
        let before = waiting.len();
        waiting.retain(|turn| {
            let Some(place) = place(turn, &parents, &open, &places) else {
                return true;
            };
            places.insert(turn.id, place);
            placed.push(TurnOutline {
                place: Some(place),
                ..(*turn).clone()
            });
            false
        });
        if waiting.len() == before {
            return placed;
        }
    }
}

fn place(
    turn: &TurnOutline,
    parents: &Parents,
    open: &[&TurnOutline],
    places: &HashMap<Uid, Place>,
) -> Option<Place> {
    if !turn.is_delegated {
        return Some(Place::root(turn.id));
    }
    let parent = parents
        .of(turn.agent, turn.span.start)
        .filter(|parent| parent.turn != turn.id);
    // Old releases name the subagent only when its tool call ends, so a later turn that is still
    // open may yet prove to be the parent.
    let earliest = parent.map_or(Millis::EPOCH, |parent| parent.turn_start);
    let may_be_parent = |other: &&TurnOutline| {
        other.agent != turn.agent && (earliest..=turn.span.start).contains(&other.span.start)
    };
    if open.iter().any(may_be_parent) {
        return None;
    }
    let Some(parent) = parent else {
        return Some(Place::root(turn.id));
    };
    let above = places.get(&parent.turn)?;
    Some(Place {
        trace: above.trace,
        parent: parent.tool_span.or(Some(parent.turn.span_id())),
    })
}

/// The known turn that `promptless` is the rest of: its wire has lost the prompt's line since.
pub fn continued_turn<'t>(
    known: &'t [TurnOutline],
    promptless: &TurnOutline,
) -> Option<&'t TurnOutline> {
    let start = promptless.span.start;
    let earlier = known
        .iter()
        .filter(|turn| turn.agent == promptless.agent && turn.span.start <= start);
    // A turn that is known by its own id stays as it is.
    let is_new = known.iter().all(|turn| turn.id != promptless.id);
    let latest = earlier.max_by_key(|turn| turn.span.start)?;
    (is_new && (latest.is_open || start < latest.span.end)).then_some(latest)
}
