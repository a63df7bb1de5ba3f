//! What each platform's service manager is given and told. All of it is plain data, so every
//! platform's is tested on any.

use std::path::{Path, PathBuf};

use maud::{PreEscaped, html};

use crate::platform::{UserDirs, process};

const UNIT: &str = "kimi-otel.service";
const LABEL: &str = "kimi-otel";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Systemd,
    Launchd { user_id: u32 },
    TaskScheduler,
}

pub type Invocation = Vec<String>;

fn words(words: &[&str]) -> Invocation {
    words.iter().map(|word| (*word).to_owned()).collect()
}

impl Manager {
    pub fn native() -> Self {
        match std::env::consts::OS {
            "macos" => Self::Launchd {
                user_id: process::user_id(),
            },
            "windows" => Self::TaskScheduler,
            _ => Self::Systemd,
        }
    }

    pub fn file(self, dirs: &UserDirs) -> PathBuf {
        match self {
            Self::Systemd => dirs.config.join("systemd/user").join(UNIT),
            Self::Launchd { .. } => dirs
                .home
                .join(format!("Library/LaunchAgents/{LABEL}.plist")),
            Self::TaskScheduler => dirs.config.join(LABEL).join("task.xml"),
        }
    }

    /// The file's bytes. `path` is the `PATH` that a `headers_command` is to find its programs on.
    pub fn definition(self, command: &[String], path: &str, log: &Path, user: &str) -> Vec<u8> {
        match self {
            Self::Systemd => systemd_unit(command, path).into_bytes(),
            Self::Launchd { .. } => launchd_agent(command, path, log).into_bytes(),
            // `schtasks` takes UTF-16 only.
            Self::TaskScheduler => format!("\u{feff}{}", logon_task(command, user))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
        }
    }

    /// A command that fails if this user has no such manager. Windows always has one.
    pub fn check(self) -> Option<Invocation> {
        match self {
            Self::Systemd => Some(systemctl(&["show-environment"])),
            Self::Launchd { user_id } => {
                Some(words(&["launchctl", "print", &format!("gui/{user_id}")]))
            }
            Self::TaskScheduler => None,
        }
    }

    pub fn start(self, file: &str) -> Vec<Invocation> {
        match self {
            Self::Systemd => vec![
                systemctl(&["daemon-reload"]),
                systemctl(&["enable", UNIT]),
                systemctl(&["restart", UNIT]),
            ],
            // `load` exits 0 when it fails.
            Self::Launchd { user_id } => vec![
                launchctl("enable", user_id),
                words(&["launchctl", "bootstrap", &format!("gui/{user_id}"), file]),
            ],
            Self::TaskScheduler => vec![
                schtasks("/Create", &["/XML", file, "/F"]),
                schtasks("/Run", &[]),
            ],
        }
    }

    /// On Windows this may end only `conhost.exe`, so the bridge must also be asked to stop.
    pub fn stop(self) -> Vec<Invocation> {
        match self {
            Self::Systemd => vec![systemctl(&["disable", "--now", UNIT])],
            Self::Launchd { user_id } => vec![launchctl("bootout", user_id)],
            Self::TaskScheduler => vec![schtasks("/End", &[]), schtasks("/Delete", &["/F"])],
        }
    }

    /// A command, and what it prints on success if the service is running.
    pub fn query(self) -> (Invocation, &'static str) {
        match self {
            Self::Systemd => (systemctl(&["is-active", UNIT]), ""),
            Self::Launchd { user_id } => (launchctl("print", user_id), "state = running"),
            // `schtasks` translates its words, and this does not.
            Self::TaskScheduler => (
                words(&[
                    "powershell",
                    "-NoProfile",
                    "-Command",
                    "(Get-ScheduledTask kimi-otel).State",
                ]),
                "Running",
            ),
        }
    }
}

fn systemctl(arguments: &[&str]) -> Invocation {
    words(&[&["systemctl", "--user"], arguments].concat())
}

fn launchctl(verb: &str, user_id: u32) -> Invocation {
    words(&["launchctl", verb, &format!("gui/{user_id}/{LABEL}")])
}

fn schtasks(verb: &str, arguments: &[&str]) -> Invocation {
    words(&[&["schtasks", verb, "/TN", LABEL], arguments].concat())
}

fn systemd_unit(command: &[String], path: &str) -> String {
    let quote = |word: &str| {
        format!(
            "\"{}\"",
            word.replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('\n', "\\n")
                .replace('%', "%%")
        )
    };
    let command: Vec<_> = command
        .iter()
        .map(|word| quote(word).replace('$', "$$"))
        .collect();
    format!(
        "[Unit]\nDescription=Sends Kimi Code's usage to an OpenTelemetry endpoint\nStartLimitIntervalSec=0\n\n\
         [Service]\nExecStart={}\nEnvironment={}\nRestart=on-failure\nRestartSec=10\n\n[Install]\nWantedBy=default.target\n",
        command.join(" "),
        quote(&format!("PATH={path}")),
    )
}

fn launchd_agent(command: &[String], path: &str, log: &Path) -> String {
    let agent = html! {
        (PreEscaped(r#"<?xml version="1.0" encoding="UTF-8"?>"#))
        plist version="1.0" { dict {
            key { "Label" } string { (LABEL) }
            key { "ProgramArguments" } array { @for word in command { string { (word) } } }
            key { "EnvironmentVariables" } dict { key { "PATH" } string { (path) } }
            key { "RunAtLoad" } (PreEscaped("<true/>"))
            key { "KeepAlive" } dict { key { "SuccessfulExit" } (PreEscaped("<false/>")) }
            key { "StandardErrorPath" } string { (log.display()) }
        } }
    };
    agent.into_string()
}

fn logon_task(command: &[String], user: &str) -> String {
    let arguments: Vec<_> = command
        .iter()
        .map(|word| format!("\"{}\"", word.trim_end_matches('\\')))
        .collect();
    let task = html! {
        (PreEscaped(r#"<?xml version="1.0" encoding="UTF-16"?>"#))
        Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task" {
            Triggers {
                LogonTrigger { UserId { (user) } }
                // Starts it again after a crash, and is ignored while it runs. A logon trigger would
                // repeat only from the next logon.
                TimeTrigger { Repetition { Interval { "PT1M" } } StartBoundary { "2020-01-01T00:00:00" } }
            }
            Principals { Principal id="Author" { UserId { (user) } LogonType { "InteractiveToken" } } }
            Settings {
                MultipleInstancesPolicy { "IgnoreNew" }
                DisallowStartIfOnBatteries { "false" }
                StopIfGoingOnBatteries { "false" }
                ExecutionTimeLimit { "PT0S" }
            }
            // A console program would otherwise keep a window open.
            Actions Context="Author" { Exec { Command { "conhost.exe" } Arguments { "--headless " (arguments.join(" ")) } } }
        }
    };
    task.into_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launchd_is_given_commands_that_report_failure_and_a_task_repeats_at_once() {
        let launchd = Manager::Launchd { user_id: 501 };
        let lines = |commands: Vec<Invocation>| {
            Vec::from_iter(commands.iter().map(|words| words.join(" ")))
        };
        assert_eq!(
            lines([launchd.start("a.plist"), launchd.stop()].concat()),
            [
                "launchctl enable gui/501/kimi-otel",
                "launchctl bootstrap gui/501 a.plist",
                "launchctl bootout gui/501/kimi-otel"
            ]
        );
        assert!(logon_task(&[], "me").contains("<TimeTrigger><Repetition>"));
    }

    #[test]
    fn a_path_stays_one_word_in_each_format() {
        let command = words(&[
            "/opt/my apps/kimi-otel",
            "run",
            "--config",
            "/a&b/<100%>/$x.toml",
        ]);
        let unit = systemd_unit(&command, "/bin");
        assert!(
            unit.contains(
                r#"ExecStart="/opt/my apps/kimi-otel" "run" "--config" "/a&b/<100%%>/$$x.toml""#
            ),
            "{unit}"
        );
        assert!(
            launchd_agent(&command, "/bin", Path::new("log"))
                .contains("<string>/a&amp;b/&lt;100%&gt;/$x.toml</string>")
        );
        assert!(
            logon_task(&command, "me")
                .contains("--headless &quot;/opt/my apps/kimi-otel&quot; &quot;run&quot;")
        );
    }
}
