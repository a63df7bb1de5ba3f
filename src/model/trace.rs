//! What is needed to put each turn into its trace.

use super::{AgentKey, Delegation, Detail, Event, Interval, Name, Origin, SpanId, Uid};

/// Where a turn's root span goes. Once settled it never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub trace: Uid,
    pub parent: Option<SpanId>,
}

impl Place {
    pub fn root(trace: Uid) -> Self {
        Self {
            trace,
            parent: None,
        }
    }
}

/// A turn, as far as other turns depend on it.
#[derive(Clone, Debug, PartialEq)]
pub struct TurnOutline {
    pub id: Uid,
    pub agent: AgentKey,
    /// While the turn is open, it ends where it starts.
    pub span: Interval,
    pub is_open: bool,
    pub is_delegated: bool,
    pub prompt_id: Option<Name>,
    /// Each with the subagent that it started.
    pub delegations: Vec<(AgentKey, Delegation)>,
    pub place: Option<Place>,
}

impl TurnOutline {
    /// `None` unless `event` is a turn.
    pub fn of(origin: &Origin, event: &Event, is_open: bool) -> Option<Self> {
        let (Detail::Turn(turn), Some(this)) = (&event.detail, &event.turn) else {
            return None;
        };
        let with_key = |delegation: &Delegation| {
            (
                AgentKey::of(&origin.session, &delegation.child),
                delegation.clone(),
            )
        };
        Some(Self {
            id: this.id,
            agent: origin.agent_key(),
            span: Interval::new(event.time, if is_open { event.time } else { turn.end }),
            is_open,
            is_delegated: this.delegated,
            prompt_id: this.prompt_id.clone(),
            delegations: turn.delegations.iter().map(with_key).collect(),
            place: None,
        })
    }
}
