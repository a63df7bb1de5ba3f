//! A session's turns, calls and tools as the rows of a waterfall, with each subagent under its tool call.

use std::collections::{HashMap, HashSet};

use crate::ingest::Parents;
use crate::model::{
    AgentKey, Cost, Detail, Event, Interval, Name, Origin, SpanId, ToolOutcome, TurnOutline, Uid,
};

#[derive(Debug)]
pub struct Node {
    pub name: Name,
    pub span: Interval,
    pub kind: NodeKind,
    id: SpanId,
}

#[derive(Debug)]
pub enum NodeKind {
    Turn {
        agent: Name,
        outcome: Option<Name>,
    },
    Call {
        uid: Uid,
        scope: Name,
        input: u64,
        cached: u64,
        output: u64,
        cost_nanos: Option<u64>,
    },
    Tool {
        outcome: ToolOutcome,
        approval: Option<Interval>,
    },
}

#[derive(Debug)]
pub struct Row<'t> {
    pub node: &'t Node,
    pub depth: usize,
    /// Of the whole tree that the row is in, which is the scale of its bar.
    pub frame: Interval,
}

#[derive(Debug, Default)]
pub struct Timeline {
    /// By parent.
    nodes: HashMap<Option<SpanId>, Vec<Node>>,
    /// Subagents' turns, whose parents may come later.
    delegated: Vec<(AgentKey, Node)>,
    parents: Parents,
}

impl Timeline {
    pub fn add(&mut self, origin: &Origin, event: &Event, cost: Option<Cost>) {
        let (id, turn) = (event.uid().span_id(), event.turn.as_ref());
        let mut parent = turn.map(|turn| turn.id.span_id());
        let node = match &event.detail {
            Detail::Call(call) => {
                let (tokens, cost_nanos) = (call.tokens, cost.map(|cost| cost.nanos));
                let (input, cached, output) =
                    (tokens.total_input(), tokens.cache_read, tokens.output);
                let kind = NodeKind::Call {
                    uid: event.uid(),
                    scope: call.scope.clone(),
                    input,
                    cached,
                    output,
                    cost_nanos,
                };
                Node {
                    name: call.model.clone(),
                    span: call.span,
                    kind,
                    id,
                }
            }
            Detail::Tool(run) => {
                let kind = NodeKind::Tool {
                    outcome: run.outcome,
                    approval: run.approval,
                };
                Node {
                    name: run.tool.name.clone(),
                    span: run.span,
                    kind,
                    id: run.span_id,
                }
            }
            Detail::Turn(whole) => {
                if let Some(outline) = TurnOutline::of(origin, event, false) {
                    self.parents.add(&outline);
                }
                let kind = NodeKind::Turn {
                    agent: origin.agent.clone(),
                    outcome: whole.outcome.clone(),
                };
                let name = event.agent_name.clone().unwrap_or(origin.agent.clone());
                let node = Node {
                    name,
                    span: Interval::new(event.time, whole.end),
                    kind,
                    id,
                };
                if turn.is_some_and(|turn| turn.delegated) {
                    return self.delegated.push((origin.agent_key(), node));
                }
                parent = None;
                node
            }
            _ => return,
        };
        self.nodes.entry(parent).or_default().push(node);
    }

    /// Call it once all events are added.
    pub fn rows(&mut self) -> Vec<Row<'_>> {
        let delegated = std::mem::take(&mut self.delegated);
        let nodes = self
            .nodes
            .values()
            .flatten()
            .chain(delegated.iter().map(|(_, node)| node));
        let known: HashSet<_> = nodes.map(|node| node.id).collect();
        for (agent, node) in delegated {
            // A tool that gave no result has no row.
            let parent = self.parents.of(agent, node.span.start).map(|parent| {
                let tool = parent.tool_span.filter(|span| known.contains(span));
                tool.unwrap_or(parent.turn.span_id())
            });
            self.nodes.entry(parent).or_default().push(node);
        }
        // A fork can hold the end of a turn that began in its source.
        let orphans: Vec<_> = self
            .nodes
            .extract_if(|parent, _| parent.is_some_and(|id| !known.contains(&id)))
            .flat_map(|(_, nodes)| nodes)
            .collect();
        self.nodes.entry(None).or_default().extend(orphans);
        self.nodes
            .values_mut()
            .for_each(|nodes| nodes.sort_by_key(|node| node.span.start));

        let children = |parent| self.nodes.get(&parent).into_iter().flatten();
        let mut rows = Vec::new();
        for root in children(None) {
            let (first, mut stack) = (rows.len(), vec![(root, 0)]);
            while let Some((node, depth)) = stack.pop().filter(|_| rows.len() < known.len()) {
                rows.push(Row {
                    node,
                    depth,
                    frame: root.span,
                });
                stack.extend(
                    children(Some(node.id))
                        .rev()
                        .map(|child| (child, depth + 1)),
                );
            }
            let end = rows[first..]
                .iter()
                .map(|row| row.node.span.end)
                .max()
                .unwrap_or(root.span.end);
            rows[first..].iter_mut().for_each(|row| row.frame.end = end);
        }
        rows
    }
}
