//! For `doctor`: why the hook, which says nothing, starts no bridge.

use std::fs;

use super::hook;
use crate::config::Config;
use crate::model::printable;
use crate::setup::Launch;
use crate::store::Store;

pub fn problem(config: &Config) -> Option<String> {
    let hooks = hook::installed(config);
    for hook in &hooks {
        if let Some(missing) = hook.missing_file() {
            return Some(format!(
                "the hook in {} needs {}, which is gone; run `kimi-otel hook install` again",
                hook.file().display(),
                missing.display()
            ));
        }
    }
    hooks.first().and_then(|_| last_failure(config))
}

/// A bridge that ends well has a summary as its last line.
fn last_failure(config: &Config) -> Option<String> {
    let dir = config
        .state_dir()
        .ok()
        .filter(|dir| !Store::is_in_use(dir))?;
    let path = Launch::log(&dir);
    let log = fs::read(&path).ok()?;
    let log = String::from_utf8_lossy(&log);
    let reason: String = printable(log.lines().last()?.strip_prefix("error: ")?).collect();
    Some(format!(
        "the last bridge failed, as {} says: {reason}; `kimi-otel start` tries again",
        path.display()
    ))
}
