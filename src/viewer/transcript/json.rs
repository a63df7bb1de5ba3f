//! An exchange as `show` prints it. Messages are read one at a time, so a long history is never in memory.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::{Exchange, Part, Tool};
use crate::model;

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    call: Value,
    request: Request<'a>,
    response: Value,
}

#[derive(Serialize)]
struct Request<'a> {
    system_prompt: Part<String>,
    tools: Part<Vec<Tool>>,
    parameters: Part<Map<String, Value>>,
    messages: Part<Messages<'a>>,
}

struct Messages<'a>(&'a Exchange);

impl Serialize for Messages<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(
            (0..self.0.message_count()).filter_map(|at| self.0.messages(at..at + 1).value?.pop()),
        )
    }
}

impl Serialize for Exchange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(call) = self.event.call() else {
            return serializer.serialize_none();
        };
        let Part {
            provenance,
            note,
            value,
        } = self.messages(0..0);
        let shown = Shown {
            call: json!({
                "uid": self.event.uid().to_string(),
                "session_id": self.origin.session,
                "agent_id": self.origin.agent,
                "time": self.event.time.iso().to_string(),
                "model": call.model,
                "model_alias": call.alias,
                "model_source": <&str>::from(call.model_source),
                "usage_scope": call.scope,
            }),
            request: Request {
                system_prompt: self.system_prompt(),
                tools: self.tools(),
                parameters: self.parameters(),
                messages: Part {
                    provenance,
                    note,
                    value: value.map(|_| Messages(self)),
                },
            },
            response: json!({
                "message": self.response(),
                "stop_reason": call.finish_reason,
                "usage": {
                    "input_tokens": call.tokens.input,
                    "output_tokens": call.tokens.output,
                    "cache_read_tokens": call.tokens.cache_read,
                    "cache_creation_tokens": call.tokens.cache_creation,
                    "source": call.usage_source.as_deref().unwrap_or("provider"),
                },
                "cost_usd": self.cost.map(|cost| model::dollars(cost.nanos)),
                "cost_source": self.cost.map(|cost| <&str>::from(cost.source)),
                "duration_ms": call.duration_ms,
                "ttft_ms": call.ttft_ms,
            }),
        };
        shown.serialize(serializer)
    }
}
