//! Where Kimi Code keeps its homes unless it is told otherwise.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::layout::SESSIONS;
use crate::platform::{UserDirs, text};

const IN_SHARE: &str = "daimon/runtime/kimi-code/home";

/// The command's home and the desktop app's. They need not exist.
pub fn defaults(dirs: &UserDirs) -> Vec<PathBuf> {
    let app = dirs.app_data().join("kimi-desktop");
    let mut shares = vec![app.join("daimon-share")];
    shares.extend(moved_share(&app));
    let renamed = dirs.app_data().join("Kimi");
    shares.extend(Some(renamed.join("daimon-share")).filter(|share| share.is_dir()));
    shares.extend(moved_share(&renamed));
    let desktop = shares.into_iter().map(|share| share.join(IN_SHARE));
    std::iter::once(dirs.home.join(".kimi-code"))
        .chain(desktop)
        .collect()
}

fn moved_share(app: &Path) -> Option<PathBuf> {
    let storage: Value =
        serde_json::from_str(&text::read_file(&app.join("daimon-storage.json")).ok()?).ok()?;
    Some(PathBuf::from(storage["shareDir"].as_str()?.trim())).filter(|share| share.is_absolute())
}

pub fn has_sessions(home: &Path) -> bool {
    home.join(SESSIONS).is_dir()
}

/// The desktop app names its sessions apart from the command's.
pub fn is_desktop_session(session: &str) -> bool {
    session.starts_with("conv-") || session.starts_with("ctitle-")
}
