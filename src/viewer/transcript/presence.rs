//! Whether Kimi Code still has a session open. From 2.11, each process that does keeps a marker in
//! the session's `presence` folder, and one that is killed leaves its marker behind.

use std::path::Path;

use super::source::parse;
use crate::kimi::layout;
use crate::platform::{self, text};

const PROCESSES: &str = "/proc";

/// False in doubt: for older releases, for another machine's process, and without `/proc`.
pub fn is_abandoned(session_dir: &Path) -> bool {
    let markers = session_dir.join("presence");
    markers.is_dir() && (layout::entries(&markers).iter()).all(|marker| has_exited(marker))
}

fn has_exited(marker: &Path) -> bool {
    let marker = parse(text::read_file(marker).unwrap_or_default().as_bytes());
    let is_running = |process: &str| Path::new(PROCESSES).join(process).exists();
    let is_here = marker["hostname"] == platform::host_name().as_str();
    let pid = marker["pid"]
        .as_u64()
        .filter(|_| is_here && is_running("self"));
    pid.is_some_and(|pid| !is_running(&pid.to_string()))
}
