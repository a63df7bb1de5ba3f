//! What Kimi Code writes to the command of `[status_line]`.

use serde::Deserialize;

use super::wire::field::{Maybe, parse_json};
use crate::model::Name;

#[derive(Debug)]
pub struct StatusInput {
    pub model: Option<Name>,
    pub session: Option<Name>,
    /// The tokens in it, and the most that it takes.
    pub context: Option<(u64, u64)>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fields {
    model: Maybe<Name>,
    session_id: Maybe<Name>,
    context_tokens: Maybe<u64>,
    max_context_tokens: Maybe<u64>,
}

impl StatusInput {
    /// What is not understood is absent, since a line with less is better than none.
    pub fn parse(json: &str) -> Self {
        let fields: Fields =
            parse_json(json, |json| serde_json::from_str(json).ok()).unwrap_or_default();
        Self {
            model: fields.model.0,
            session: fields.session_id.0,
            context: fields.context_tokens.0.zip(fields.max_context_tokens.0),
        }
    }
}
