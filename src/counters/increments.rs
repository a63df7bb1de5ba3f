//! What an event adds to the counters.

use serde::{Deserialize, Serialize};

use crate::event::{
    Call, Decision, DecisionSource, Detail, Event, Origin, Project, SessionStart, ToolOutcome,
    ToolRun, ToolUse,
};
use crate::name::Name;

/// The GenAI conventions' bounds.
pub const HISTOGRAM_BOUNDS_MS: [u64; 14] = [
    10, 20, 40, 80, 160, 320, 640, 1280, 2560, 5120, 10240, 20480, 40960, 81920,
];

/// Whole numbers, so that totals are exact. Each [`Measure`] says what they are.
pub type Amounts = Vec<u64>;

#[derive(Clone, Copy, Debug)]
pub struct Labelling {
    pub session_ids: bool,
    pub project: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SeriesKey {
    pub measure: Measure,
    pub session: Option<Name>,
    pub project: Option<Project>,
}

impl SeriesKey {
    /// False for a series that was begun under settings with more labels.
    pub fn fits(&self, labelling: Labelling) -> bool {
        (labelling.session_ids || self.session.is_none())
            && (labelling.project || self.project.is_none())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Measure {
    /// Input, output, cache read and cache creation tokens, then calls.
    Usage(CallLabels),
    /// Billionths of a dollar.
    Cost(CallLabels),
    /// A histogram: the sum in milliseconds, then the count in each bucket.
    CallDuration {
        model: Name,
    },
    /// A histogram, likewise.
    FirstToken {
        model: Name,
    },
    Sessions(SessionStart),
    /// Milliseconds.
    ActiveTime,
    /// Added, then removed.
    Lines {
        model: Option<Name>,
    },
    Commits,
    PullRequests,
    EditDecisions {
        tool: Name,
        language: Name,
        accepted: bool,
        source: DecisionSource,
        model: Option<Name>,
    },
    ToolCalls {
        tool: Name,
        outcome: ToolOutcome,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallLabels {
    pub model: Name,
    pub alias: Name,
    pub scope: Name,
    pub agent: Option<Name>,
    pub agent_name: Option<Name>,
    pub query_source: Name,
}

pub fn query_source(origin: &Origin, scope: &str) -> &'static str {
    match scope {
        "turn" if origin.is_main() => "main",
        "turn" => "subagent",
        _ => "auxiliary",
    }
}

pub fn increments(
    origin: &Origin,
    event: &Event,
    labelling: Labelling,
) -> impl Iterator<Item = (SeriesKey, Amounts)> {
    let measures = match &event.detail {
        Detail::Call(call) => of_call(origin, event, call, labelling),
        Detail::Tool(run) => of_tool(run),
        Detail::Decision(made) => edit_decision(&made.tool, &made.decision)
            .into_iter()
            .collect(),
        // A subagent works during its parent's turn, so its time is counted already.
        Detail::TurnEnded(ended) if origin.is_main() => {
            vec![(Measure::ActiveTime, vec![ended.duration_ms])]
        }
        Detail::Session(start) => vec![(Measure::Sessions(*start), vec![1])],
        _ => Vec::new(),
    };
    measures.into_iter().map(move |(measure, amounts)| {
        // These have many series each, and are read across sessions.
        let is_shared = matches!(
            measure,
            Measure::CallDuration { .. } | Measure::FirstToken { .. } | Measure::ToolCalls { .. }
        );
        let session = (labelling.session_ids && !is_shared).then(|| origin.session.clone());
        let project = origin
            .project
            .as_ref()
            .filter(|_| labelling.project)
            .cloned();
        (
            SeriesKey {
                measure,
                session,
                project,
            },
            amounts,
        )
    })
}

fn of_call(
    origin: &Origin,
    event: &Event,
    call: &Call,
    labelling: Labelling,
) -> Vec<(Measure, Amounts)> {
    let labels = CallLabels {
        model: call.model.clone(),
        alias: call.alias.clone(),
        scope: call.scope.clone(),
        agent: labelling.session_ids.then(|| origin.agent.clone()),
        agent_name: event.agent_name.clone(),
        query_source: Name::fixed(query_source(origin, &call.scope)),
    };
    let tokens = call.tokens;
    let measures = [
        call.cost
            .map(|cost| (Measure::Cost(labels.clone()), vec![cost.nanos])),
        Some((
            Measure::Usage(labels),
            vec![
                tokens.input,
                tokens.output,
                tokens.cache_read,
                tokens.cache_creation,
                1,
            ],
        )),
        call.duration_ms.map(|millis| {
            (
                Measure::CallDuration {
                    model: call.model.clone(),
                },
                observation(millis),
            )
        }),
        call.ttft_ms.map(|millis| {
            (
                Measure::FirstToken {
                    model: call.model.clone(),
                },
                observation(millis),
            )
        }),
    ];
    measures.into_iter().flatten().collect()
}

fn observation(millis: u64) -> Amounts {
    let mut amounts = vec![0; HISTOGRAM_BOUNDS_MS.len() + 2];
    amounts[0] = millis;
    amounts[1 + HISTOGRAM_BOUNDS_MS.partition_point(|&bound| bound < millis)] = 1;
    amounts
}

fn of_tool(
    ToolRun {
        tool,
        outcome,
        work,
        implied_decision,
        ..
    }: &ToolRun,
) -> Vec<(Measure, Amounts)> {
    let changed_lines = work.lines_added > 0 || work.lines_removed > 0;
    let measures = [
        Some((
            Measure::ToolCalls {
                tool: tool.name.clone(),
                outcome: *outcome,
            },
            vec![1],
        )),
        changed_lines.then(|| {
            (
                Measure::Lines {
                    model: tool.model.clone(),
                },
                vec![work.lines_added, work.lines_removed],
            )
        }),
        (work.commits > 0).then(|| (Measure::Commits, vec![work.commits])),
        (work.pull_requests > 0).then(|| (Measure::PullRequests, vec![work.pull_requests])),
        implied_decision
            .as_ref()
            .and_then(|decision| edit_decision(tool, decision)),
    ];
    measures.into_iter().flatten().collect()
}

fn edit_decision(
    tool: &ToolUse,
    &Decision {
        accepted, source, ..
    }: &Decision,
) -> Option<(Measure, Amounts)> {
    let language = tool.language.clone()?;
    Some((
        Measure::EditDecisions {
            tool: tool.name.clone(),
            language,
            accepted,
            source,
            model: tool.model.clone(),
        },
        vec![1],
    ))
}
