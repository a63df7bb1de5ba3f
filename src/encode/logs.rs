//! Events as log records, with Claude Code's names and value types.

use opentelemetry_proto::tonic::logs::v1::LogRecord;

use super::attributes::{Attributes, Slot, Spares, Text};
use super::body::List;
use super::envelope::prefix;
use super::{Record, set_span_id, set_trace_id};
use crate::model::{
    ApiError, Call, Cost, Decision, Detail, Envelope, Event, EventName, Millis, NANOS_PER_MILLI,
    Origin, SpanId, ToolOutcome, ToolRun, ToolUse, Uid, dollars, query_source,
};

#[derive(Debug, Default)]
pub struct Logs {
    /// Its `event_name` stays unset: kikimimi would read that instead of `event.name`.
    message: LogRecord,
    spares: Spares,
}

impl Logs {
    pub fn write(
        &mut self,
        out: &mut List,
        envelope: &Envelope,
        record: &Record<'_>,
        name: EventName,
    ) {
        let (event, uid) = (record.event, record.event.uid());
        let is_implied = matches!(
            (&event.detail, name),
            (Detail::Tool(_), EventName::ToolDecision)
        );
        let uid = if is_implied { uid.sibling() } else { uid };
        let mut attributes = self.begin(envelope, record, name.into(), event.time, uid);
        own_attributes(&mut attributes, record, name);
        attributes.sign_record(envelope, record);
        out.push(&self.message);
    }

    /// It has no tokens, so that a sum over all records counts none twice.
    pub fn write_adjustment(&mut self, out: &mut List, envelope: &Envelope, record: &Record<'_>) {
        let (event, uid) = (record.event, record.event.uid());
        let time = Millis::new(record.time_nanos / NANOS_PER_MILLI);
        let mut attributes = self.begin(envelope, record, "cost_adjustment", time, uid.sibling());
        attributes.put("call.uid", uid);
        attributes.put("call.timestamp", Text(event.time.iso()));
        if let Some(call) = event.call() {
            what_was_called(&mut attributes, record, call);
        }
        cost(&mut attributes, record.price.cost);
        attributes.sign_record(envelope, record);
        out.push(&self.message);
    }

    fn begin(
        &mut self,
        envelope: &Envelope,
        record: &Record<'_>,
        name: &str,
        time: Millis,
        uid: Uid,
    ) -> Attributes<'_> {
        let message = &mut self.message;
        message.time_unix_nano = record.time_nanos;
        // Loki tells a repeat by this too, so it cannot come from the clock.
        message.observed_time_unix_nano = record.time_nanos;
        Slot::new(&mut message.body, &mut self.spares)
            .text(|body| body.extend([prefix(envelope), name]));
        let link = record
            .place
            .and_then(|place| Some((place.trace, span_of(record.event)?)));
        let (trace, span) = link.unzip();
        set_trace_id(&mut message.trace_id, trace);
        set_span_id(&mut message.span_id, span);

        let mut attributes = Attributes::new(&mut message.attributes, &mut self.spares);
        attributes.put("event.name", name);
        attributes.put("event.timestamp", Text(time.iso()));
        attributes.put("log.record.uid", uid);
        attributes
    }
}

fn span_of(event: &Event) -> Option<SpanId> {
    match &event.detail {
        Detail::Call(_) => Some(event.uid().span_id()),
        Detail::Tool(run) => Some(run.span_id),
        Detail::Decision(made) => Some(made.span_id),
        _ => event.turn.as_ref().map(|turn| turn.id.span_id()),
    }
}

fn own_attributes(attributes: &mut Attributes<'_>, record: &Record<'_>, name: EventName) {
    let origin = record.origin;
    match &record.event.detail {
        Detail::Call(call) => api_request(attributes, record, call),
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

fn what_was_called(attributes: &mut Attributes<'_>, record: &Record<'_>, call: &Call) {
    let api_model = record.price.api_model.as_ref();
    attributes.put("model", &call.model);
    attributes.put("model_alias", &call.alias);
    attributes.put("model_source", <&str>::from(call.model_source));
    attributes.put("canonical_model", api_model.unwrap_or(&call.model));
    attributes.put("usage_scope", &call.scope);
    attributes.put("query_source", query_source(record.origin, &call.scope));
}

fn cost(attributes: &mut Attributes<'_>, cost: Option<Cost>) {
    let micros = |cost: Cost| cost.nanos.saturating_add(500) / 1000;
    attributes.maybe("cost_usd", cost.map(|cost| dollars(cost.nanos)));
    attributes.maybe("cost_usd_micros", cost.map(micros));
    attributes.put(
        "cost_source",
        cost.map_or("none", |cost| cost.source.into()),
    );
}

pub fn api_request(attributes: &mut Attributes<'_>, record: &Record<'_>, call: &Call) {
    what_was_called(attributes, record, call);
    attributes.put("input_tokens", call.tokens.input);
    attributes.put("output_tokens", call.tokens.output);
    attributes.put("cache_read_tokens", call.tokens.cache_read);
    attributes.put("cache_creation_tokens", call.tokens.cache_creation);
    attributes.put(
        "usage_source",
        call.usage_source.as_deref().unwrap_or("provider"),
    );
    cost(attributes, record.price.cost);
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

pub fn error_type(run: &ToolRun) -> Option<&'static str> {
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
    attributes.put("decision", Decision::word(made.accepted));
    attributes.put("source", <&str>::from(made.source));
    attributes.maybe("permission_mode", made.permission_mode.as_ref());
    attributes.maybe("model", tool.model.as_ref());
}

fn failure(attributes: &mut Attributes<'_>, origin: &Origin, error: &ApiError) {
    attributes.maybe("model", error.model.as_ref());
    // Claude Code puts the message here. Kimi Code's can quote a prompt.
    attributes.maybe("error", error.name.as_ref());
    attributes.maybe("error_code", error.code.as_ref());
    attributes.maybe("error_kind", error.kind.map(<&str>::from));
    attributes.maybe("status_code", error.status);
    attributes.maybe("attempt", error.attempt);
    attributes.maybe("duration_ms", error.duration_ms);
    attributes.maybe("request_id", error.request_id.as_ref());
    attributes.put("query_source", query_source(origin, "turn"));
}
