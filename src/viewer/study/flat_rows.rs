//! A session's events and tools as rows, before they are nested.

use std::collections::HashMap;
use std::time::Duration;

use super::subagents::Delegators;
use super::{Node, NodeKind, Progress, Study};
use crate::model::{ApiError, Detail, Event, Interval, Millis, Origin, SpanId, Uid};
use crate::report::Totals;
use crate::viewer::transcript::{Purpose, ToolNote};

pub(super) struct FlatRows<'s> {
    study: &'s Study,
    now: Millis,
    /// Each with its parent.
    pub nodes: Vec<(Option<SpanId>, Node<'s>)>,
}

impl<'s> FlatRows<'s> {
    pub fn of(study: &'s Study, now: Millis) -> Self {
        let mut flat = Self {
            study,
            now,
            nodes: Vec::new(),
        };
        let delegators = Delegators::of(study);
        let purposes: HashMap<_, _> = study
            .notes
            .calls
            .iter()
            .map(|note| (note.uid, note.purpose))
            .collect();
        let mut turn_with_error = None;
        for (origin, event) in &study.events {
            let turn = event.turn.as_ref().map(|turn| turn.id);
            match &event.detail {
                Detail::Call(call) => {
                    let uid = event.uid();
                    let purpose = purposes.get(&uid).copied().unwrap_or(Purpose::Other);
                    flat.add_event(event, call.span, NodeKind::Call { uid, call, purpose });
                }
                Detail::Turn(_) => flat.add_turn(origin, event, &delegators),
                Detail::Error(error) => {
                    turn_with_error = turn;
                    flat.add_failure(event, "request failed", Some(error));
                }
                Detail::Retry(retry) => {
                    flat.add_failure(event, "request retried", Some(&retry.failure))
                }
                Detail::Compaction(compaction) if !compaction.success => {
                    flat.add_failure(event, "compaction stopped", None);
                }
                Detail::TurnEnded(ended)
                    if ended.outcome == "failed" && turn != turn_with_error =>
                {
                    flat.add_failure(event, "turn failed", None);
                }
                _ => {}
            }
        }
        study
            .notes
            .tools
            .iter()
            .for_each(|tool| flat.add_tool(tool));
        flat
    }

    fn add(
        &mut self,
        id: SpanId,
        parent: Option<SpanId>,
        span: Interval,
        kind: NodeKind<'s>,
        totals: Totals,
    ) {
        let node = Node {
            id,
            kind,
            number: String::new(),
            span,
            totals,
            parent: None,
            end: 0,
            frame: span,
        };
        self.nodes.push((parent, node));
    }

    fn add_event(&mut self, event: &Event, span: Interval, kind: NodeKind<'s>) {
        let turn = event.turn.as_ref().map(|turn| turn.id.span_id());
        self.add(
            event.uid().span_id(),
            turn,
            span,
            kind,
            self.study.costs().totals(event),
        );
    }

    fn text(&self, event: &Event) -> Option<&'s str> {
        self.study.notes.texts.get(&event.uid()).map(String::as_str)
    }

    fn add_failure(&mut self, event: &Event, what: &'static str, error: Option<&'s ApiError>) {
        let took = error.and_then(|error| error.duration_ms).unwrap_or(0);
        let span = Interval::new(event.time - Duration::from_millis(took), event.time);
        let message = self.text(event);
        self.add_event(
            event,
            span,
            NodeKind::Failure {
                what,
                error,
                message,
            },
        );
    }

    /// For what has no end: how it stands, and how far its bar goes.
    fn unfinished<T>(&self, turn: Uid, last_record: Millis) -> (Progress<T>, Millis) {
        if self.study.is_running(turn, self.now) {
            (Progress::Running, self.now.max(last_record))
        } else {
            (Progress::CutOff, last_record)
        }
    }

    fn add_turn(&mut self, origin: &'s Origin, event: &'s Event, delegators: &Delegators<'_>) {
        let Detail::Turn(turn) = &event.detail else {
            return;
        };
        let (progress, end) = match &turn.outcome {
            Some(outcome) => (Progress::Ended(outcome), turn.end),
            None => self.unfinished(event.uid(), turn.end),
        };
        let kind = NodeKind::Turn {
            origin,
            profile: event.agent_name.as_ref(),
            prompt: self.text(event),
            progress,
        };
        let is_delegated = event.turn.as_ref().is_some_and(|turn| turn.delegated);
        let parent = is_delegated
            .then(|| delegators.parent_of(origin, event))
            .flatten();
        self.add(
            event.uid().span_id(),
            parent,
            Interval::new(event.time, end),
            kind,
            Totals::default(),
        );
    }

    /// Unless it is counted in another session.
    fn add_tool(&mut self, note: &'s ToolNote) {
        let event = note
            .finished
            .or(note.turn)
            .and_then(|uid| self.study.event(uid));
        let (progress, span) = match event.map(|(_, event)| (event, &event.detail)) {
            Some((_, Detail::Tool(run))) => (Progress::Ended(run), run.span),
            Some((event, Detail::Turn(turn))) => {
                let (progress, end) = match turn.outcome {
                    Some(_) => (Progress::CutOff, turn.end),
                    None => self.unfinished(event.uid(), turn.end),
                };
                (progress, Interval::new(note.start, end))
            }
            _ => return,
        };
        let turn = note.turn.map(Uid::span_id);
        self.add(
            note.id,
            turn,
            span,
            NodeKind::Tool { note, progress },
            Totals::default(),
        );
    }
}
