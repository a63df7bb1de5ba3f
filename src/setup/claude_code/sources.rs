//! The places where Claude Code has settings.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::config::Environment;
use crate::platform::{self, UserDirs, process};
use crate::setup::neighbours::json;

/// What one source says about telemetry.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// An empty one unsets what a weaker source has.
    pub variables: Environment,
    /// `otelHeadersHelper`.
    pub helper: Option<String>,
}

pub struct Sources {
    pub user: Settings,
    /// Those that set anything at all, strongest first.
    pub managed: Vec<Settings>,
}

impl Settings {
    /// Later documents win, key by key. `None` if they set nothing.
    fn of(documents: impl IntoIterator<Item = Value>) -> Option<Self> {
        let is_policy =
            |key: &String| key != "wslInheritsWindowsSettings" && key != "managedSourcesBehavior";
        let mut settings: Option<Self> = None;
        for document in documents {
            if !document
                .as_object()
                .is_some_and(|keys| keys.keys().any(is_policy))
            {
                continue;
            }
            let settings = settings.get_or_insert_default();
            for (name, value) in document["env"].as_object().into_iter().flatten() {
                let text = value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned);
                settings.variables.insert(name.clone(), text);
            }
            if let Some(helper) = document["otelHeadersHelper"].as_str() {
                settings.helper = Some(helper.trim().to_owned()).filter(|text| !text.is_empty());
            }
        }
        settings
    }
}

pub fn moved_dir(shell: &Environment) -> Option<PathBuf> {
    shell.get("CLAUDE_CONFIG_DIR").map(PathBuf::from)
}

pub fn read(dirs: &UserDirs, shell: &Environment) -> Sources {
    let dir = moved_dir(shell).unwrap_or_else(|| dirs.home.join(".claude"));
    let managed = [
        Settings::of(json(&dir.join("remote-settings.json"))),
        Settings::of(system_policy(shell)),
        managed_files(&platform::claude_managed_dir()),
    ];
    let mut managed: Vec<_> = managed.into_iter().flatten().collect();
    if managed.is_empty() && cfg!(windows) {
        managed.extend(Settings::of(registry_policy("HKCU")));
    }
    Sources {
        user: Settings::of(json(&dir.join("settings.json"))).unwrap_or_default(),
        managed,
    }
}

/// `managed-settings.json`, and then its drop-ins in the order of their names.
fn managed_files(dir: &Path) -> Option<Settings> {
    let entries = fs::read_dir(dir.join("managed-settings.d"));
    let is_drop_in = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".json") && !name.starts_with('.')
    };
    let paths = entries
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut files: Vec<_> = paths.filter(is_drop_in).collect();
    files.sort();
    files.insert(0, dir.join("managed-settings.json"));
    Settings::of(files.iter().filter_map(|file| json(file)))
}

/// What device management has delivered.
fn system_policy(shell: &Environment) -> Option<Value> {
    const PROFILES: &str = "/Library/Managed Preferences";
    let profile = |dir: String| {
        let file = format!("{dir}/com.anthropic.claudecode.plist");
        let text = process::output_of("/usr/bin/plutil", &["-convert", "json", "-o", "-", &file])?;
        serde_json::from_str(&text).ok()
    };
    match std::env::consts::OS {
        "macos" => shell
            .get("USER")
            .and_then(|user| profile(format!("{PROFILES}/{user}")))
            .or_else(|| profile(PROFILES.to_owned())),
        "windows" => registry_policy("HKLM"),
        _ => None,
    }
}

fn registry_policy(hive: &str) -> Option<Value> {
    let key = format!(r"{hive}\SOFTWARE\Policies\ClaudeCode");
    let listing = process::output_of("reg", &["query", &key, "/v", "Settings"])?;
    // The value follows its name and its type.
    serde_json::from_str(&listing[listing.find('{')?..]).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drop_ins_win_in_the_order_of_their_names() {
        let dir = tempfile::tempdir().unwrap();
        assert!(managed_files(dir.path()).is_none());
        fs::create_dir(dir.path().join("managed-settings.d")).unwrap();
        for (file, env) in [
            ("managed-settings.json", r#"{"A": "base", "B": "base"}"#),
            ("managed-settings.d/20.json", r#"{"B": 20}"#),
            ("managed-settings.d/10.json", r#"{"B": 10, "C": 10}"#),
            ("managed-settings.d/.30.json", r#"{"D": "hidden"}"#),
            ("managed-settings.d/40.json.old", r#"{"A": "old"}"#),
        ] {
            fs::write(dir.path().join(file), format!(r#"{{"env": {env}}}"#)).unwrap();
        }
        let variables = managed_files(dir.path()).unwrap().variables;
        assert_eq!(Vec::from_iter(variables.values()), ["base", "20", "10"]);
    }
}
