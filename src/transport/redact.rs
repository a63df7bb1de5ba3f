//! Keeps keys out of what is printed, logged and stored. A key can be in a header, in the URL's
//! path or in its query, and servers quote all three back.

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use url::{Url, form_urlencoded};

use crate::model::printable;

const HIDDEN: &str = "(hidden)";
const MOST_QUOTED_CHARS: usize = 400;
/// A shorter secret is hidden only where it is a word, or `v=1` would eat into every number.
const SHORTEST_INSIDE_A_WORD: usize = 4;

/// No shape tells a key from a word, so a path segment is shown only if it is one of these.
const ORDINARY_SEGMENTS: [&str; 28] = [
    "api",
    "collect",
    "collector",
    "gateway",
    "http",
    "ingest",
    "insert",
    "intake",
    "log",
    "logs",
    "loki",
    "metrics",
    "opentelemetry",
    "otel",
    "otlp",
    "prometheus",
    "public",
    "push",
    "receiver",
    "stream",
    "telemetry",
    "tempo",
    "trace",
    "traces",
    "v0",
    "v1",
    "v2",
    "v3",
];

/// `url` as it may be printed, logged and stored. Two endpoints can be shown alike.
pub fn shown(url: &Url) -> String {
    let segments: Vec<_> = url
        .path()
        .trim_end_matches('/')
        .split('/')
        .map(|segment| {
            if is_ordinary(segment) {
                segment
            } else {
                HIDDEN
            }
        })
        .collect();
    url.origin().ascii_serialization() + &segments.join("/")
}

fn is_ordinary(segment: &str) -> bool {
    segment.is_empty() || ORDINARY_SEGMENTS.contains(&segment)
}

/// All in a request that could be a key.
pub struct Secrets<'a> {
    pub url: &'a Url,
    pub headers: &'a HeaderMap,
}

impl Secrets<'_> {
    /// A server's words, fit to show and store.
    pub fn quote(&self, words: &str) -> String {
        let hidden = self.hide(words);
        let line = hidden.split_whitespace().collect::<Vec<_>>().join(" ");
        printable(&line).take(MOST_QUOTED_CHARS).collect()
    }

    /// Marks first and replaces after, so that secrets which overlap leave nothing of each other.
    fn hide(&self, words: &str) -> String {
        let lowercase = words.to_ascii_lowercase();
        let mut is_secret = vec![false; words.len()];
        for secret in self.spellings() {
            for (start, found) in lowercase.match_indices(&secret.to_ascii_lowercase()) {
                let end = start + found.len();
                let is_inside_a_word = words[..start].ends_with(char::is_alphanumeric)
                    || words[end..].starts_with(char::is_alphanumeric);
                if found.len() >= SHORTEST_INSIDE_A_WORD || !is_inside_a_word {
                    is_secret[start..end].fill(true);
                }
            }
        }
        let mut hidden = String::new();
        for (at, character) in words.char_indices() {
            if !is_secret[at] {
                hidden.push(character);
            } else if !hidden.ends_with(HIDDEN) {
                hidden.push_str(HIDDEN);
            }
        }
        hidden
    }

    /// Each secret in each form that a server may have it in.
    fn spellings(&self) -> Vec<String> {
        let mut spellings = Vec::new();
        for value in self.headers.values() {
            let value = String::from_utf8_lossy(value.as_bytes());
            // The token without its scheme, such as `Bearer`.
            spellings.extend(value.rsplit(' ').next().map(str::to_owned));
            spellings.push(value.into_owned());
        }
        let segments = self.url.path().split('/').filter(|part| !is_ordinary(part));
        let query = self.url.query().unwrap_or_default();
        let values = query.split('&').map(|pair| match pair.split_once('=') {
            Some((_, value)) if !value.trim_matches('=').is_empty() => value,
            // A key on its own, perhaps with base64's padding.
            _ => pair.trim_end_matches('='),
        });
        let decode = |raw: &str| percent_decode_str(raw).decode_utf8_lossy().into_owned();
        for raw in segments.chain(values).chain([query]) {
            spellings.extend([
                raw.to_owned(),
                decode(raw),
                decode(&raw.replace('+', " ")),
                form_urlencoded::byte_serialize(decode(raw).as_bytes()).collect(),
            ]);
        }
        spellings.retain(|spelling| !spelling.trim().is_empty());
        spellings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ordinary_words_of_a_path_are_shown() {
        for (url, want) in [
            ("http://localhost:4317/", "http://localhost:4317"),
            (
                "https://a.test/otlp/v1/logs/",
                "https://a.test/otlp/v1/logs",
            ),
            (
                "https://me:pass@a.test/receiver/sesame/v1/logs?key=k#k",
                "https://a.test/receiver/(hidden)/v1/logs",
            ),
        ] {
            assert_eq!(shown(&url.parse().unwrap()), want);
        }
    }

    #[test]
    fn a_quote_loses_each_secret_however_it_is_spelled() {
        let url = "https://a.test/p%40th/v1/logs?key=one%2Ftwo+three&v=1&bare==";
        let secrets = Secrets {
            url: &url.parse().unwrap(),
            headers: &HeaderMap::from_iter([(
                http::header::AUTHORIZATION,
                "Bearer onetoken".parse().unwrap(),
            )]),
        };
        for secret in [
            "p%40th",
            "p@th",
            "one%2ftwo+three",
            "one/two+three",
            "one/two three",
            "one%2Ftwo%2Bthree",
            "key=one%2Ftwo+three&v=1&bare==",
            "1",
            "bare",
            "onetoken",
            "Bearer onetoken",
        ] {
            assert_eq!(
                secrets.quote(&format!("401 é\n{secret} at /v1/logs")),
                "401 é (hidden) at /v1/logs"
            );
        }
    }
}
