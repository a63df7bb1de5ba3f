//! The numbers of queues, seals and series.

use std::collections::BTreeMap;

use strum::IntoEnumIterator;

use super::codec::{Decoder, Encoder, Stored, Written, choices, records, stored_as};
use crate::counters::{
    CallLabels, EditLabels, Measure, Phase, Series, SeriesKey, Shares, Temporality, ToolLabels,
};
use crate::model::{
    Cost, CostSource, EndpointId, Envelope, EnvelopeId, EventName, Installation, Naming, Price,
    ProjectId, Seal, Selection, SessionKey, Stream,
};
use crate::store::meta::Installed;
use crate::store::{Entry, QueueState, Reason};

/// An event's key, and a bit for each of its streams.
pub type Announced = (u64, u64);

/// Most seals of a block differ in nothing but their cost.
#[derive(Default)]
pub struct SealBlock {
    /// Each with a cost of 0, if it has one.
    pub kinds: Vec<Seal>,
    pub positions: Vec<u64>,
    /// For each position, its index in `kinds`.
    pub kind_of: Vec<u64>,
    pub cost_nanos: Vec<u64>,
}

#[rustfmt::skip]
records! {
    Installed { 1: ids, 2: machine, 3: file }
    Installation { 1: user_id, 2: instance_id, 3: counter_instance_id }
    Envelope { 1: schema, 2: naming, 3: version, 4: resource, 5: identity, 6: custom }
    SealBlock { 1: kinds, 2: positions, 3: kind_of, 4: cost_nanos }
    Seal { 1: envelope, 2: is_linked, 3: project, 4: price, 5: time }
    Price { 1: api_model, 2: cost }
    Cost { 1: nanos, 2: source }
    Selection { 1: events, 2: since }
    QueueState {
        1: is_on, 2: endpoint, 3: endpoint_shown, 4: selection, 5: exclusions, 6: admitted,
        7: placements, 8: last_success, 9: last_error, 10: rejected, 11: most_bytes,
        12: most_items, 13: counting_since, 14: last_point, 15: witnessed, 16: counted_before,
        17: counted_for, 18: has_unlabelled_series, 19: reviewed_prices, 20: calls,
        21: earlier_calls, 22: counted_under,
    }
    Series {
        1: key, 2: total, 3: shown, 4: acknowledged, 5: start, 6: changed, 7: phase, 8: was_sent,
        9: envelope, 10: is_withheld, 11: refusals, 12: shares, 13: is_from_elsewhere,
    }
    SeriesKey { 1: measure, 2: session, 3: project, 4: shared, 5: temporality, 6: repeat_of }
    CallLabels { 1: model, 2: alias, 3: scope, 4: agent, 5: agent_name, 6: query_source, 7: is_stand_in }
    EditLabels { 1: tool, 2: language, 3: accepted, 4: source, 5: model }
    ToolLabels { 1: tool, 2: outcome }
}

#[rustfmt::skip]
choices! {
    Naming { 1: KimiCode, 2: ClaudeCode }
    CostSource { 1: List, 2: Override, 3: StandIn }
    Temporality { 1: Cumulative, 2: Delta }
    Phase { 1: Silent, 2: Woken, 3: Open(it), 4: Offered(it) }
    Measure {
        1: Usage(it), 2: Cost(it), 3: CallDuration(it), 4: FirstToken(it), 5: Sessions(it),
        6: ActiveTime, 7: Lines(it), 8: Commits, 9: PullRequests, 10: EditDecisions(it),
        11: ToolCalls(it), 12: Errors(it),
    }
    EventName {
        1: ApiRequest, 2: ApiError, 3: ApiRetry, 4: UserPrompt, 5: ToolDecision, 6: ToolResult,
        7: Compaction, 8: SubagentCompleted, 9: SkillActivated, 10: TurnEnded,
    }
    Stream { 1: Counters, 2: Spans, 3: Log(it), 4: Adjustment, 5: LateCost }
    Reason { 1: New, 2: Resent, 3: Repeated }
}

stored_as! {
    EndpointId as u64: |id| id.0, Self;
    EnvelopeId as u64: |id| id.0, Self;
    SessionKey as u64: |id| id.0, Self;
    ProjectId as u64: |id| id.0, Self;
    Entry as (u64, (Stream, Reason)):
        |entry| (entry.position, (entry.stream, entry.reason)),
        |(position, (stream, reason))| Self { position, stream, reason };
}

/// Nothing is stored for a series that has none.
impl Stored for Shares {
    fn write(&self, out: &mut Encoder<'_>) -> Written {
        let listed = |shares| Vec::from_iter(BTreeMap::clone(shares));
        let (counted, withheld) = (listed(&self.counted), listed(&self.withheld));
        ((counted, withheld), self.offered.clone()).write(out)
    }

    fn read(input: &mut Decoder<'_>) -> Option<Self> {
        let ((counted, withheld), offered): ((Vec<_>, Vec<_>), _) = Stored::read(input)?;
        Some(Self {
            counted: BTreeMap::from_iter(counted),
            withheld: BTreeMap::from_iter(withheld),
            offered,
        })
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }

    fn is_absent(&self) -> bool {
        *self == Self::default()
    }
}

pub fn stream_bit(stream: Stream) -> u64 {
    1 << match stream {
        Stream::Counters => 0,
        Stream::Spans => 1,
        Stream::Log(EventName::ApiRequest) => 2,
        Stream::Log(EventName::ToolDecision) => 3,
        Stream::Log(EventName::ToolResult) => 4,
        Stream::Log(EventName::UserPrompt) => 5,
        Stream::Log(EventName::TurnEnded) => 6,
        Stream::Log(EventName::ApiError) => 7,
        Stream::Log(EventName::ApiRetry) => 8,
        Stream::Log(EventName::Compaction) => 9,
        Stream::Log(EventName::SubagentCompleted) => 10,
        Stream::Log(EventName::SkillActivated) => 11,
        Stream::Adjustment => 12,
        Stream::LateCost => 13,
    }
}

/// Each stream of `signal`, with its bit.
pub fn streams_of(signal: crate::model::Signal) -> Vec<(Stream, u64)> {
    let all = [Stream::Counters, Stream::Spans]
        .into_iter()
        .chain(EventName::iter().map(Stream::Log));
    let own = all.filter(|stream| stream.signal() == signal);
    own.map(|stream| (stream, stream_bit(stream))).collect()
}
