//! A session's turns, calls, tools and failures as nested rows, with each subagent under its tool
//! call. A row's totals include those of the rows in it.

use std::collections::{HashMap, HashSet};

use super::Study;
use super::flat_rows::FlatRows;
use crate::model::{
    ApiError, Call, Interval, Millis, Name, Origin, SpanId, ToolOutcome, ToolRun, Uid,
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
    pub fn of(study: &'s Study, now: Millis) -> Self {
        let mut flat = FlatRows::of(study, now).nodes;
        flat.sort_by_key(|(_, node)| node.span.start);
        let known: HashSet<_> = flat.iter().map(|(_, node)| node.id).collect();
        // A fork can hold the end of a turn that began in its source.
        let mut children = HashMap::<Option<SpanId>, Vec<Node<'_>>>::new();
        for (parent, node) in flat {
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
