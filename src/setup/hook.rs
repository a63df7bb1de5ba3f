//! Our entries among the `[[hooks]]` of a Kimi Code home. The rest of its `config.toml` stays as it is.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use super::{Launch, file};
use crate::kimi::Aliases;
use crate::platform::{process, text};

/// `SessionStart` does not fire for a fork. `Stop` ends each turn, so it also mends a crash.
const EVENTS: [&str; 2] = ["SessionStart", "Stop"];
const TIMEOUT_SECONDS: i64 = 5;
/// To Kimi Code, an exit status of 2 means "block". The comment marks the entry as ours.
/// It runs a hook with Node's default shell, which is `cmd` on Windows.
const ENDING: &str = if cfg!(windows) {
    " >NUL 2>&1 & exit 0 & rem kimi-otel"
} else {
    " >/dev/null 2>&1 || true # kimi-otel"
};

/// No message quotes the file, which holds API keys.
#[derive(Debug, thiserror::Error)]
pub enum HookError {
    #[error("cannot change {}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error("{} is not valid TOML, or its `hooks` is not a list of tables; it is left alone", .0.display())]
    Invalid(PathBuf),
}

pub struct Hook {
    file: PathBuf,
}

impl Hook {
    pub fn of(home: &Path) -> Self {
        Self {
            file: Aliases::file(home),
        }
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn is_installed(&self) -> bool {
        self.read()
            .is_ok_and(|(_, hooks)| hooks.iter().any(is_ours))
    }

    /// The program or the configuration that our entries name, if it is gone.
    pub fn missing_file(&self) -> Option<PathBuf> {
        let (_, hooks) = self.read().ok()?;
        let command = hooks.iter().find_map(our_command)?;
        let words = process::unquote(command)?;
        let config = words.iter().skip_while(|word| *word != "--config").nth(1);
        let mut files = words.first().into_iter().chain(config).map(PathBuf::from);
        files.find(|file| !file.is_file())
    }

    /// Replaces those of an earlier install.
    pub fn install(&self, launch: &Launch) -> Result<(), HookError> {
        let words = launch.command(&["start", "--hook"]);
        let words: Vec<_> = words.iter().map(|word| process::quote(word)).collect();
        let (document, mut hooks) = self.read()?;
        hooks.retain(|hook| !is_ours(hook));
        for event in EVENTS {
            let mut hook = Table::new();
            hook.insert("event", value(event));
            hook.insert("command", value(words.join(" ") + ENDING));
            hook.insert("timeout", value(TIMEOUT_SECONDS));
            hook.set_position(Some(isize::MAX));
            hooks.push(hook);
        }
        self.write(document, hooks)
    }

    /// False if there was none.
    pub fn uninstall(&self) -> Result<bool, HookError> {
        let (document, mut hooks) = self.read()?;
        if !hooks.iter().any(is_ours) {
            return Ok(false);
        }
        hooks.retain(|hook| !is_ours(hook));
        self.write(document, hooks).map(|()| true)
    }

    /// The hooks, and the file without them.
    fn read(&self) -> Result<(DocumentMut, ArrayOfTables), HookError> {
        let text = match text::read_file(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.map_err(|error| HookError::File(self.file.clone(), error))?,
        };
        let invalid = || HookError::Invalid(self.file.clone());
        let mut document: DocumentMut = text.parse().map_err(|_| invalid())?;
        let hooks = match document.remove("hooks") {
            None => ArrayOfTables::new(),
            Some(item) if item.as_array().is_some_and(|list| list.is_empty()) => {
                ArrayOfTables::new()
            }
            Some(item) => item.into_array_of_tables().map_err(|_| invalid())?,
        };
        Ok((document, hooks))
    }

    fn write(&self, mut document: DocumentMut, hooks: ArrayOfTables) -> Result<(), HookError> {
        document.insert("hooks", Item::ArrayOfTables(hooks));
        file::replace(&self.file, &document.to_string())
            .map_err(|error| HookError::File(self.file.clone(), error))
    }
}

fn is_ours(hook: &Table) -> bool {
    our_command(hook).is_some()
}

fn our_command(hook: &Table) -> Option<&str> {
    hook.get("command")?.as_str()?.strip_suffix(ENDING)
}
