//! Which requests are calls to a model, and what their bodies say in each protocol.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::kimi::wire::parse_json;
use crate::model::{Name, Tokens};

/// What Kimi Code adds to a session's id for the cache key of a review.
const REVIEW: &str = ":kc_auto_review";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Protocol {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    Google,
    /// A subscription's endpoint that makes a session's title.
    Title,
}

/// What a request says of itself.
#[derive(Debug, Default)]
pub(super) struct Asked {
    pub model: Option<Name>,
    pub session: Option<Name>,
    pub is_review: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    model: Value,
    method: Value,
    prompt_cache_key: Value,
    metadata: Value,
    messages: Option<IgnoredAny>,
    input: Option<IgnoredAny>,
    contents: Option<IgnoredAny>,
}

impl Protocol {
    /// The script passes on requests to these paths only.
    pub(super) const PATH_ENDINGS: [(&str, Self); 6] = [
        ("/chat/completions", Self::OpenaiChat),
        ("/responses", Self::OpenaiResponses),
        ("/v1/messages", Self::Anthropic),
        (":streamGenerateContent", Self::Google),
        (":generateContent", Self::Google),
        ("/v1/tools", Self::Title),
    ];

    pub(super) fn of_path(path: &str) -> Option<Self> {
        let mut endings = Self::PATH_ENDINGS.into_iter();
        endings.find_map(|(ending, protocol)| path.ends_with(ending).then_some(protocol))
    }

    /// Whether a request whose body was never sent is a model's. Other services use the plainer
    /// paths too, so there it takes a header that the provider's library adds.
    pub(super) fn is_evident_from(self, headers: &[(String, String)]) -> bool {
        let has = |start| headers.iter().any(|(name, _)| name.starts_with(start));
        match self {
            Self::OpenaiChat | Self::Google => true,
            Self::OpenaiResponses => has("x-stainless-"),
            Self::Anthropic => has("anthropic-version"),
            Self::Title => false,
        }
    }

    /// `None` unless `body` is a request of this protocol: an MCP server can have any path.
    pub(super) fn read_request(self, path: &str, body: &[u8]) -> Option<Asked> {
        let request: Request = parse_json(body, |json| serde_json::from_str(json).ok())?;
        let mut model = request.model.as_str();
        let is_call = match self {
            Self::OpenaiChat | Self::Anthropic => model.is_some() && request.messages.is_some(),
            Self::OpenaiResponses => model.is_some() && request.input.is_some(),
            Self::Google => {
                model = path.rsplit(['/', ':']).nth(1);
                request.contents.is_some()
            }
            Self::Title => request.method == "chat_title",
        };
        let key = match self {
            Self::Anthropic => request.metadata["user_id"].as_str(),
            _ => request.prompt_cache_key.as_str(),
        };
        is_call.then(|| Asked {
            model: model.map(Name::new),
            session: key.map(|key| Name::new(key.strip_suffix(REVIEW).unwrap_or(key))),
            is_review: key.is_some_and(|key| key.ends_with(REVIEW)),
        })
    }

    pub(super) fn response_id(self, response: &Value) -> Option<Name> {
        let key = match self {
            Self::Google => "responseId",
            _ => "id",
        };
        response[key].as_str().map(Name::new)
    }

    pub(super) fn tokens(self, response: &Value) -> Option<Tokens> {
        // Moonshot puts a stream's usage in its last choice.
        let usage = ["/usage", "/choices/0/usage", "/usageMetadata"]
            .into_iter()
            .find_map(|place| response.pointer(place).filter(|usage| usage.is_object()))?;
        let count = |place: &str| usage.pointer(place).and_then(Value::as_u64).unwrap_or(0);
        let with_cache_inside = |input: u64, cache_read, cache_creation, output| Tokens {
            input: input
                .saturating_sub(cache_read)
                .saturating_sub(cache_creation),
            output,
            cache_read,
            cache_creation,
        };
        Some(match self {
            Self::OpenaiChat | Self::Title => with_cache_inside(
                count("/prompt_tokens"),
                count("/cached_tokens").max(count("/prompt_tokens_details/cached_tokens")),
                count("/prompt_tokens_details/cache_write_tokens"),
                count("/completion_tokens"),
            ),
            Self::OpenaiResponses => with_cache_inside(
                count("/input_tokens"),
                count("/input_tokens_details/cached_tokens"),
                count("/input_tokens_details/cache_write_tokens"),
                count("/output_tokens"),
            ),
            Self::Google => with_cache_inside(
                count("/promptTokenCount"),
                count("/cachedContentTokenCount"),
                0,
                count("/candidatesTokenCount").saturating_add(count("/thoughtsTokenCount")),
            ),
            Self::Anthropic => Tokens {
                input: count("/input_tokens"),
                output: count("/output_tokens"),
                cache_read: count("/cache_read_input_tokens"),
                cache_creation: count("/cache_creation_input_tokens"),
            },
        })
    }
}
