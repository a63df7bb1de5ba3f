//! Keeps credentials out of captures. No header and no query is stored, but a provider's error can
//! quote them, and a tool's output can hold the file that they are in.

use std::collections::BTreeSet;

use memchr::memmem;
use percent_encoding::percent_decode_str;
use url::{Url, form_urlencoded};

use crate::kimi::credentials::Credential;

pub(super) const HIDDEN: &str = "(hidden)";
/// A placeholder key such as `ollama` must not take that word out of every prompt.
const SHORTEST_IN_CONTENT: usize = 12;
const SHORTEST_IN_ERROR: usize = 4;
/// Of the start of a secret, where a text was cut.
const SHORTEST_START: usize = 8;
const CREDENTIAL_WORDS: [&str; 8] = [
    "auth",
    "key",
    "token",
    "secret",
    "cookie",
    "pass",
    "credential",
    "sig",
];
/// How the names begin of what Kimi Code and its libraries add themselves.
const ORDINARY_NAMES: [&str; 11] = [
    "accept",
    "alt",
    "anthropic-",
    "beta",
    "connection",
    "content-",
    "host",
    "sec-fetch-",
    "user-agent",
    "x-msh-",
    "x-stainless-",
];

/// Texts to hide, in each spelling that they may come back in.
#[derive(Default)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    /// Adds what a request carries under the name of a credential.
    pub(super) fn learn(&mut self, url: &Url, headers: &[(String, String)]) {
        for (name, value) in carried(url, headers) {
            self.learn_named(&name, &value);
        }
    }

    /// Adds one that no request need have carried.
    pub(super) fn learn_configured(&mut self, credential: Credential) {
        match credential {
            Credential::Key(key) => self.add(key.trim(), SHORTEST_IN_CONTENT),
            Credential::Named(name, value) => self.learn_named(&name.to_ascii_lowercase(), &value),
            Credential::Url(url) => Url::parse(&url).iter().for_each(|url| self.learn(url, &[])),
        }
    }

    fn learn_named(&mut self, name: &str, value: &str) {
        if CREDENTIAL_WORDS.iter().any(|word| name.contains(word)) {
            self.add(value, SHORTEST_IN_CONTENT);
        }
    }

    /// All in a request that could be a credential, whatever its name. For errors only.
    pub(super) fn suspects(url: &Url, headers: &[(String, String)]) -> Self {
        let mut suspects = Self::default();
        for (name, value) in carried(url, headers) {
            if !ORDINARY_NAMES.iter().any(|start| name.starts_with(start)) {
                suspects.add(&value, SHORTEST_IN_ERROR);
            }
        }
        suspects
    }

    fn add(&mut self, value: &str, shortest: usize) {
        // Without its scheme, such as `Bearer`; and each cookie on its own.
        let words = value.split(';').filter_map(|part| part.rsplit(' ').next());
        let cookies = value.split(';').filter_map(|part| part.split_once('='));
        for word in words.chain(cookies.map(|(_, value)| value)) {
            let decoded = percent_decode_str(word).decode_utf8_lossy();
            if decoded.len() < shortest {
                continue;
            }
            let quoted = serde_json::Value::from(&*decoded).to_string();
            let in_json = &quoted[1..quoted.len() - 1];
            self.0.extend([
                word.to_owned(),
                decoded.replace('+', " "),
                form_urlencoded::byte_serialize(decoded.as_bytes()).collect(),
                in_json.replace('/', r"\/"),
                in_json.to_owned(),
                decoded.into_owned(),
            ]);
        }
    }

    /// True if there was anything to hide. Secrets that overlap leave nothing of each other.
    pub(super) fn hide(&self, bytes: &mut Vec<u8>) -> bool {
        let mut found = Vec::new();
        for secret in &self.0 {
            found.extend(memmem::find_iter(bytes, secret).map(|at| (at, at + secret.len())));
        }
        if found.is_empty() {
            return false;
        }
        found.sort_unstable();
        let (mut hidden, mut done) = (Vec::with_capacity(bytes.len()), 0);
        for (start, end) in found {
            if start >= done {
                hidden.extend(&bytes[done..start]);
                hidden.extend(HIDDEN.as_bytes());
            }
            done = done.max(end);
        }
        hidden.extend(&bytes[done..]);
        *bytes = hidden;
        true
    }

    pub(super) fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    /// True if there was anything to hide. A text that `is_cut` may end in the start of a secret.
    pub(super) fn hide_in_text(&self, text: &mut String, is_cut: bool) -> bool {
        let has_whole = self.are_in(text);
        if has_whole {
            *text = self.hidden(text);
        }
        let starts = self.0.iter().filter(|_| is_cut).flat_map(|secret| {
            (SHORTEST_START..secret.len()).filter_map(|length| secret.get(..length))
        });
        let longest = (starts.filter(|start| text.ends_with(start)).map(str::len)).max();
        if let Some(length) = longest {
            text.replace_range(text.len() - length.., HIDDEN);
        }
        has_whole || longest.is_some()
    }

    pub(super) fn hidden(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_owned();
        self.hide(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// The names, in lower case, and the values of all that a request has outside its body.
fn carried(url: &Url, headers: &[(String, String)]) -> Vec<(String, String)> {
    let pairs = url.query().unwrap_or_default().split('&');
    let query = pairs.map(|pair| pair.split_once('=').unwrap_or(("key", pair)));
    let user = [url.username(), url.password().unwrap_or_default()].map(|part| ("auth", part));
    let path = url.path().split('/').filter(|part| may_be_key(part));
    let headers = headers.iter().map(|(name, value)| (&**name, &**value));
    let all = query
        .chain(user)
        .chain(path.map(|part| ("path", part)))
        .chain(headers);
    all.map(|(name, value)| (name.to_ascii_lowercase(), value.to_owned()))
        .collect()
}

/// Some gateways take their key in the path.
fn may_be_key(segment: &str) -> bool {
    let is_method = segment.ends_with("enerateContent");
    segment.len() >= SHORTEST_IN_CONTENT && !is_method
}

pub(super) fn without_credentials(url: &Url) -> String {
    let shown = |segment| if may_be_key(segment) { HIDDEN } else { segment };
    let segments: Vec<_> = url.path().split('/').map(shown).collect();
    url.origin().ascii_serialization() + &segments.join("/")
}
