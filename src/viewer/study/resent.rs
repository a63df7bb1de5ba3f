//! What was sent with call after call: long tool results, and tools that were never called.
//!
//! Each is given its share of what those calls' input cost, so all of it is an estimate.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::{OwnCall, Study};
use crate::model::Detail;
use crate::report::Totals;
use crate::viewer::transcript::{Purpose, Tool, ToolNote, estimated_tokens};

/// A shorter result explains nothing.
const FEWEST_TOKENS: u64 = 250;

pub struct CarriedResult<'s> {
    pub tool: &'s ToolNote,
    pub tokens: u64,
    /// Over the calls that were sent it.
    pub cost: Totals,
}

#[derive(Default)]
pub struct UnusedServer<'s> {
    pub name: &'s str,
    pub tools: BTreeSet<&'s str>,
    /// The most that one call was sent.
    pub tokens: u64,
    pub cost: Totals,
}

/// The `most` largest, of those that were sent to a call of this session.
pub fn carried_results<'s>(study: &'s Study, most: usize) -> Vec<CarriedResult<'s>> {
    let sized = |tool: &'s ToolNote| match &study.event(tool.finished?)?.1.detail {
        Detail::Tool(run) => Some((tool, estimated_tokens(run.output_bytes))),
        _ => None,
    };
    let mut results: Vec<_> = study.notes.tools.iter().filter_map(sized).collect();
    results.retain(|(_, tokens)| *tokens >= FEWEST_TOKENS);
    results.sort_by_key(|(_, tokens)| Reverse(*tokens));
    let priced = results.into_iter().map(|(tool, tokens)| {
        let notes = study
            .notes
            .calls
            .get(tool.carried.clone())
            .unwrap_or_default();
        let steps = notes.iter().filter(|note| note.purpose == Purpose::Step);
        let mut cost = Totals::default();
        for own in steps.filter_map(|note| study.own_call(note)) {
            cost += study.costs().of_input(own.event).share(tokens);
        }
        CarriedResult { tool, tokens, cost }
    });
    let sent = priced.filter(|result| result.cost.calls > 0);
    sent.take(most).collect()
}

/// Each MCP server's tools that no agent of the session called, the costliest server first.
pub fn unused_servers<'s>(study: &'s Study) -> Vec<UnusedServer<'s>> {
    let called: HashSet<&str> = study.notes.tools.iter().map(|tool| &*tool.name).collect();
    let mut by_definitions = HashMap::<_, (&[Tool], Vec<OwnCall<'_>>)>::new();
    for own in study.calls() {
        if let Some(tools) = &own.note.tools {
            let entry = by_definitions.entry(Arc::as_ptr(tools).addr());
            entry.or_insert((tools, Vec::new())).1.push(own);
        }
    }
    let mut servers = BTreeMap::<&str, UnusedServer<'_>>::new();
    for (tools, calls) in by_definitions.into_values() {
        let mut bytes = BTreeMap::<&str, u64>::new();
        for tool in tools.iter().filter(|tool| !called.contains(&*tool.name)) {
            if let Some(name) = tool.mcp_server() {
                *bytes.entry(name).or_default() += tool.bytes();
                servers.entry(name).or_default().tools.insert(&tool.name);
            }
        }
        for (name, bytes) in bytes {
            let (server, tokens) = (servers.entry(name).or_default(), estimated_tokens(bytes));
            server.name = name;
            server.tokens = server.tokens.max(tokens);
            for own in &calls {
                server.cost += study.costs().of_input(own.event).share(tokens);
            }
        }
    }
    let mut servers: Vec<_> = servers.into_values().collect();
    servers.sort_by_key(|server| Reverse((server.cost.cost_nanos, server.tokens)));
    servers
}
