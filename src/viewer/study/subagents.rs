//! Which row a subagent's turn goes under. The rule is that of the traces, but a page cannot wait
//! for it: old releases name the subagent only in its tool's result.

use std::collections::HashMap;

use super::Study;
use crate::ingest::Parents;
use crate::model::{Detail, Event, Origin, SpanId, TurnOutline};
use crate::viewer::transcript::ToolNote;

pub(super) struct Delegators<'s> {
    study: &'s Study,
    parents: Parents,
    /// Each tool's row, by the id of its span in a trace.
    rows: HashMap<SpanId, SpanId>,
    /// The tools that run subagents and have no result, with the latest first.
    unfinished: Vec<&'s ToolNote>,
}

impl<'s> Delegators<'s> {
    pub fn of(study: &'s Study) -> Self {
        let (mut parents, mut rows, mut unfinished) =
            (Parents::default(), HashMap::new(), Vec::new());
        for (origin, event) in &study.events {
            if let Some(outline) = TurnOutline::of(origin, event, false) {
                parents.add(&outline);
            }
        }
        let detail = |uid| Some(&study.event(uid?)?.1.detail);
        for tool in &study.notes.tools {
            match (detail(tool.finished), detail(tool.turn)) {
                (Some(Detail::Tool(run)), _) => _ = rows.insert(run.span_id, tool.id),
                (None, Some(Detail::Turn(turn))) if tool.finished.is_none() => {
                    let mut spans = turn.unfinished.iter();
                    let span = spans.find(|span| span.tool.id.as_ref() == Some(&tool.provider_id));
                    rows.extend(span.map(|span| (span.span_id, tool.id)));
                    unfinished.extend(tool.resumes.as_ref().map(|_| tool));
                }
                _ => {}
            }
        }
        unfinished.sort_by_key(|tool| std::cmp::Reverse(tool.start));
        Self {
            study,
            parents,
            rows,
            unfinished,
        }
    }

    pub fn parent_of(&self, origin: &Origin, turn: &Event) -> Option<SpanId> {
        let named = self.parents.of(origin.agent_key(), turn.time);
        let earlier = (self.unfinished.iter())
            .filter(|tool| tool.start <= turn.time && tool.agent != origin.agent);
        let resumes_it = |tool: &&&ToolNote| {
            let is_newer = named.is_none_or(|named| tool.start >= named.turn_start);
            is_newer
                && tool
                    .resumes
                    .iter()
                    .flatten()
                    .any(|agent| *agent == origin.agent)
        };
        if let Some(tool) = earlier.clone().find(resumes_it) {
            return Some(tool.id);
        }
        if let Some(named) = named {
            let tool = named.tool_span.and_then(|span| self.rows.get(&span));
            return Some(tool.copied().unwrap_or(named.turn.span_id()));
        }
        let prompt = self.study.notes.texts.get(&turn.uid());
        let has_its_prompt = |tool: &&&ToolNote| prompt.is_some() && tool.prompt.as_ref() == prompt;
        let tool = earlier
            .clone()
            .find(has_its_prompt)
            .or(earlier.clone().next());
        tool.map(|tool| tool.id)
    }
}
