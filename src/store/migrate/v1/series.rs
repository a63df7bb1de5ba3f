//! Format 1's counters. They take the labels and the temporality of the first run that sends them.

use super::KnownTools;
use super::reader::Reader;
use crate::counters::{
    CallLabels, EditLabels, Measure, Phase, Series, SeriesKey, Shares, Temporality, ToolLabels,
};
use crate::model::{Fingerprint, Name, Project, Served};
use crate::store::{Fault, QueueId, Tx};

pub fn copy(old: &Tx<'_>, new: &Tx<'_>, queue: QueueId, tools: &KnownTools) -> Result<(), Fault> {
    let read = |row: &rusqlite::Row<'_>| {
        Ok((
            row.get(0)?,
            Reader::column(row, 1, |input| series(input, tools))?,
        ))
    };
    let mut scrubbed = Vec::new();
    for (id, stored) in old.all("SELECT id, body FROM series", [], read)? {
        match stored {
            Some((series, false)) => new.put_series(queue, &series)?,
            Some((series, true)) => scrubbed.push(series),
            None => new.set_aside("series", id)?,
        }
    }
    // Under its harmless labels such a series is another, which gets only what was never shown.
    for mut series in scrubbed {
        let rest = series.retire(false);
        new.add_to_series(queue, &series.key, &rest, series.changed)?;
    }
    Ok(())
}

/// With whether its labels had to be changed.
fn series(input: &mut Reader<'_>, tools: &KnownTools) -> Option<(Series, bool)> {
    let key = SeriesKey {
        measure: measure(input, tools)?,
        session: input.maybe(Reader::name)?,
        project: input.maybe(Reader::project)?.as_ref().map(Project::id),
        shared: Fingerprint::default(),
        temporality: Temporality::default(),
        repeat_of: None,
    };
    let series = Series {
        key,
        total: input.take()?,
        shown: input.take()?,
        acknowledged: input.take()?,
        start: input.time()?,
        changed: input.time()?,
        was_sent: input.take()?,
        phase: match input.take::<u32>()? {
            0 => Phase::Silent,
            1 => Phase::Woken,
            2 => Phase::Open((input.take()?, input.time()?)),
            _ => Phase::Offered(input.time()?),
        },
        envelope: None,
        is_withheld: false,
        refusals: 0,
        shares: Shares::default(),
        is_from_elsewhere: false,
    };
    Some((series, input.was_scrubbed))
}

fn measure(input: &mut Reader<'_>, tools: &KnownTools) -> Option<Measure> {
    Some(match input.take::<u32>()? {
        0 => Measure::Usage(call_labels(input)?),
        1 => Measure::Cost(call_labels(input)?),
        2 => Measure::CallDuration(Served::by_anyone(input.name()?)),
        3 => Measure::FirstToken(Served::by_anyone(input.name()?)),
        4 => Measure::Sessions(input.session_start()?),
        5 => Measure::ActiveTime,
        6 => Measure::Lines(input.maybe(Reader::name)?),
        7 => Measure::Commits,
        8 => Measure::PullRequests,
        9 => Measure::EditDecisions(EditLabels {
            tool: input.tool_name()?,
            language: input.name()?,
            accepted: input.take()?,
            source: input.decision_source()?,
            model: input.maybe(Reader::name)?,
        }),
        10 => Measure::ToolCalls(tool_labels(input, tools)?),
        _ => return None,
    })
}

fn call_labels(input: &mut Reader<'_>) -> Option<CallLabels> {
    Some(CallLabels {
        model: input.name()?,
        alias: input.name()?,
        scope: input.keyword()?,
        agent: input.maybe(Reader::name)?,
        agent_name: input.maybe(Reader::title)?,
        query_source: input.name()?,
        is_stand_in: false,
    })
}

fn tool_labels(input: &mut Reader<'_>, tools: &KnownTools) -> Option<ToolLabels> {
    let mut labels = ToolLabels {
        tool: input.tool_name()?,
        outcome: input.outcome()?,
    };
    if tools.may_be_made_up(&labels.tool, labels.outcome) && !labels.tool.is_unknown() {
        labels.tool = Name::unknown();
        input.was_scrubbed = true;
    }
    Some(labels)
}
