//! The credentials that Kimi Code keeps in a home, for hiding them. They are never stored or shown.

use std::env;
use std::path::Path;

use serde_json::Value;

use super::Aliases;
use super::layout::entries;
use crate::platform::text;

pub enum Credential {
    Key(String),
    /// A header or a variable, whose name says whether it is one.
    Named(String, String),
    /// It can have one in its query or its user part.
    Url(String),
}

/// Of providers, services, logins and MCP servers.
pub fn of_home(home: &Path) -> Vec<Credential> {
    let read = |file: &Path| text::read_file(file).unwrap_or_default();
    let config = read(&Aliases::file(home));
    // Each line is also read alone, for a file that is broken and a key that is commented out.
    let lines = (config.lines()).map(|line| line.trim_start_matches([' ', '\t', '#']));
    let tables = (lines.chain([&*config])).filter_map(|text| toml::from_str(text).ok());
    let logins = ["credentials", "credentials/mcp"].map(|dir| entries(&home.join(dir)));
    let files = logins.into_iter().flatten().chain([home.join("mcp.json")]);
    let documents = files.filter_map(|file| serde_json::from_str(&read(&file)).ok());
    let mut found = Vec::new();
    for document in tables.chain(documents) {
        collect("", &document, &mut found);
    }
    found
}

/// Kimi Code falls back on each provider's usual variable.
pub fn of_environment() -> impl Iterator<Item = Credential> {
    let keys = env::vars_os().filter(|(name, _)| name.as_encoded_bytes().ends_with(b"_API_KEY"));
    keys.filter_map(|(_, key)| key.into_string().ok().map(Credential::Key))
}

fn collect(name: &str, value: &Value, found: &mut Vec<Credential>) {
    // The TOML has `api_key`, and the JSON `apiKey`.
    match (&*name.replace('_', "").to_ascii_lowercase(), value) {
        (
            "apikey" | "accesstoken" | "refreshtoken" | "idtoken" | "clientsecret",
            Value::String(key),
        ) => found.push(Credential::Key(key.clone())),
        ("apikeyenv" | "bearertokenenvvar", Value::String(variable)) => {
            found.extend(env::var(variable).map(Credential::Key));
        }
        (name, Value::String(url)) if name.ends_with("url") => {
            found.push(Credential::Url(url.clone()));
        }
        (table, Value::Object(fields)) => {
            let has_named = matches!(table, "customheaders" | "headers" | "env");
            for (name, value) in fields {
                let named = value.as_str().filter(|_| has_named);
                found.extend(named.map(|value| Credential::Named(name.clone(), value.into())));
                collect(name, value, found);
            }
        }
        _ => {}
    }
}
