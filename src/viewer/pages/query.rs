//! An address's query. A value that makes no sense counts as absent, so every address gives a page.

use std::collections::BTreeMap;
use std::str::FromStr;

use url::form_urlencoded;

/// Only these go on into links. A login's token must not.
const KNOWN: [&str; 10] = [
    "q", "from", "to", "project", "model", "sort", "reverse", "page", "row", "agent",
];

#[derive(Clone, Debug, Default)]
pub struct Query(BTreeMap<&'static str, String>);

impl Query {
    pub fn parse(query: Option<String>) -> Self {
        let query = query.unwrap_or_default();
        let pairs = form_urlencoded::parse(query.as_bytes()).filter_map(|(key, value)| {
            let key = KNOWN.into_iter().find(|known| *known == key)?;
            (!value.is_empty()).then(|| (key, value.into_owned()))
        });
        Self(pairs.collect())
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub(super) fn get<T: FromStr>(&self, key: &str) -> Option<T> {
        self.text(key)?.parse().ok()
    }

    /// The address of this page with other values, and from its start unless they name a page.
    pub(super) fn with(&self, values: &[(&'static str, &dyn ToString)]) -> String {
        let mut all = self.0.clone();
        all.retain(|key, _| !["page", "row"].contains(key));
        all.extend(values.iter().map(|(key, value)| (*key, value.to_string())));
        let mut address = form_urlencoded::Serializer::new(String::new());
        format!("?{}", address.extend_pairs(all).finish())
    }
}
