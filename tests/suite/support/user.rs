//! A scratch user with a home directory and a sink, who runs the real binary.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{ALL_SIGNALS, Received, Sink, copy_tree, files_under, repository, write};

pub struct User {
    pub dir: TempDir,
    pub sink: Sink,
    pub variables: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.out.contains(words) || self.err.contains(words),
            "no {words:?} in:\n{}{}",
            self.out,
            self.err
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

/// Killed when dropped.
pub struct Background {
    pub child: Child,
    output: PathBuf,
}

impl Background {
    pub fn output(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    pub fn stop(mut self, signal: &str) -> Run {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -s {signal} {}", self.child.id())])
                .status()
                .unwrap()
                .success()
        );
        Run {
            code: self.child.wait().unwrap().code(),
            out: String::new(),
            err: self.output(),
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl User {
    pub fn new() -> Self {
        Self::with_sink(Sink::start(None))
    }

    pub fn with_sink(sink: Sink) -> Self {
        Self {
            dir: TempDir::new().unwrap(),
            variables: vec![("OTEL_EXPORTER_OTLP_ENDPOINT", sink.url.clone())],
            sink,
        }
    }

    pub fn with_case(case: &str) -> Self {
        Self::new().having(&format!("fixtures/cases/{case}/home"))
    }

    /// Replaces the Kimi Code home with a copy of a fixture.
    pub fn having(self, fixture: &str) -> Self {
        let _ = fs::remove_dir_all(self.home());
        copy_tree(&repository(fixture), &self.home());
        self
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.variables.push((name, value.to_string()));
        self
    }

    pub fn path(&self, below: &str) -> PathBuf {
        self.dir.path().join(below)
    }

    pub fn home(&self) -> PathBuf {
        self.path(".kimi-code")
    }

    pub fn journal(&self) -> PathBuf {
        self.path(".local/state/kimi-otel/journal.sqlite")
    }

    pub fn config(&self) -> PathBuf {
        self.path(".config/kimi-otel/config.toml")
    }

    pub fn configure(&self, toml: &str) {
        write(&self.config(), toml);
    }

    pub fn files(&self, name: &str) -> Vec<PathBuf> {
        files_under(&self.home())
            .into_iter()
            .filter(|file| file.ends_with(name))
            .collect()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", self.dir.path())
            .env("TZ", "UTC")
            .envs(self.variables.iter().cloned());
        if cfg!(windows) {
            // Without these, the program would find the folders of whoever runs the tests.
            command
                .env("USERPROFILE", self.dir.path())
                .env("APPDATA", self.dir.path().join(".config"))
                .env("LOCALAPPDATA", self.dir.path().join(".local/state"))
                .envs(std::env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root)));
        }
        command.current_dir(self.dir.path()).stdin(Stdio::null());
        command
    }

    pub fn finish(command: &mut Command) -> Run {
        let output = command.output().unwrap();
        Run {
            code: output.status.code(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Self::finish(
            self.command(env!("CARGO_BIN_EXE_kimi-otel"))
                .args(arguments),
        )
    }

    pub fn spawn(&self, arguments: &[&str]) -> Background {
        let output = self.path("output");
        let file = File::create(&output).unwrap();
        let mut command = self.command(env!("CARGO_BIN_EXE_kimi-otel"));
        Background {
            child: command
                .args(arguments)
                .stdout(file.try_clone().unwrap())
                .stderr(file)
                .spawn()
                .unwrap(),
            output,
        }
    }

    /// All that `export --stdout` prints, for every signal.
    #[track_caller]
    pub fn printed(&self, more: &[&str]) -> Received {
        Received::from_lines(
            &self
                .run(&[&["export", "--stdout"], &ALL_SIGNALS[..], more].concat())
                .ok()
                .out,
        )
    }

    /// What an export sends now.
    #[track_caller]
    pub fn export(&self, flags: &[&str]) -> Received {
        self.run(&[&["export"], flags].concat()).ok();
        self.sink.take()
    }

    pub fn status(&self) -> Value {
        self.run(&["status", "--json"]).ok().json()
    }
}
