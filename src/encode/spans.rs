//! Events as spans, under the GenAI conventions. A turn is the root; its calls and tools are its children.

use opentelemetry_proto::tonic::trace::v1 as proto;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;

use super::attributes::{Attributes, Spares, seconds};
use super::body::List;
use super::{Record, logs, set_span_id, set_trace_id};
use crate::model::{Call, Detail, Envelope, Interval, SpanId, ToolRun, ToolUse, Turn, Uid};

#[derive(Debug, Default)]
pub struct Spans {
    message: proto::Span,
    spares: Spares,
}

impl Spans {
    pub fn write(&mut self, out: &mut List, envelope: &Envelope, record: &Record<'_>) {
        let Record { event, place, .. } = *record;
        let mut writer = Writer {
            spans: self,
            out,
            envelope,
            record,
            trace: place.map_or_else(|| event.uid(), |place| place.trace),
        };
        let root = place.and(event.turn.as_ref()).map(|turn| turn.id.span_id());
        match &event.detail {
            Detail::Call(call) => writer.chat(call, root),
            Detail::Tool(run) => writer.tool(run, root),
            Detail::Turn(turn) => writer.turn(turn),
            _ => {}
        }
    }
}

struct Span<'a> {
    id: SpanId,
    parent: Option<SpanId>,
    kind: SpanKind,
    interval: Interval,
    error: Option<&'a str>,
}

/// Writes the spans of one event.
struct Writer<'a> {
    spans: &'a mut Spans,
    out: &'a mut List,
    envelope: &'a Envelope,
    record: &'a Record<'a>,
    trace: Uid,
}

impl Writer<'_> {
    fn turn(&mut self, turn: &Turn) {
        let Record {
            event,
            origin,
            place,
            ..
        } = *self.record;
        let id = event.uid().span_id();
        let agent = event.agent_name.as_ref().unwrap_or(&origin.agent);
        let outcome = turn.outcome.as_deref().unwrap_or("unfinished");
        let error = (outcome == "failed").then(|| turn.error_code.as_deref().unwrap_or(outcome));
        let parent = place.and_then(|place| place.parent);
        let span = Span {
            id,
            parent,
            kind: SpanKind::Internal,
            interval: Interval::new(event.time, turn.end),
            error,
        };
        self.span(&["invoke_agent ", agent], &span, |attributes| {
            attributes.put("gen_ai.operation.name", "invoke_agent");
            attributes.put("gen_ai.agent.name", agent);
            attributes.put("outcome", outcome);
            attributes.maybe("user_prompt_length", turn.prompt_length);
        });
        for open in &turn.unfinished {
            let interval = Interval::new(open.start, turn.end);
            let span = Span {
                id: open.span_id,
                parent: Some(id),
                kind: SpanKind::Internal,
                interval,
                error: Some("unfinished"),
            };
            self.span(&["execute_tool ", &open.tool.name], &span, |attributes| {
                describe(attributes, &open.tool)
            });
        }
    }

    fn chat(&mut self, call: &Call, parent: Option<SpanId>) {
        let record = self.record;
        let id = record.event.uid().span_id();
        let span = Span {
            id,
            parent,
            kind: SpanKind::Client,
            interval: call.span,
            error: None,
        };
        self.span(&["chat ", &call.model], &span, |attributes| {
            attributes.put("gen_ai.operation.name", "chat");
            attributes.put("gen_ai.provider.name", call.served().provider_name());
            attributes.put("gen_ai.request.model", &call.model);
            attributes.maybe("gen_ai.response.id", call.response_id.as_ref());
            attributes.maybe(
                "gen_ai.response.finish_reasons",
                call.finish_reason.as_ref().map(|reason| [reason]),
            );
            attributes.maybe(
                "gen_ai.response.time_to_first_chunk",
                call.ttft_ms.map(seconds),
            );
            attributes.put("gen_ai.usage.input_tokens", call.tokens.total_input());
            attributes.put("gen_ai.usage.output_tokens", call.tokens.output);
            attributes.put(
                "gen_ai.usage.cache_read.input_tokens",
                call.tokens.cache_read,
            );
            attributes.put(
                "gen_ai.usage.cache_write.input_tokens",
                call.tokens.cache_creation,
            );
            logs::api_request(attributes, record, call);
        });
    }

    fn tool(&mut self, run: &ToolRun, parent: Option<SpanId>) {
        let span = Span {
            id: run.span_id,
            parent,
            kind: SpanKind::Internal,
            interval: run.span,
            error: logs::error_type(run),
        };
        self.span(&["execute_tool ", &run.tool.name], &span, |attributes| {
            describe(attributes, &run.tool);
            attributes.put("duration_ms", run.duration_ms);
        });
        if let Some(interval) = run.approval {
            let wait = Span {
                id: run.span_id.child("wait"),
                parent: Some(run.span_id),
                kind: SpanKind::Internal,
                interval,
                error: None,
            };
            self.span(&["blocked_on_user"], &wait, |attributes| {
                attributes.tool(&run.tool)
            });
        }
    }

    fn span(&mut self, name: &[&str], span: &Span<'_>, own: impl FnOnce(&mut Attributes<'_>)) {
        let Spans { message, spares } = self.spans;
        set_trace_id(&mut message.trace_id, Some(self.trace));
        set_span_id(&mut message.span_id, Some(span.id));
        set_span_id(&mut message.parent_span_id, span.parent);
        message.name.clear();
        message.name.extend(name.iter().copied());
        message.kind = span.kind.into();
        message.start_time_unix_nano = span.interval.start.nanos();
        message.end_time_unix_nano = span.interval.end.nanos();
        message.status = span.error.map(|_| proto::Status {
            code: StatusCode::Error.into(),
            ..Default::default()
        });
        let mut attributes = Attributes::new(&mut message.attributes, spares);
        own(&mut attributes);
        attributes.put("gen_ai.conversation.id", &self.record.origin.session);
        attributes.maybe("error.type", span.error);
        attributes.sign_record(self.envelope, self.record);
        self.out.push(message);
    }
}

fn describe(attributes: &mut Attributes<'_>, tool: &ToolUse) {
    attributes.put("gen_ai.operation.name", "execute_tool");
    attributes.put("gen_ai.tool.name", &tool.name);
    attributes.maybe("gen_ai.tool.call.id", tool.id.as_ref());
    attributes.put(
        "gen_ai.tool.type",
        if tool.mcp().is_some() {
            "extension"
        } else {
            "function"
        },
    );
    attributes.tool(tool);
}
