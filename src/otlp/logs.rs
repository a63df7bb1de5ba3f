//! Events as log records, with Claude Code's names and value types.

use super::Envelope;
use super::attributes::{Attributes, Text, decision};
use super::protobuf::Writer;
use crate::counters::query_source;
use crate::event::{
    ApiError, Call, Decision, Detail, Event, EventName, Origin, Print, ToolOutcome, ToolRun,
    ToolUse,
};
use crate::journal::Outgoing;
use crate::price;

/// Field numbers of `LogRecord`. `eventName` stays unset: kikimimi would read it instead of `event.name`.
mod field {
    pub const TIME: u32 = 1;
    pub const BODY: u32 = 5;
    pub const ATTRIBUTES: u32 = 6;
    pub const TRACE_ID: u32 = 9;
    pub const SPAN_ID: u32 = 10;
    pub const OBSERVED_TIME: u32 = 11;
}

pub fn write(scope: &mut Writer, envelope: &Envelope, item: &Outgoing, name: EventName) {
    let event = item.event();
    let (nanos, uid) = match (&event.detail, name) {
        (Detail::Tool(_), EventName::ToolDecision) => {
            (item.key().nanos() - 1, event.uid().sibling())
        }
        _ => (item.key().nanos(), event.uid()),
    };
    let bare: &str = name.into();
    scope.message(2, |record| {
        record.fixed64(field::TIME, nanos);
        // Loki tells a repeat by this too, so it cannot come from the clock.
        record.fixed64(field::OBSERVED_TIME, nanos);
        record.message(field::BODY, |body| {
            body.text(1, format_args!("{}{bare}", envelope.prefix()))
        });
        if let Some((place, span)) = item.place.zip(span_of(event)) {
            record.bytes(field::TRACE_ID, place.trace.0);
            record.bytes(field::SPAN_ID, span.0.to_be_bytes());
        }
        let mut attributes = Attributes::new(record, field::ATTRIBUTES);
        attributes.put("event.name", bare);
        attributes.put("event.timestamp", Text(event.time.iso()));
        attributes.put("log.record.uid", Text(uid));
        own_attributes(&mut attributes, item.origin(), &event.detail, name);
        envelope.sign_event(attributes, item.origin(), event);
    });
}

fn span_of(event: &Event) -> Option<Print> {
    match &event.detail {
        Detail::Call(_) => Some(event.uid().span_id()),
        Detail::Tool(run) => Some(run.span_id),
        Detail::Decision(made) => Some(made.span_id),
        _ => event.turn.as_ref().map(|turn| turn.id.span_id()),
    }
}

fn own_attributes(
    attributes: &mut Attributes<'_>,
    origin: &Origin,
    detail: &Detail,
    name: EventName,
) {
    match detail {
        Detail::Call(call) => api_request(attributes, origin, call),
        Detail::Tool(ToolRun {
            tool,
            implied_decision: Some(made),
            ..
        }) if name == EventName::ToolDecision => {
            tool_decision(attributes, tool, made);
        }
        Detail::Tool(run) => tool_result(attributes, run),
        Detail::Decision(made) => tool_decision(attributes, &made.tool, &made.decision),
        Detail::Prompt(prompt) => {
            attributes.put("prompt_length", Text(prompt.length));
            attributes.maybe("command_name", prompt.command.as_ref());
        }
        Detail::Error(error) => failure(attributes, origin, error),
        Detail::Retry(retry) => {
            failure(attributes, origin, &retry.failure);
            attributes.maybe("delay_ms", retry.delay_ms);
        }
        Detail::Compaction(compaction) => {
            attributes.maybe("trigger", compaction.trigger.as_ref());
            attributes.put("success", Text(compaction.success));
            attributes.maybe("duration_ms", compaction.duration_ms.map(Text));
            attributes.maybe("pre_tokens", compaction.pre_tokens.map(Text));
            attributes.maybe("post_tokens", compaction.post_tokens.map(Text));
        }
        Detail::Subagent(run) => {
            attributes.maybe("agent_type", run.kind.as_ref());
            attributes.put("is_async", run.background);
            attributes.put("outcome", &run.outcome);
            attributes.maybe("duration_ms", run.duration_ms);
            attributes.maybe("total_tokens", run.context_tokens);
        }
        Detail::Skill(skill) => {
            attributes.put("skill.name", &skill.name);
            attributes.maybe("skill.source", skill.source.as_ref());
            attributes.maybe("invocation_trigger", skill.trigger.as_ref());
        }
        Detail::TurnEnded(ended) => {
            attributes.put("outcome", &ended.outcome);
            attributes.put("duration_ms", ended.duration_ms);
            attributes.maybe("error_code", ended.error_code.as_ref());
        }
        Detail::Turn(_) | Detail::Session(_) => {}
    }
}

pub(super) fn api_request(attributes: &mut Attributes<'_>, origin: &Origin, call: &Call) {
    attributes.put("model", &call.model);
    attributes.put("model_alias", &call.alias);
    attributes.put("model_source", <&str>::from(call.model_source));
    attributes.put("canonical_model", call.canonical_model());
    attributes.put("usage_scope", &call.scope);
    attributes.put("query_source", query_source(origin, &call.scope));
    attributes.put("input_tokens", call.tokens.input);
    attributes.put("output_tokens", call.tokens.output);
    attributes.put("cache_read_tokens", call.tokens.cache_read);
    attributes.put("cache_creation_tokens", call.tokens.cache_creation);
    attributes.put(
        "usage_source",
        call.usage_source.as_deref().unwrap_or("provider"),
    );
    attributes.maybe("cost_usd", call.cost.map(|cost| price::dollars(cost.nanos)));
    attributes.maybe(
        "cost_usd_micros",
        call.cost.map(|cost| cost.nanos.saturating_add(500) / 1000),
    );
    attributes.put(
        "cost_source",
        call.cost.map_or("none", |cost| cost.source.into()),
    );
    attributes.maybe("duration_ms", call.duration_ms);
    attributes.maybe("ttft_ms", call.ttft_ms);
    attributes.maybe("request_id", call.request_id.as_ref());
    attributes.maybe("effort", call.effort.as_ref());
}

fn tool_result(attributes: &mut Attributes<'_>, run: &ToolRun) {
    attributes.tool(&run.tool);
    attributes.put(
        "success",
        if run.outcome == ToolOutcome::Success {
            "true"
        } else {
            "false"
        },
    );
    attributes.put("duration_ms", Text(run.duration_ms));
    attributes.maybe("tool_input_size_bytes", run.input_bytes.map(Text));
    attributes.put("tool_result_size_bytes", Text(run.output_bytes));
    attributes.maybe("error_type", error_type(run));
}

pub(super) fn error_type(run: &ToolRun) -> Option<&'static str> {
    (run.outcome != ToolOutcome::Success).then(|| run.outcome.into())
}

fn tool_decision(attributes: &mut Attributes<'_>, tool: &ToolUse, made: &Decision) {
    attributes.tool(tool);
    attributes.put(
        "tool_source",
        if tool.mcp().is_some() {
            "mcp"
        } else {
            "builtin"
        },
    );
    attributes.put("decision", decision(made.accepted));
    attributes.put("source", <&str>::from(made.source));
    attributes.maybe("permission_mode", made.permission_mode.as_ref());
    attributes.maybe("model", tool.model.as_ref());
}

fn failure(attributes: &mut Attributes<'_>, origin: &Origin, error: &ApiError) {
    attributes.maybe("model", error.model.as_ref());
    // Claude Code puts the message here. Kimi Code's can quote a prompt.
    attributes.maybe("error", error.name.as_ref());
    attributes.maybe("error_code", error.code.as_ref());
    attributes.maybe("status_code", error.status);
    attributes.maybe("attempt", error.attempt);
    attributes.maybe("duration_ms", error.duration_ms);
    attributes.maybe("request_id", error.request_id.as_ref());
    attributes.put("query_source", query_source(origin, "turn"));
}
