//! All that differs between operating systems, but for the service's files.

pub mod companion;
pub mod inbox;
pub mod pattern;
pub mod process;
pub mod text;

use std::fs::{DirBuilder, File, Metadata, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::model::Fingerprint;

pub const APP: &str = "kimi-otel";

/// The folders of the user who runs us. The XDG layout also serves on macOS, as is usual for commands.
#[derive(Clone, Debug)]
pub struct UserDirs {
    pub home: PathBuf,
    pub config: PathBuf,
    pub state: PathBuf,
    pub cache: PathBuf,
}

impl UserDirs {
    pub fn find() -> Option<Self> {
        let base = etcetera::choose_base_strategy().ok()?;
        // On Windows this is the local folder: a roaming one would share the state between machines.
        let state = base.state_dir().unwrap_or_else(|| base.cache_dir());
        Some(Self {
            home: base.home_dir().to_owned(),
            config: base.config_dir(),
            cache: base.cache_dir(),
            state,
        })
    }

    /// Never our state's folder, since it must outlast a restore of that.
    pub fn own_cache(&self) -> PathBuf {
        match self.cache == self.state {
            true => self.cache.join(format!("{APP}-cache")),
            false => self.cache.join(APP),
        }
    }

    /// Where desktop apps keep their files.
    pub fn app_data(&self) -> PathBuf {
        if cfg!(target_os = "macos") {
            self.home.join("Library/Application Support")
        } else {
            self.config.clone()
        }
    }
}

pub fn machine_config() -> PathBuf {
    Path::new(if cfg!(windows) {
        r"C:\ProgramData"
    } else {
        "/etc"
    })
    .join(APP)
    .join("config.toml")
}

/// Whether a process holds the file's lock.
pub fn is_locked(path: &Path) -> bool {
    let is_held = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    File::open(path).is_ok_and(is_held)
}

pub fn claude_managed_dir() -> PathBuf {
    let dir = match std::env::consts::OS {
        "macos" => "/Library/Application Support/ClaudeCode",
        "windows" => r"C:\Program Files\ClaudeCode",
        _ => "/etc/claude-code",
    };
    PathBuf::from(dir)
}

/// Whether `path` begins with a drive or a server, whichever system we run on.
pub fn is_windows_path(path: &str) -> bool {
    match path.as_bytes() {
        [drive, b':'] | [drive, b':', b'/' | b'\\', ..] => drive.is_ascii_alphabetic(),
        [b'\\', b'\\', ..] | [b'/', b'/', ..] => true,
        _ => false,
    }
}

pub fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

/// Changes when a state is copied to another machine. Clones of a Linux image often share the
/// machine's id, and a Mac's name changes with the network.
pub fn machine() -> Fingerprint {
    let id = Fingerprint::of(machine_uid::get().unwrap_or_default());
    if cfg!(target_os = "macos") {
        id
    } else {
        id.and(host_name())
    }
}

/// `os.type` and `host.arch`, as the semantic conventions spell them.
pub fn os_and_arch() -> (&'static str, &'static str) {
    use std::env::consts::{ARCH, OS};
    let arch = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    (if OS == "macos" { "darwin" } else { OS }, arch)
}

/// Makes `dir` and its missing parents, for their owner only.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir)
}

/// Options that create a file for its owner only. On Windows the user's profile is private already.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true);
    options
}

/// Changes when a file is replaced by another of the same name.
#[cfg(unix)]
pub fn file_id(_: &Path, metadata: &Metadata) -> io::Result<u64> {
    Ok(std::os::unix::fs::MetadataExt::ino(metadata))
}

/// The time of creation would not do: NTFS hands it on to a replacement, and others have none.
#[cfg(windows)]
pub fn file_id(path: &Path, _: &Metadata) -> io::Result<u64> {
    let file = winapi_util::Handle::from_path_any(path)?;
    Ok(winapi_util::file::information(&file)?.file_index())
}

/// Starts listening now; the future ends at the first request to stop. Needs a Tokio context.
#[cfg(unix)]
pub fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

#[cfg(windows)]
pub fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_c, ctrl_close};
    let (mut interrupt, mut close) = (ctrl_c()?, ctrl_close()?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = close.recv() => {} }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_is_outside_the_state_also_where_the_system_has_one_folder_for_both() {
        let mut dirs = UserDirs::find().unwrap();
        for _ in 0..2 {
            assert!(!dirs.own_cache().starts_with(dirs.state.join(APP)));
            dirs.cache.clone_from(&dirs.state);
        }
    }
}
