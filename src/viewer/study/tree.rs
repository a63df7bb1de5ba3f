//! A session's turns, calls, tools and failures as nested rows, with each subagent under its tool
//! call. A row's totals include those of the rows in it.

use std::collections::{HashMap, HashSet};

use super::Study;
use super::subagents::Delegators;
use crate::model::{
    ApiError, Call, Detail, Event, Interval, Millis, Name, Origin, SpanId, ToolOutcome, ToolRun,
    Uid,
};
use crate::report::Totals;
use crate::viewer::transcript::{Purpose, ToolNote};

/// What is nested deeper starts a tree of its own, which bounds the recursion.
const DEEPEST: usize = 32;

pub struct Node<'s> {
    pub id: SpanId,
    pub kind: NodeKind<'s>,
    /// A turn's is like `3`, or `3.1` for a subagent's. Any other row has its turn's.
    pub number: String,
    pub span: Interval,
    pub totals: Totals,
    pub parent: Option<usize>,
    /// The rows after this one and before `end` are in it.
    pub end: usize,
    /// Of its whole tree, which is the scale of its bar.
    pub frame: Interval,
}

pub enum NodeKind<'s> {
    Turn {
        origin: &'s Origin,
        profile: Option<&'s Name>,
        prompt: Option<&'s str>,
        progress: Progress<&'s Name>,
    },
    Call {
        uid: Uid,
        call: &'s Call,
        purpose: Purpose,
    },
    Tool {
        note: &'s ToolNote,
        progress: Progress<&'s ToolRun>,
    },
    Failure {
        what: &'static str,
        error: Option<&'s ApiError>,
        message: Option<&'s str>,
    },
}

#[derive(Clone, Copy)]
pub enum Progress<T> {
    Running,
    /// It has no end, and will get none.
    CutOff,
    Ended(T),
}

impl Node<'_> {
    pub fn is_turn(&self) -> bool {
        matches!(self.kind, NodeKind::Turn { .. })
    }

    pub fn is_running(&self) -> bool {
        matches!(
            self.kind,
            NodeKind::Turn {
                progress: Progress::Running,
                ..
            } | NodeKind::Tool {
                progress: Progress::Running,
                ..
            }
        )
    }

    /// A turn that failed has a row of its own for the reason.
    pub fn is_failure(&self) -> bool {
        match self.kind {
            NodeKind::Tool {
                progress: Progress::Ended(run),
                ..
            } => run.outcome != ToolOutcome::Success,
            NodeKind::Tool {
                progress: Progress::CutOff,
                ..
            }
            | NodeKind::Turn {
                progress: Progress::CutOff,
                ..
            }
            | NodeKind::Failure { .. } => true,
            _ => false,
        }
    }
}

/// Each row is followed by those in it.
pub struct Tree<'s> {
    pub rows: Vec<Node<'s>>,
}

impl<'s> Tree<'s> {
    pub fn of(study: &'s Study<'s>, now: Millis) -> Self {
        let mut loose = Loose::of(study, now).nodes;
        loose.sort_by_key(|(_, node)| node.span.start);
        let known: HashSet<_> = loose.iter().map(|(_, node)| node.id).collect();
        // A fork can hold the end of a turn that began in its source.
        let mut children = HashMap::<Option<SpanId>, Vec<Node<'_>>>::new();
        for (parent, node) in loose {
            let parent = parent.filter(|parent| known.contains(parent));
            children.entry(parent).or_default().push(node);
        }
        let (mut tree, mut turns) = (Self { rows: Vec::new() }, 0);
        // After the roots, only rows that are too deep or in a circle are left.
        while let Some(parent) = children.keys().min().copied() {
            for mut root in children.remove(&parent).unwrap_or_default() {
                if root.is_turn() {
                    turns += 1;
                    root.number = turns.to_string();
                }
                let first = tree.rows.len();
                tree.add(root, 0, &mut 0, &mut children);
                let rows = &mut tree.rows[first..];
                let end = rows.iter().map(|row| row.span.end).max();
                let frame = Interval::new(rows[0].span.start, end.unwrap_or_default());
                rows.iter_mut().for_each(|row| row.frame = frame);
            }
        }
        tree
    }

    /// `subagents` counts those of the turn that `node` is in.
    fn add(
        &mut self,
        node: Node<'s>,
        depth: usize,
        subagents: &mut usize,
        children: &mut HashMap<Option<SpanId>, Vec<Node<'s>>>,
    ) {
        let (at, mut own_subagents) = (self.rows.len(), 0);
        let subagents = if node.is_turn() {
            &mut own_subagents
        } else {
            subagents
        };
        let below = (depth < DEEPEST).then(|| children.remove(&Some(node.id)));
        self.rows.push(node);
        for mut child in below.flatten().unwrap_or_default() {
            child.parent = Some(at);
            child.number.clone_from(&self.rows[at].number);
            if child.is_turn() {
                *subagents += 1;
                child.number += &format!(".{subagents}");
            }
            let child_at = self.rows.len();
            self.add(child, depth + 1, subagents, children);
            let totals = self.rows[child_at].totals;
            self.rows[at].totals += totals;
        }
        self.rows[at].end = self.rows.len();
    }

    pub fn position(&self, id: SpanId) -> Option<usize> {
        self.rows.iter().position(|row| row.id == id)
    }

    /// The nearest first.
    pub fn ancestors(&self, at: usize) -> impl Iterator<Item = &Node<'s>> {
        let parent = |row: &Node<'s>| self.rows.get(row.parent?);
        std::iter::successors(self.rows.get(at).and_then(parent), move |row| parent(row))
    }
}

/// The rows before they are nested, each with its parent.
struct Loose<'s> {
    study: &'s Study<'s>,
    now: Millis,
    nodes: Vec<(Option<SpanId>, Node<'s>)>,
}

impl<'s> Loose<'s> {
    fn of(study: &'s Study<'s>, now: Millis) -> Self {
        let mut loose = Self {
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
                    loose.add_event(event, call.span, NodeKind::Call { uid, call, purpose });
                }
                Detail::Turn(_) => loose.add_turn(origin, event, &delegators),
                Detail::Error(error) => {
                    turn_with_error = turn;
                    loose.add_failure(event, "request failed", Some(error));
                }
                Detail::Retry(retry) => {
                    loose.add_failure(event, "request retried", Some(&retry.failure))
                }
                Detail::Compaction(compaction) if !compaction.success => {
                    loose.add_failure(event, "compaction stopped", None);
                }
                Detail::TurnEnded(ended)
                    if ended.outcome == "failed" && turn != turn_with_error =>
                {
                    loose.add_failure(event, "turn failed", None);
                }
                _ => {}
            }
        }
        study
            .notes
            .tools
            .iter()
            .for_each(|tool| loose.add_tool(tool));
        loose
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
            self.study.costs.totals(event),
        );
    }

    fn text(&self, event: &Event) -> Option<&'s str> {
        self.study.notes.texts.get(&event.uid()).map(String::as_str)
    }

    fn add_failure(&mut self, event: &Event, what: &'static str, error: Option<&'s ApiError>) {
        let took = error.and_then(|error| error.duration_ms).unwrap_or(0);
        let span = Interval::new(
            event.time - std::time::Duration::from_millis(took),
            event.time,
        );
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
