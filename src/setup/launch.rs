//! What a service or a hook runs: a path to this program that lasts, and the files that it uses.

use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use tempfile::NamedTempFile;

use crate::config::{Config, ConfigError};
use crate::export::Destination;
use crate::platform::{self, APP, UserDirs};

/// Leads a process that lacks this shell's flags and `XDG_*` to the same state.
pub struct StateFlag {
    name: &'static str,
    dir: PathBuf,
}

impl StateFlag {
    /// It yields to a `state_dir` that a file gets later, unless it overrides one now.
    pub fn of(config: &Config) -> Result<Self, ConfigError> {
        let absolute = |dir: PathBuf| path::absolute(&dir).unwrap_or(dir);
        let (dir, files) = (absolute(config.state_dir()?), config.files_only());
        let (name, dir) = match &config.dirs {
            _ if !files.is_set(Destination::DEFAULT, "state_dir") => ("--default-state-dir", dir),
            Some(dirs) if files.state_dir().is_ok_and(|own| absolute(own) == dir) => {
                ("--default-state-dir", dirs.state.join(APP))
            }
            _ => ("--state-dir", dir),
        };
        Ok(Self { name, dir })
    }

    pub fn words(&self) -> [&OsStr; 2] {
        [self.name.as_ref(), self.dir.as_ref()]
    }
}

pub struct Launch {
    program: PathBuf,
    config: Option<PathBuf>,
    state_dir: PathBuf,
    state_flag: StateFlag,
}

impl Launch {
    pub fn new(
        config: Option<&Path>,
        state_dir: &Path,
        state_flag: StateFlag,
        dirs: &UserDirs,
    ) -> io::Result<Self> {
        let state_dir = path::absolute(state_dir)?;
        platform::create_private_dir(&state_dir)?;
        Ok(Self {
            program: lasting_program(&state_dir, dirs)?,
            config: config.map(path::absolute).transpose()?,
            state_dir,
            state_flag,
        })
    }

    pub fn log(state_dir: &Path) -> PathBuf {
        state_dir.join("service.log")
    }

    pub fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    pub fn command(&self, words: &[&str]) -> Vec<String> {
        let word = |path: &Path| path.to_string_lossy().into_owned();
        let mut command = vec![word(&self.program)];
        command.extend(words.iter().map(|word| (*word).to_owned()));
        command.extend(self.state_flag.words().map(|part| word(part.as_ref())));
        if let Some(config) = &self.config {
            command.extend(["--config".to_owned(), word(config)]);
        }
        command
    }
}

/// A path to this program that is in no cache and names no version. Package managers keep each
/// version in a folder of its own, and move a link at an upgrade.
pub fn lasting_path(dirs: &UserDirs) -> io::Result<Option<PathBuf>> {
    let own = env::current_exe()?;
    let real = own.canonicalize()?;
    let as_called = env::args_os()
        .next()
        .and_then(|name| path::absolute(name).ok());
    let is_lasting = |path: &PathBuf| {
        path.is_absolute()
            && !is_passing(path, dirs)
            && path.canonicalize().is_ok_and(|target| target == real)
    };
    let search = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&search).map(|dir| dir.join(file_name()));
    Ok(on_path.chain(as_called).chain([own]).find(is_lasting))
}

fn file_name() -> String {
    format!("{APP}{}", env::consts::EXE_SUFFIX)
}

/// Where no path lasts, as with `npx`, `uvx` and version managers, we keep a copy.
fn lasting_program(state_dir: &Path, dirs: &UserDirs) -> io::Result<PathBuf> {
    if let Some(path) = lasting_path(dirs)? {
        return Ok(path);
    }
    let real = env::current_exe()?.canonicalize()?;
    let (mut draft, copy) = (
        NamedTempFile::new_in(state_dir)?,
        state_dir.join(file_name()),
    );
    io::copy(&mut fs::File::open(&real)?, &mut draft)?;
    draft
        .as_file()
        .set_permissions(real.metadata()?.permissions())?;
    draft.as_file().sync_all()?;
    if cfg!(windows) && copy.exists() {
        // There a running program cannot be replaced, but it can be renamed.
        fs::rename(&copy, copy.with_extension("old"))?;
    }
    draft.persist(&copy)?;
    tracing::info!(
        "this program's folder may not outlast an upgrade, so a copy runs from {}; install again after each upgrade",
        copy.display()
    );
    Ok(copy)
}

fn is_passing(path: &Path, dirs: &UserDirs) -> bool {
    // The name of a home says nothing of what is in it.
    let mut folders = path.strip_prefix(&dirs.home).unwrap_or(path).iter();
    // On Windows, programs are installed in the folder that also holds the caches.
    cfg!(unix) && path.starts_with(&dirs.cache)
        || folders.any(|name| is_passing_folder(&name.to_string_lossy().to_lowercase()))
}

/// A cache, a folder for one shell, or one version of this program or of the Node or Python that installed it.
fn is_passing_folder(name: &str) -> bool {
    const NAMES: [&str; 5] = [".cache", "cache", "caches", "_npx", "fnm_multishells"];
    let is_version = |text: &str| text.split('.').filter(|part| !part.is_empty()).count() >= 3;
    let mut numbers = name.split(|c: char| !c.is_ascii_digit() && c != '.');
    NAMES.contains(&name)
        || name.starts_with("archive-v")
        || name.starts_with("bunx-")
        || numbers.any(is_version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_that_no_cleanup_or_upgrade_removes_lasts() {
        let home = PathBuf::from("/home/u1.2.3");
        let dirs = UserDirs {
            config: home.join(".config"),
            state: home.join(".local/state"),
            cache: home.join(".cache"),
            home,
        };
        let passes = |folder| is_passing(&dirs.home.join(folder).join(APP), &dirs);
        for folder in [
            ".npm/_npx/5f3a/node_modules/.bin",
            ".nvm/versions/node/v24.1.0/bin",
            ".pyenv/versions/3.11.7/bin",
            ".local/pipx/.cache/9d1e/bin",
            "Library/Caches/pnpm/dlx/7c/node_modules/.bin",
            "AppData/Local/pipx/pipx/Cache/9d1e/Scripts",
            "/run/user/1000/fnm_multishells/81_17/bin",
            "/scratch/uv/archive-v0/Xk/bin",
            "/opt/homebrew/Cellar/kimi-otel/0.2.0/bin",
            "/tmp/bunx-1000-kimi-otel/node_modules/.bin",
        ] {
            assert!(passes(folder), "{folder}");
        }
        for folder in [
            ".local/bin",
            ".cargo/bin",
            ".local/share/uv/tools/kimi-otel/bin",
            "Library/Python/3.11/bin",
            "AppData/Roaming/npm/node_modules/kimi-otel/bin",
            "/usr/local/bin",
        ] {
            assert!(!passes(folder), "{folder}");
        }
    }
}
