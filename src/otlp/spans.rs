//! Events as spans, under the GenAI conventions. A turn is the root; its calls and tools are its children.

use std::fmt::Arguments;

use super::attributes::{Attributes, provider, seconds};
use super::protobuf::Writer;
use super::{Envelope, logs};
use crate::event::{Call, Detail, Interval, Print, ToolRun, ToolUse, Turn, Uid};
use crate::journal::Outgoing;

/// Field numbers of `Span`.
mod field {
    pub const TRACE_ID: u32 = 1;
    pub const SPAN_ID: u32 = 2;
    pub const PARENT_ID: u32 = 4;
    pub const NAME: u32 = 5;
    pub const KIND: u32 = 6;
    pub const START: u32 = 7;
    pub const END: u32 = 8;
    pub const ATTRIBUTES: u32 = 9;
    pub const STATUS: u32 = 15;
}

const KIND_INTERNAL: u64 = 1;
const KIND_CLIENT: u64 = 3;
const STATUS_ERROR: u64 = 2;

struct Span<'a> {
    id: Print,
    parent: Option<Print>,
    kind: u64,
    interval: Interval,
    error: Option<&'a str>,
}

struct Spans<'a> {
    scope: &'a mut Writer,
    envelope: &'a Envelope,
    item: &'a Outgoing,
    trace: Uid,
}

pub fn write(scope: &mut Writer, envelope: &Envelope, item: &Outgoing) {
    let event = item.event();
    let mut spans = Spans {
        scope,
        envelope,
        item,
        trace: item.place.map_or(event.uid(), |place| place.trace),
    };
    let root = item
        .place
        .and(event.turn.as_ref())
        .map(|turn| turn.id.span_id());
    match &event.detail {
        Detail::Call(call) => spans.chat(call, root),
        Detail::Tool(run) => spans.tool(run, root),
        Detail::Turn(turn) => spans.turn(turn),
        _ => {}
    }
}

impl Spans<'_> {
    fn turn(&mut self, turn: &Turn) {
        let (event, origin) = (self.item.event(), self.item.origin());
        let (id, agent) = (
            event.uid().span_id(),
            event.agent_name.as_ref().unwrap_or(&origin.agent),
        );
        let outcome = turn.outcome.as_deref().unwrap_or("unfinished");
        let error = (outcome == "failed").then(|| turn.error_code.as_deref().unwrap_or(outcome));
        let parent = self.item.place.and_then(|place| place.parent);
        let span = Span {
            id,
            parent,
            kind: KIND_INTERNAL,
            interval: Interval::new(event.time, turn.end),
            error,
        };
        self.span(format_args!("invoke_agent {agent}"), &span, |attributes| {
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
                kind: KIND_INTERNAL,
                interval,
                error: Some("unfinished"),
            };
            self.span(
                format_args!("execute_tool {}", open.tool.name),
                &span,
                |attributes| describe(attributes, &open.tool),
            );
        }
    }

    fn chat(&mut self, call: &Call, parent: Option<Print>) {
        let (id, origin) = (self.item.event().uid().span_id(), self.item.origin());
        let span = Span {
            id,
            parent,
            kind: KIND_CLIENT,
            interval: call.span,
            error: None,
        };
        self.span(format_args!("chat {}", call.model), &span, |attributes| {
            attributes.put("gen_ai.operation.name", "chat");
            attributes.put("gen_ai.provider.name", provider(&call.model));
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
            logs::api_request(attributes, origin, call);
        });
    }

    fn tool(&mut self, run: &ToolRun, parent: Option<Print>) {
        let span = Span {
            id: run.span_id,
            parent,
            kind: KIND_INTERNAL,
            interval: run.span,
            error: logs::error_type(run),
        };
        self.span(
            format_args!("execute_tool {}", run.tool.name),
            &span,
            |attributes| {
                describe(attributes, &run.tool);
                attributes.put("duration_ms", run.duration_ms);
            },
        );
        if let Some(interval) = run.approval {
            let wait = Span {
                id: run.span_id.and("wait"),
                parent: Some(run.span_id),
                kind: KIND_INTERNAL,
                interval,
                error: None,
            };
            self.span(format_args!("blocked_on_user"), &wait, |attributes| {
                attributes.tool(&run.tool)
            });
        }
    }

    fn span(
        &mut self,
        name: Arguments<'_>,
        span: &Span<'_>,
        own: impl FnOnce(&mut Attributes<'_>),
    ) {
        self.scope.message(2, |out| {
            out.bytes(field::TRACE_ID, self.trace.0);
            out.bytes(field::SPAN_ID, span.id.0.to_be_bytes());
            if let Some(parent) = span.parent {
                out.bytes(field::PARENT_ID, parent.0.to_be_bytes());
            }
            out.text(field::NAME, name);
            out.varint(field::KIND, span.kind);
            out.fixed64(field::START, span.interval.start.nanos());
            out.fixed64(field::END, span.interval.end.nanos());
            if span.error.is_some() {
                out.message(field::STATUS, |status| status.varint(3, STATUS_ERROR));
            }
            let mut attributes = Attributes::new(out, field::ATTRIBUTES);
            own(&mut attributes);
            attributes.put("gen_ai.conversation.id", &self.item.origin().session);
            attributes.maybe("error.type", span.error);
            self.envelope
                .sign_event(attributes, self.item.origin(), self.item.event());
        });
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
