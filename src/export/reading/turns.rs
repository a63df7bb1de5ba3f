//! Keeps the outline of each turn, so that every span goes into the right trace, and only once.

use foldhash::HashSet;

use crate::ingest::{Chunk, continued_turn, place_turns};
use crate::model::{Detail, Event, Origin, SpanId, TurnOutline, TurnRef};
use crate::store::{Fault, Tx};

/// Does nothing unless `event` is a turn.
pub fn note(tx: &Tx<'_>, origin: &Origin, event: &Event, is_open: bool) -> Result<(), Fault> {
    let outline = TurnOutline::of(origin, event, is_open);
    outline.map_or(Ok(()), |outline| {
        tx.put_turn(origin.session_key(), &outline)
    })
}

/// A turn whose root was released early can go on, and start more subagents.
pub fn extend(tx: &Tx<'_>, origin: &Origin, event: &Event) -> Result<(), Fault> {
    let Some(later) = TurnOutline::of(origin, event, false) else {
        return Ok(());
    };
    let Some(mut known) = tx
        .turn(later.id)?
        .filter(|known| known.agent == later.agent)
    else {
        return Ok(());
    };
    known.span.end = known.span.end.max(later.span.end);
    for delegation in later.delegations {
        if !known.delegations.contains(&delegation) {
            known.delegations.push(delegation);
        }
    }
    tx.put_turn(origin.session_key(), &known)
}

/// Places every finished turn that can be placed.
pub fn place(tx: &Tx<'_>) -> Result<(), Fault> {
    let mut any_placed = false;
    for session in tx.sessions_awaiting_places()? {
        for turn in place_turns(&tx.turns_of(session)?) {
            tx.put_turn(session, &turn)?;
            any_placed = true;
        }
    }
    if any_placed {
        tx.note_placements()
    } else {
        Ok(())
    }
}

/// A known turn whose wire has since lost its prompt's line looks like a new one. Its events are
/// given back to it, so that it is not sent twice.
pub fn rejoin(tx: &Tx<'_>, origin: &Origin, chunk: &mut Chunk) -> Result<(), Fault> {
    let all = || {
        chunk
            .events
            .iter()
            .chain(chunk.pending.iter().map(|pending| &pending.event))
    };
    let is_promptless =
        |event: &&Event| matches!(&event.detail, Detail::Turn(turn) if turn.is_promptless);
    let promptless: Vec<_> = all()
        .filter(is_promptless)
        .filter_map(|event| TurnOutline::of(origin, event, true))
        .collect();
    if promptless.is_empty() {
        return Ok(());
    }
    let mut known = tx.turns_of(origin.session_key())?;
    let prompted: HashSet<_> = all()
        .filter(|event| matches!(event.detail, Detail::Turn(_)) && !is_promptless(event))
        .map(Event::uid)
        .collect();
    known.retain(|turn| !prompted.contains(&turn.id));
    for rest in promptless {
        let Some(turn) = continued_turn(&known, &rest) else {
            continue;
        };
        let whole = TurnRef {
            id: turn.id,
            prompt_id: turn.prompt_id.clone(),
            delegated: turn.is_delegated,
        };
        let keep = |event: &mut Event| {
            if event.turn.as_ref().is_none_or(|own| own.id != rest.id) {
                return true;
            }
            event.turn = Some(whole.clone());
            !matches!(event.detail, Detail::Turn(_))
        };
        chunk.events.retain_mut(keep);
        chunk.pending.retain_mut(|pending| keep(&mut pending.event));
    }
    Ok(())
}

/// The tool spans that went out unfinished, with their turn. They are read when first needed.
#[derive(Default)]
pub struct EarlySpans(Option<HashSet<SpanId>>);

impl EarlySpans {
    pub fn has(&mut self, tx: &Tx<'_>, event: &Event) -> Result<bool, Fault> {
        let Detail::Tool(run) = &event.detail else {
            return Ok(false);
        };
        let spans = match &self.0 {
            Some(spans) => spans,
            None => self.0.insert(tx.early_spans()?.into_iter().collect()),
        };
        Ok(spans.contains(&run.span_id))
    }

    pub fn note(&mut self, tx: &Tx<'_>, event: &Event) -> Result<(), Fault> {
        let Detail::Turn(turn) = &event.detail else {
            return Ok(());
        };
        for tool in &turn.unfinished {
            tx.note_early_span(tool.span_id)?;
            self.0
                .iter_mut()
                .for_each(|spans| _ = spans.insert(tool.span_id));
        }
        Ok(())
    }
}
