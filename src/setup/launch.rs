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

/// Package managers keep each version in a folder of its own, and move a link at an upgrade. Where
/// there is no such link, as with `npx`, `uvx` and version managers, we keep a copy.
fn lasting_program(state_dir: &Path, dirs: &UserDirs) -> io::Result<PathBuf> {
    let name = format!("{APP}{}", env::consts::EXE_SUFFIX);
    let own = env::current_exe()?;
    let real = own.canonicalize()?;
    let search = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&search).map(|dir| dir.join(&name));
    let as_called = env::args_os()
        .next()
        .and_then(|name| path::absolute(name).ok());
    let is_lasting = |path: &PathBuf| {
        path.is_absolute()
            && !is_passing(path, dirs)
            && path.canonicalize().is_ok_and(|target| target == real)
    };
    if let Some(path) = on_path.chain(as_called).chain([own]).find(is_lasting) {
        return Ok(path);
    }
    let (mut draft, copy) = (NamedTempFile::new_in(state_dir)?, state_dir.join(name));
    io::copy(&mut fs::File::open(&real)?, &mut draft)?;
    draft
        .as_file()
        .set_permissions(real.metadata()?.permissions())?;
    draft.as_file().sync_all()?;
    draft.persist(&copy)?;
    tracing::info!(
        "this program's folder may not outlast an upgrade, so a copy runs from {}; install again after each upgrade",
        copy.display()
    );
    Ok(copy)
}

fn is_passing(path: &Path, dirs: &UserDirs) -> bool {
    let is_version_or_cache = |part: &OsStr| {
        let part = part.to_string_lossy();
        part.contains(env!("CARGO_PKG_VERSION")) || part == "_npx" || part.starts_with("archive-v")
    };
    // On Windows, programs are installed in the folder that also holds the caches.
    cfg!(unix) && path.starts_with(&dirs.cache) || path.iter().any(is_version_or_cache)
}
