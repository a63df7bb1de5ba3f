//! The user's `config.toml`, edited in place: what `init` does not set keeps its value and comments.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item, TableLike};

use crate::config::{ConfigError, Layer};
use crate::{platform, text};

/// These belong to one endpoint, and must not follow the file to another.
const DESTINATION_KEYS: [&str; 15] = [
    "endpoint",
    "protocol",
    "compression",
    "timeout",
    "headers",
    "headers_command",
    "token_file",
    "kikimimi_config",
    "ca_file",
    "client_certificate",
    "client_key",
    "insecure",
    "logs",
    "metrics",
    "traces",
];

const HEADER: &str = "\
# kimi-otel's settings. `kimi-otel doctor` shows them all, with their sources.
# After a change, restart the service: `kimi-otel service install`.
#
# To send nothing about the sessions under some directories:
#   exclude = [\"~/clients\"]
";

fn comment(key: &str) -> Option<&'static str> {
    Some(match key {
        "endpoint" => "Where to send. The credentials in this file go nowhere else.",
        "protocol" => "http/protobuf, http/json or grpc.",
        "compression" => "none or gzip.",
        "headers" => "Sent with each request.",
        "headers_command" => "Prints a JSON object of headers.",
        "token_file" => "Holds a bearer token. It is read again after a 401.",
        "kikimimi_config" => "kikimimi's token is read from here, so a new one is picked up.",
        "signals" => "Any of logs, metrics and traces.",
        "since" => "Older events are kept back. Loki refuses entries over 7 days old.",
        "project_labels" => "Whether to send the working directory's name and its Git remote.",
        "user_email" => "Sent as user.email.",
        "resource_attributes" => "Added to each record, point and span.",
        "homes" => "The Kimi Code homes to follow.",
        _ => return None,
    })
}

pub struct ConfigFile {
    pub path: PathBuf,
    document: DocumentMut,
    is_new: bool,
}

impl ConfigFile {
    pub fn open(path: &Path) -> Result<Self, ConfigError> {
        let text = match text::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.map_err(|error| ConfigError::Unreadable(path.to_owned(), error))?,
        };
        // First, because this error names the line without quoting it.
        Layer::parse(path, &text)?;
        let document = text
            .parse()
            .map_err(|_| ConfigError::Unreadable(path.to_owned(), io::Error::other("it is not TOML")))?;
        Ok(Self { path: path.to_owned(), document, is_new: text.is_empty() })
    }

    pub fn layer(&self) -> Result<Layer, ConfigError> {
        Layer::parse(&self.path, &self.document.to_string())
    }

    pub fn has(&self, key: &str) -> bool {
        self.document.contains_key(key)
    }

    pub fn remove(&mut self, key: &str) {
        self.document.remove(key);
    }

    pub fn forget_destination(&mut self) {
        DESTINATION_KEYS.iter().for_each(|key| self.remove(key));
    }

    /// `key` may name a signal's own setting, as `logs.endpoint` does.
    pub fn set(&mut self, key: &str, value: &toml::Value) {
        let Ok(value) = value.to_string().parse::<toml_edit::Value>() else { return };
        let (table, name): (Option<&mut dyn TableLike>, _) = match key.split_once('.') {
            Some((signal, name)) => {
                (self.document.entry(signal).or_insert(toml_edit::table()).as_table_like_mut(), name)
            }
            None => (Some(self.document.as_table_mut()), key),
        };
        let Some(table) = table else { return };
        if let Some(item) = table.get_mut(name).filter(|item| item.is_value()) {
            *item = Item::Value(value);
            return;
        }
        table.insert(name, Item::Value(value));
        if let Some((mut key, comment)) = table.key_mut(name).zip(comment(key)) {
            key.leaf_decor_mut().set_prefix(format!("\n# {comment}\n"));
        }
    }

    pub fn save(&self) -> io::Result<()> {
        write_private(&self.path, &format!("{}{}", if self.is_new { HEADER } else { "" }, self.document))
    }

    /// Puts `token` in a file beside this one, and returns that file's path.
    pub fn save_token(&self, token: &str) -> io::Result<PathBuf> {
        let path = self.path.with_file_name("token");
        write_private(&path, token).map(|()| path)
    }
}

/// Replaces the file whole or not at all, with one that only its owner can read.
fn write_private(path: &Path, text: &str) -> io::Result<()> {
    // A link, as dotfile managers make, stays a link.
    let path = path.canonicalize().unwrap_or(path.to_owned());
    let dir = path.parent().unwrap_or(Path::new("."));
    platform::create_private_dir(dir)?;
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(&path).map(drop).map_err(|error| error.error)
}
