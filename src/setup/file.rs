//! The user's `config.toml`, edited in place: what `init` does not set keeps its value and comments.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::config::{ConfigError, DESTINATIONS, Key, Kind, Layer};
use crate::export::Destination;
use crate::platform::{self, text};

const TOKEN_FILE: &str = "token";

const HEADER: &str = "\
# kimi-otel's settings. `kimi-otel doctor` shows them all, with their sources.
# A running kimi-otel takes up a change by itself.
#
# To send nothing about the sessions under some directories:
#   exclude = [\"~/clients\"]
";

fn comment(key: &str) -> Option<&'static str> {
    Some(match key {
        "endpoint" => "Where to send. The credentials beside it go nowhere else.",
        "protocol" => "http/protobuf, http/json or grpc.",
        "compression" => "none or gzip.",
        "headers" => "Sent with each request.",
        "headers_command" => "Prints a JSON object of headers.",
        "token_file" => "Holds a bearer token. It is read again after a 401.",
        "kikimimi_config" => "kikimimi's token is read from here, so a new one is picked up.",
        "proxy" => "A service does not see your shell's HTTPS_PROXY.",
        "temporality" => "cumulative or delta.",
        "signals" => "Any of logs, metrics and traces.",
        "since" => "Older events are kept back. Loki refuses entries over 7 days old.",
        "project_labels" => "Whether to send the working directory's name and its Git remote.",
        "user_id" => "Sent as user.id, in place of this machine's random one.",
        "user_email" => "Sent as user.email.",
        "resource_attributes" => "Added to each record, point and span.",
        "homes" => "The Kimi Code homes to follow.",
        _ => return None,
    })
}

pub struct ConfigFile {
    pub path: PathBuf,
    /// The one whose settings are read and changed.
    pub destination: String,
    document: DocumentMut,
    is_new: bool,
    /// In a file of its own until `save`, since a running service reads the old one.
    token: Option<NamedTempFile>,
}

impl ConfigFile {
    pub fn open(path: &Path) -> Result<Self, ConfigError> {
        let text = match text::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.map_err(|error| ConfigError::Unreadable(path.to_owned(), error))?,
        };
        // First, because this error names the line without quoting it.
        Layer::parse(path, &text)?;
        let document = text.parse().map_err(|_| {
            ConfigError::Unreadable(path.to_owned(), io::Error::other("it is not TOML"))
        })?;
        Ok(Self {
            path: path.to_owned(),
            destination: Destination::DEFAULT.to_owned(),
            document,
            is_new: text.is_empty(),
            token: None,
        })
    }

    pub fn layer(&self) -> Result<Layer, ConfigError> {
        Layer::parse(&self.path, &self.document.to_string())
    }

    pub fn is_default(&self) -> bool {
        self.destination == Destination::DEFAULT
    }

    /// The names of the tables that lead to `key`, and its own name in the last.
    fn locate(&self, key: &str) -> (Vec<String>, String) {
        let mut tables = Vec::new();
        let is_shared = key
            .split('.')
            .next()
            .and_then(Key::named)
            .is_some_and(|key| key.kind == Kind::Shared);
        if !self.is_default() && !is_shared {
            tables.extend([DESTINATIONS.to_owned(), self.destination.clone()]);
        }
        tables.extend(key.split('.').map(str::to_owned));
        let name = tables.pop().unwrap_or_default();
        (tables, name)
    }

    pub fn has(&self, key: &str) -> bool {
        let (tables, name) = self.locate(key);
        let mut path = tables.iter().chain([&name]);
        path.try_fold(self.document.as_item(), |item, name| item.get(name))
            .is_some()
    }

    pub fn remove(&mut self, key: &str) {
        let (tables, name) = self.locate(key);
        if self.has(key)
            && let Some(table) = self.table(&tables)
        {
            table.remove(&name);
        }
    }

    /// Removes all that belongs to one endpoint. That includes the signals which it takes.
    pub fn forget_endpoint(&mut self) {
        for key in Key::names(Kind::is_of_endpoint).chain(["signals"]) {
            self.remove(key);
        }
    }

    /// `key` may name a signal's own setting, as `logs.endpoint` does.
    pub fn set(&mut self, key: &str, value: &toml::Value) {
        let Ok(value) = value.to_string().parse::<toml_edit::Value>() else {
            return;
        };
        let (tables, name) = self.locate(key);
        let Some(table) = self.table(&tables) else {
            return;
        };
        if let Some(item) = table.get_mut(&name).filter(|item| item.is_value()) {
            *item = Item::Value(value);
            return;
        }
        table.insert(&name, Item::Value(value));
        let comment = comment(key).filter(|_| tables.is_empty());
        if let Some((mut key, comment)) = table.key_mut(&name).zip(comment) {
            key.leaf_decor_mut().set_prefix(format!("\n# {comment}\n"));
        }
    }

    /// Makes those that are missing.
    fn table(&mut self, path: &[String]) -> Option<&mut dyn TableLike> {
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for name in path {
            if !table.contains_key(name) {
                let mut new = Table::new();
                new.set_implicit(true);
                table.insert(name, Item::Table(new));
            }
            table = table.get_mut(name)?.as_table_like_mut()?;
        }
        Some(table)
    }

    pub fn set_token(&mut self, token: &str) -> io::Result<()> {
        let draft = draft_beside(&self.path, token)?;
        self.set(
            "token_file",
            &draft.path().to_string_lossy().as_ref().into(),
        );
        self.token = Some(draft);
        Ok(())
    }

    /// Replaces each file whole or not at all.
    pub fn save(&mut self) -> io::Result<()> {
        if let Some(draft) = self.token.take() {
            draft.persist(self.path.with_file_name(TOKEN_FILE))?;
            self.set("token_file", &TOKEN_FILE.into());
        }
        let text = format!("{}{}", if self.is_new { HEADER } else { "" }, self.document);
        replace(&self.path, &text)
    }
}

/// Whole or not at all. A link, as dotfile managers make, stays a link.
pub(super) fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    draft_beside(&path, text)?.persist(&path)?;
    Ok(())
}

/// Only its owner can read it.
fn draft_beside(path: &Path, text: &str) -> io::Result<NamedTempFile> {
    let dir = path.parent().unwrap_or(Path::new("."));
    platform::create_private_dir(dir)?;
    let mut draft = NamedTempFile::new_in(dir)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all().map(|()| draft)
}
