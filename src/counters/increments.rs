//! What an event adds to the counters.

use super::{CallLabels, EditLabels, Labelling, Measure, SeriesKey, ToolLabels};
use crate::model::{
    ApiError, Call, Cost, Decision, Detail, Event, Name, Origin, Project, ToolRun, ToolUse,
    query_source,
};

/// The GenAI conventions' bounds.
pub const HISTOGRAM_BOUNDS_MS: [u64; 14] = [
    10, 20, 40, 80, 160, 320, 640, 1280, 2560, 5120, 10240, 20480, 40960, 81920,
];

/// Whole numbers, so that totals are exact. Each [`Measure`] says what they are.
pub type Amounts = Vec<u64>;

type Add<'a> = &'a mut dyn FnMut(Measure, &[u64]);

pub fn increments(
    origin: &Origin,
    event: &Event,
    cost: Option<Cost>,
    labelling: Labelling,
    mut each: impl FnMut(SeriesKey, &[u64]),
) {
    let project = origin
        .project
        .as_ref()
        .filter(|_| labelling.project)
        .map(Project::id);
    let add: Add<'_> = &mut |measure, amounts| {
        // These have many series each, and are read across sessions.
        let is_shared = matches!(
            measure,
            Measure::CallDuration(_) | Measure::FirstToken(_) | Measure::ToolCalls(_)
        );
        let session = (labelling.session_ids && !is_shared).then(|| origin.session.clone());
        let key = SeriesKey {
            measure,
            session,
            project,
            shared: labelling.shared,
            temporality: labelling.temporality,
            repeat_of: None,
        };
        each(key, amounts);
    };
    match &event.detail {
        Detail::Call(call) => {
            let labels = CallLabels {
                model: call.model.clone(),
                alias: call.alias.clone(),
                scope: call.scope.clone(),
                agent: labelling.session_ids.then(|| origin.agent.clone()),
                agent_name: event.agent_name.clone(),
                query_source: Name::fixed(query_source(origin, &call.scope)),
                is_stand_in: false,
            };
            of_call(call, cost, labels, add);
        }
        Detail::Tool(run) => of_tool(run, add),
        Detail::Decision(made) => of_decision(&made.tool, &made.decision, add),
        // A subagent works during its parent's turn, so its time is counted already.
        Detail::TurnEnded(ended) if origin.is_main() => {
            add(Measure::ActiveTime, &[ended.duration_ms])
        }
        Detail::Session(start) => add(Measure::Sessions(*start), &[1]),
        Detail::Error(ApiError {
            kind: Some(kind), ..
        }) => add(Measure::Errors(*kind), &[1]),
        _ => {}
    }
}

fn of_call(call: &Call, cost: Option<Cost>, labels: CallLabels, add: Add<'_>) {
    if let Some(cost) = cost {
        let labels = CallLabels {
            is_stand_in: cost.is_stand_in(),
            ..labels.clone()
        };
        add(Measure::Cost(labels), &[cost.nanos]);
    }
    let tokens = call.tokens;
    add(
        Measure::Usage(labels),
        &[
            tokens.input,
            tokens.output,
            tokens.cache_read,
            tokens.cache_creation,
            1,
        ],
    );
    if let Some(millis) = call.duration_ms {
        add(Measure::CallDuration(call.served()), &observation(millis));
    }
    if let Some(millis) = call.ttft_ms {
        add(Measure::FirstToken(call.served()), &observation(millis));
    }
}

fn observation(millis: u64) -> [u64; HISTOGRAM_BOUNDS_MS.len() + 2] {
    let mut amounts = [0; _];
    amounts[0] = millis;
    amounts[1 + HISTOGRAM_BOUNDS_MS.partition_point(|&bound| bound < millis)] = 1;
    amounts
}

fn of_tool(run: &ToolRun, add: Add<'_>) {
    let (tool, work) = (&run.tool, run.work);
    let labels = ToolLabels {
        tool: tool.name.clone(),
        outcome: run.outcome,
    };
    add(Measure::ToolCalls(labels), &[1]);
    if work.lines_added > 0 || work.lines_removed > 0 {
        add(
            Measure::Lines(tool.model.clone()),
            &[work.lines_added, work.lines_removed],
        );
    }
    if work.commits > 0 {
        add(Measure::Commits, &[work.commits]);
    }
    if work.pull_requests > 0 {
        add(Measure::PullRequests, &[work.pull_requests]);
    }
    if let Some(decision) = &run.implied_decision {
        of_decision(tool, decision, add);
    }
}

fn of_decision(tool: &ToolUse, decision: &Decision, add: Add<'_>) {
    if let Some(language) = tool.language.clone() {
        let labels = EditLabels {
            tool: tool.name.clone(),
            language,
            accepted: decision.accepted,
            source: decision.source,
            model: tool.model.clone(),
        };
        add(Measure::EditDecisions(labels), &[1]);
    }
}
