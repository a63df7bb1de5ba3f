//! What a reply's body is: a partial success, an explanation or a web page.

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceResponse;
use prost::Message;
use serde_json::Value;

/// A body that opens with one of these is a page, whatever its content type.
const PAGE_TAGS: [&str; 18] = [
    "!doctype", "a", "body", "br", "center", "div", "form", "h1", "h2", "head", "html", "iframe",
    "link", "meta", "p", "script", "style", "title",
];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct PartialSuccess {
    pub rejected: u64,
    /// Not yet fit to show.
    pub message: String,
}

/// `None` unless `body` is an export response that rejects something or warns. The three signals'
/// responses have one shape.
pub fn partial_success(body: &[u8]) -> Option<PartialSuccess> {
    let partial = match serde_json::from_slice(body) {
        Ok(response) => from_json(&response),
        Err(_) => from_protobuf(body),
    };
    // Text can happen to decode, but only as empty: the two fields' tags are control characters.
    partial.filter(|partial| *partial != PartialSuccess::default())
}

fn from_json(response: &Value) -> Option<PartialSuccess> {
    let partial = response
        .get("partialSuccess")
        .or(response.get("partial_success"))?
        .as_object()?;
    let field = |prefix| {
        let (_, value) = partial.iter().find(|(key, _)| key.starts_with(prefix))?;
        Some(value)
    };
    let rejected =
        field("rejected").and_then(|count| count.as_u64().or_else(|| count.as_str()?.parse().ok()));
    let message = field("error").and_then(Value::as_str);
    Some(PartialSuccess {
        rejected: rejected.unwrap_or(0),
        message: message.unwrap_or_default().to_owned(),
    })
}

fn from_protobuf(body: &[u8]) -> Option<PartialSuccess> {
    let partial = ExportLogsServiceResponse::decode(body)
        .ok()?
        .partial_success?;
    Some(PartialSuccess {
        rejected: partial.rejected_log_records.try_into().unwrap_or(0),
        message: partial.error_message,
    })
}

/// The server's reason for a failure, not yet fit to show.
pub fn explanation(body: &[u8]) -> String {
    if let Ok(json) = serde_json::from_slice::<Value>(body) {
        // Written afresh, so that an escape such as `\/` does not disguise a secret.
        return json["message"]
            .as_str()
            .map_or_else(|| json.to_string(), str::to_owned);
    }
    match tonic_types::Status::decode(body) {
        Ok(status) if !status.message.is_empty() => status.message,
        _ => String::from_utf8_lossy(body).into_owned(),
    }
}

/// The content type alone proves nothing: many frameworks mark every reply as HTML.
pub fn is_page(body: &[u8], content_type: &str) -> bool {
    let text = String::from_utf8_lossy(body).to_ascii_lowercase();
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if content_type.to_ascii_lowercase().contains("html") {
        return tags(text).next().is_some() && serde_json::from_str::<Value>(text).is_err();
    }
    let opens_as_a_page = tags(text)
        .next()
        .is_some_and(|tag| PAGE_TAGS.contains(&tag));
    text.starts_with('<') && (opens_as_a_page || tags(text).any(|tag| tag == "html"))
}

/// The names of the opening tags in `text`, which is in lower case.
fn tags(text: &str) -> impl Iterator<Item = &str> {
    text.split('<').skip(1).filter_map(|rest| {
        let (tag, _) = rest.split_once('>')?;
        let name = tag.split([' ', '\t', '\r', '\n', '/']).next()?;
        let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic());
        (is_name || name == "!doctype").then_some(name)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// A line break is also the tag of `partial_success`, and a space is a length of 32.
        #[test]
        fn text_is_never_a_partial_success(text in "\n [ -~\t\r\n]{32}|\\PC*") {
            prop_assert_eq!(partial_success(text.as_bytes()), None);
        }
    }
}
