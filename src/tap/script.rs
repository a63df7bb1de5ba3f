//! Getting `listen.cjs` into a Node process.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use serde_json::json;

use super::Protocol;
use crate::model::Fingerprint;
use crate::platform;

const SCRIPT: &str = include_str!("listen.cjs");
const NODE_OPTIONS: &str = "NODE_OPTIONS";

/// The file is never removed or changed, since Node does not start if it is told to load one that is gone.
pub fn install(dir: &Path) -> io::Result<PathBuf> {
    let name = format!("listen-{:016x}.cjs", Fingerprint::of(SCRIPT).0);
    let path = path::absolute(dir.join(name))?;
    if !fs::read(&path).is_ok_and(|bytes| bytes == SCRIPT.as_bytes()) {
        platform::create_private_dir(dir)?;
        let mut draft = tempfile::NamedTempFile::new_in(dir)?;
        draft.write_all(SCRIPT.as_bytes())?;
        draft.persist(&path)?;
    }
    Ok(path)
}

/// The variables that have Node load `script`, and have that report to `address`.
pub fn variables(script: &str, address: &str) -> [(&'static str, OsString); 2] {
    let users = env::var_os(NODE_OPTIONS);
    let quoted = script.replace('\\', r"\\").replace('"', "\\\"");
    let option = format!("--require \"{quoted}\"");
    let settings = json!({
        "address": address,
        "paths": Protocol::PATH_ENDINGS.map(|(ending, _)| ending),
        "option": option,
        "hadOptions": users.is_some(),
    });
    let mut options = users.unwrap_or_default();
    options.push(format!(" {option}"));
    [
        (NODE_OPTIONS, options),
        ("KIMI_OTEL_TAP", settings.to_string().into()),
    ]
}
