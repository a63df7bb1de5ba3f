//! The numbers of events, sessions and turns.

use super::codec::{Decoder, Encoder, Stored, Written, choices, records, stored_as};
use crate::model::{
    AgentKey, ApiError, ApiRetry, Call, Compaction, Decision, DecisionSource, Delegation, Detail,
    DirectoryId, ErrorKind, Event, Fingerprint, Identity, Interval, Location, Losses, Millis,
    ModelSource, Name, Place, Project, Prompt, Repository, Served, SessionStart, Skill, SpanId,
    SubagentRun, Tokens, ToolDecision, ToolOutcome, ToolRun, ToolUse, Turn, TurnEnded, TurnOutline,
    TurnRef, Uid, UnfinishedTool, WireCreated, Work,
};
use crate::store::ReadProblems;

/// As much of an event as tells it from others. It is all that is kept of a forgotten one.
pub struct Identified {
    pub identity: Identity,
}

#[rustfmt::skip]
records! {
    Event { 1: identity, 2: time, 3: agent_name, 4: turn, 5: detail }
    Identified { 1: identity }
    TurnRef { 1: id, 2: prompt_id, 3: delegated }
    Call {
        1: model, 2: model_source, 3: alias, 4: scope, 5: tokens, 6: usage_source, 7: effort,
        8: span, 9: duration_ms, 10: ttft_ms, 11: request_id, 12: response_id, 13: finish_reason,
        14: step, 15: provider,
    }
    Tokens { 1: input, 2: output, 3: cache_read, 4: cache_creation }
    ToolUse { 1: name, 2: id, 3: model, 4: language }
    ToolRun {
        1: tool, 2: span_id, 3: span, 4: approval, 5: duration_ms, 6: outcome, 7: input_bytes,
        8: output_bytes, 9: implied_decision, 10: work,
    }
    Work { 1: lines_added, 2: lines_removed, 3: commits, 4: pull_requests }
    ToolDecision { 1: span_id, 2: tool, 3: decision }
    Decision { 1: accepted, 2: source, 3: permission_mode }
    Prompt { 1: length, 2: command }
    ApiError { 1: model, 2: name, 3: code, 4: status, 5: request_id, 6: attempt, 7: duration_ms, 8: kind }
    Served { 1: model, 2: provider }
    ApiRetry { 1: failure, 2: delay_ms }
    Compaction { 1: trigger, 2: success, 3: duration_ms, 4: pre_tokens, 5: post_tokens }
    SubagentRun { 1: agent, 2: kind, 3: background, 4: outcome, 5: duration_ms, 6: context_tokens }
    Skill { 1: name, 2: source, 3: trigger }
    TurnEnded { 1: outcome, 2: duration_ms, 3: error_code }
    Turn {
        1: end, 2: outcome, 3: error_code, 4: prompt_length, 5: delegations, 6: unfinished,
        7: is_promptless,
    }
    Delegation { 1: child, 2: since, 3: tool_span }
    UnfinishedTool { 1: tool, 2: span_id, 3: start }

    TurnOutline {
        1: id, 2: agent, 3: span, 4: is_open, 5: is_delegated, 6: prompt_id, 7: delegations,
        8: place,
    }
    Place { 1: trace, 2: parent }
    Location { 1: directories, 2: is_known }
    Project { 1: name, 2: repository }
    Repository { 1: name, 2: owner, 3: url }
    Losses {
        1: skipped_lines, 2: unread_steps, 3: odd_usages, 4: odd_times, 5: turns_without_calls,
        6: unknown_versions, 7: sessions_without_wires,
    }
    ReadProblems { 1: unreadable, 2: losses }
}

#[rustfmt::skip]
choices! {
    Detail {
        1: Call(it), 2: Tool(it), 3: Decision(it), 4: Prompt(it), 5: Error(it), 6: Retry(it),
        7: Compaction(it), 8: Subagent(it), 9: Skill(it), 10: TurnEnded(it), 11: Turn(it),
        12: Session(it),
    }
    ModelSource { 1: Wire, 2: Earlier, 3: Config, 4: None, 5: Alias }
    ToolOutcome { 1: Success, 2: Error, 3: Rejected, 4: NotFound }
    DecisionSource {
        1: Config, 2: UserTemporary, 3: UserPermanent, 4: UserReject, 5: UserAbort, 6: AutoReview,
    }
    ErrorKind { 1: Quota, 2: Auth, 3: RateLimit, 4: Context, 5: Server, 6: Network, 7: Other }
    SessionStart { 1: Fresh, 2: Fork }
}

stored_as! {
    Millis as u64: |time| time.get(), Self::new;
    Fingerprint as u64: |id| id.0, Self;
    SpanId as u64: |id| id.0, Self;
    AgentKey as u64: |id| id.0, Self;
    DirectoryId as u64: |id| id.0, Self;
    Uid as [u8; 16]: |id| id.0, Self;
    Identity as (Fingerprint, u64):
        |identity| (identity.fingerprint, identity.wire_created.get()),
        |(fingerprint, created)| Self { fingerprint, wire_created: WireCreated::new(created) };
    Interval as (Millis, u64):
        |interval| (interval.start, interval.millis()),
        |(start, millis)| Self::new(start, Millis::new(start.get().saturating_add(millis)));
}

impl Stored for Name {
    fn write(&self, out: &mut Encoder<'_>) -> Written {
        out.str(self).map(drop)
    }

    fn read(input: &mut Decoder<'_>) -> Option<Self> {
        input.str().ok().map(Self::new)
    }
}
