//! Request headers from their sources. No error here shows a value.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{fmt, io};

use http::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use crate::platform::{process, text};

const COMMAND_TIME_LIMIT: Duration = Duration::from_secs(20);

#[derive(Clone, PartialEq, Eq)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credential {
    Header(String, Secret),
    Token(Secret),
    TokenFile(PathBuf),
    /// kikimimi's `config.json`, which may hold a token.
    Kikimimi(PathBuf),
    /// A shell command that prints a JSON object of headers.
    Command(Secret),
}

#[derive(Debug, thiserror::Error)]
pub enum CredentialError {
    #[error("cannot read the token from {}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error("a header's name is not valid; headers are written as name=value")]
    Name,
    #[error(
        "the value for the header {0} has a character that headers cannot carry, such as a line break"
    )]
    Value(HeaderName),
    #[error("headers_command {0}; it must print a JSON object of header names and values")]
    Command(String),
}

pub async fn headers(credentials: &[Credential]) -> Result<HeaderMap, CredentialError> {
    let bearer = |token: &str| {
        (
            AUTHORIZATION.to_string(),
            format!("Bearer {}", token.trim()),
        )
    };
    let mut headers = HeaderMap::new();
    for credential in credentials {
        let pairs = match credential {
            Credential::Header(name, value) => vec![(name.clone(), value.0.clone())],
            Credential::Token(token) => vec![bearer(&token.0)],
            Credential::TokenFile(path) => vec![bearer(&read(path)?)],
            Credential::Kikimimi(path) => {
                let config = serde_json::from_str::<serde_json::Value>(&read(path)?);
                let config = config.map_err(|_| {
                    CredentialError::File(path.clone(), io::Error::other("it is not JSON"))
                })?;
                config["otlp_token"]
                    .as_str()
                    .map(bearer)
                    .into_iter()
                    .collect()
            }
            Credential::Command(script) => run(&script.0)
                .await
                .map_err(CredentialError::Command)?
                .into_iter()
                .collect(),
        };
        for (name, value) in pairs {
            let name = HeaderName::try_from(name.trim()).map_err(|_| CredentialError::Name)?;
            let mut value = HeaderValue::try_from(value.trim())
                .map_err(|_| CredentialError::Value(name.clone()))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
    }
    Ok(headers)
}

fn read(path: &Path) -> Result<String, CredentialError> {
    let filled = |text: String| {
        if text.trim().is_empty() {
            Err(io::Error::other("the file is empty"))
        } else {
            Ok(text)
        }
    };
    text::read(path)
        .and_then(filled)
        .map_err(|error| CredentialError::File(path.to_owned(), error))
}

async fn run(script: &str) -> Result<BTreeMap<String, String>, String> {
    let mut command = tokio::process::Command::from(process::shell(script));
    let output = tokio::time::timeout(
        COMMAND_TIME_LIMIT,
        command.stdin(Stdio::null()).kill_on_drop(true).output(),
    );
    match output.await {
        Err(_) => Err("took too long".to_owned()),
        Ok(Err(error)) => Err(format!("could not start ({error})")),
        Ok(Ok(output)) if !output.status.success() => Err(format!("failed ({})", output.status)),
        Ok(Ok(output)) => {
            serde_json::from_slice(&output.stdout).map_err(|_| "printed something else".to_owned())
        }
    }
}
