//! The kind of a provider's error. Its message can quote a prompt, so only what it hints at is kept.

use super::wire::field::Scalar;
use crate::model::{ApiError, ErrorKind};

const QUOTA: [&str; 6] = [
    "usage limit",
    "insufficient balance",
    "insufficient credits",
    "insufficient_quota",
    "exceeded your current quota",
    "credit balance",
];
const CONTEXT: [&str; 5] = [
    "context length",
    "context_length",
    "context window",
    "prompt is too long",
    "model token limit",
];

/// What a message says that its status does not: a spent quota is a 403 or a 429 like any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hint(ErrorKind);

impl Scalar for Hint {
    fn from_text(message: &str) -> Option<Self> {
        let message = message.to_ascii_lowercase();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        let quota = has(&QUOTA).then_some(ErrorKind::Quota);
        quota
            .or(has(&CONTEXT).then_some(ErrorKind::Context))
            .map(Self)
    }
}

pub fn classified(error: ApiError, hint: Option<Hint>) -> ApiError {
    let words = [&error.code, &error.name].map(|word| word.as_deref().unwrap_or_default());
    let words = words.join(" ").to_ascii_lowercase().replace('_', "");
    let says = |word| words.contains(word);
    let kind = match (error.status, hint) {
        (Some(402), _) => ErrorKind::Quota,
        _ if says("quota") => ErrorKind::Quota,
        (Some(500..600), _) => ErrorKind::Server,
        (_, Some(Hint(kind))) => kind,
        _ if says("overflow") => ErrorKind::Context,
        (Some(401 | 403), _) => ErrorKind::Auth,
        (Some(429), _) => ErrorKind::RateLimit,
        (Some(413), _) => ErrorKind::Context,
        (Some(408), _) => ErrorKind::Network,
        _ if says("auth") => ErrorKind::Auth,
        _ if says("ratelimit") => ErrorKind::RateLimit,
        _ if says("overloaded") => ErrorKind::Server,
        _ if says("connection") || says("timeout") => ErrorKind::Network,
        _ => ErrorKind::Other,
    };
    ApiError {
        kind: Some(kind),
        ..error
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Name;

    #[test]
    fn each_cure_has_its_kind() {
        use ErrorKind::*;
        for (status, code, message, kind) in [
            (
                Some(403),
                "provider.auth_error",
                "Weekly Usage Limit",
                Quota,
            ),
            (
                Some(429),
                "provider.rate_limit",
                "insufficient balance",
                Quota,
            ),
            (Some(402), "provider.api_error", "", Quota),
            (Some(403), "provider.auth_error", "Not for this key", Auth),
            (Some(429), "provider.rate_limit", "Slow down", RateLimit),
            (
                Some(400),
                "provider.api_error",
                "prompt is too long",
                Context,
            ),
            (Some(400), "context.overflow", "", Context),
            (
                Some(503),
                "provider.api_error",
                "no usage limit data",
                Server,
            ),
            (None, "provider.connection_error", "", Network),
            (Some(400), "provider.api_error", "Bad tool", Other),
        ] {
            let error = ApiError {
                status,
                code: Some(Name::new(code)),
                ..ApiError::default()
            };
            let found = classified(error, Hint::from_text(message)).kind;
            assert_eq!(found, Some(kind), "{code} {message}");
        }
    }
}
