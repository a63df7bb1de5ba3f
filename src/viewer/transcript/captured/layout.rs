//! Where each protocol has the parts of a request.

use serde_json::{Map, Value};

use crate::tap::Protocol;
use crate::viewer::transcript::Tool;

pub(super) const TOOLS: &str = "tools";
/// Google has its parameters one level down.
const NESTED_PARAMETERS: &str = "generationConfig";

#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// Without one, the system prompt is the first message.
    pub system: Option<&'static str>,
    pub messages: &'static str,
}

impl Layout {
    pub fn of(protocol: Protocol) -> Self {
        let (system, messages) = match protocol {
            Protocol::OpenaiChat => (None, "messages"),
            Protocol::OpenaiResponses => (Some("instructions"), "input"),
            Protocol::Anthropic => (Some("system"), "messages"),
            Protocol::Google => (Some("systemInstruction"), "contents"),
            Protocol::Title => (None, "params"),
        };
        Self { system, messages }
    }

    /// All that is not the prompt.
    pub fn parameters(self, request: &Value) -> Map<String, Value> {
        let others = [TOOLS, self.messages, NESTED_PARAMETERS];
        let is_parameter = |key: &str| !others.contains(&key) && Some(key) != self.system;
        let objects = [request, &request[NESTED_PARAMETERS]].map(Value::as_object);
        (objects.into_iter().flatten().flatten())
            .filter(|(key, _)| is_parameter(key))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }
}

pub(super) fn tools(request: &Value) -> Vec<Tool> {
    let listed = request[TOOLS].as_array().into_iter().flatten();
    let each = listed.flat_map(|tool| match &tool["functionDeclarations"] {
        Value::Array(functions) => functions.as_slice(),
        _ => std::slice::from_ref(tool.get("function").unwrap_or(tool)),
    });
    each.map(tool).collect()
}

/// A provider's own tool has a type, and settings in place of a schema.
fn tool(definition: &Value) -> Tool {
    let first_of = |keys: &[&str]| keys.iter().find_map(|key| definition.get(key));
    let text = |keys| first_of(keys).and_then(Value::as_str).unwrap_or_default();
    let schema = first_of(&["parameters", "input_schema", "parametersJsonSchema"]);
    Tool {
        name: text(&["name", "type"]).to_owned(),
        description: text(&["description"]).to_owned(),
        parameters: schema.unwrap_or(definition).clone(),
    }
}
