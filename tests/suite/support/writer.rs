//! Appends to a wire as Kimi Code 2.11 does.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kimi_otel::model::Millis;
use serde_json::{Value, json};

use super::{CANARY, write};

pub struct Writer {
    pub session: PathBuf,
    pub wire: PathBuf,
    /// How long ago the next records are written.
    pub age: Duration,
    pub model: &'static str,
}

impl Writer {
    pub fn new(home: &Path, name: &str) -> Self {
        let session = home.join("sessions/wd_project_0").join(name);
        let writer = Self {
            wire: session.join("agents/main/wire.jsonl"),
            session,
            age: Duration::ZERO,
            model: "kimi-k2.5",
        };
        let now = Millis::now().get();
        write(
            &writer.wire,
            format!(
                "{}\n",
                json!({"type": "metadata", "protocol_version": "1.5", "created_at": now})
            ),
        );
        writer.works_in(&format!("/{CANARY}/project"));
        writer
    }

    pub fn works_in(&self, dir: &str) {
        write(
            &self.session.join("state.json"),
            json!({"cwd": dir, "createdAt": Millis::now().get(), "title": CANARY}).to_string(),
        );
    }

    pub fn append(&self, bytes: impl AsRef<[u8]>) {
        OpenOptions::new()
            .append(true)
            .open(&self.wire)
            .unwrap()
            .write_all(bytes.as_ref())
            .unwrap();
    }

    pub fn record(&self, mut record: Value) {
        record["time"] = json!((Millis::now() - self.age).get());
        self.append(format!("{record}\n"));
    }

    pub fn event(&self, event: Value) {
        self.record(json!({"type": "context.append_loop_event", "event": event}));
    }

    /// Tests tell calls apart by their output tokens.
    pub fn begin(&self, output: u64) {
        self.event(json!({"type": "step.begin", "uuid": format!("step-{output}")}));
        let usage = json!({"inputOther": 1000, "output": output, "inputCacheRead": 2000});
        self.record(
            json!({"type": "usage.record", "model": "alias", "usage": usage, "usageScope": "turn"}),
        );
    }

    pub fn end(&self, output: u64) {
        self.event(json!({"type": "step.end", "uuid": format!("step-{output}"), "finishReason": "tool_use", "model": self.model}));
    }

    pub fn call(&self, output: u64) {
        self.begin(output);
        self.end(output);
    }

    pub fn tool(&self, name: &str, args: Value, result: Value) {
        self.event(json!({"type": "tool.call", "uuid": "u", "toolCallId": "c", "name": name, "args": args}));
        self.event(
            json!({"type": "tool.result", "parentUuid": "u", "toolCallId": "c", "result": result}),
        );
    }
}
