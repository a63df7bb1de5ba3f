//! A session whose calls are both in its wire and captured, on a clock that the test moves.

use std::cell::Cell;

use kimi_otel::model::Millis;
use kimi_otel::tap::{AttemptId, Traffic};

use super::*;

pub const CHAT: &str = "/v1/chat/completions";
/// Of a response that has no counts.
pub const NO_COUNTS: u64 = 0;

pub struct Tapped<'u> {
    pub user: &'u User,
    pub wire: Writer,
    pub name: String,
    pub now: Cell<u64>,
}

/// What ties an attempt to a call. Both sides have 5,000 tokens of input, unless they have no output.
#[derive(Clone, Copy)]
pub struct Marks<'m> {
    pub id: Option<&'m str>,
    pub output: u64,
}

pub fn marks(id: &str, output: u64) -> Marks<'_> {
    Marks {
        id: Some(id).filter(|id| !id.is_empty()),
        output,
    }
}

impl<'u> Tapped<'u> {
    pub fn new(user: &'u User, name: &str) -> Self {
        // Recent, since old captures expire.
        let start = Millis::now().get() - 60_000;
        Self::of(user, Writer::new(&user.home(), name), start)
    }

    pub fn of(user: &'u User, wire: Writer, now: u64) -> Self {
        let name = wire.session.file_name().unwrap().to_str().unwrap().into();
        let now = Cell::new(now);
        Self {
            user,
            wire,
            name,
            now,
        }
    }

    /// Another agent of the session, with a clock of its own.
    pub fn agent(&self, name: &str) -> Self {
        let wire = Writer {
            session: self.wire.session.clone(),
            wire: self.wire.session.join(format!("agents/{name}/wire.jsonl")),
            ..self.wire
        };
        let created = self.now.get() + name.bytes().map(u64::from).sum::<u64>();
        write(
            &wire.wire,
            format!("{}\n", json!({"type": "metadata", "created_at": created})),
        );
        Self::of(self.user, wire, self.now.get())
    }

    pub fn wait(&self, millis: u64) -> u64 {
        self.now.set(self.now.get() + millis);
        self.now.get()
    }

    pub fn record(&self, mut record: Value) {
        record["time"] = json!(self.wait(5));
        self.wire.append(format!("{record}\n"));
    }

    fn event(&self, event: Value) {
        self.record(json!({"type": "context.append_loop_event", "event": event}));
    }

    pub fn prompt(&self, text: &str) {
        let (content, origin) = (
            json!([{"type": "text", "text": text}]),
            json!({"kind": "user"}),
        );
        self.record(json!({"type": "turn.prompt", "input": content, "origin": origin}));
        let message = json!({"role": "user", "content": content, "origin": origin});
        self.record(json!({"type": "context.append_message", "message": message}));
    }

    pub fn usage(&self, scope: &str, output: u64) {
        let mut usage = json!({"inputOther": 5000, "output": output, "inputCacheRead": 0});
        if output == NO_COUNTS {
            usage["source"] = json!("estimated");
        }
        self.record(
            json!({"type": "usage.record", "model": "alias", "usage": usage, "usageScope": scope}),
        );
    }

    /// A step, during which its `attempts` are made.
    pub fn step(&self, marks: Marks<'_>, attempts: impl FnOnce()) {
        let uuid = format!("{}-{}", self.wire.wire.display(), self.now.get());
        self.event(json!({"type": "step.begin", "uuid": uuid}));
        attempts();
        self.usage("turn", marks.output);
        self.event(
            json!({"type": "content.part", "part": {"type": "text", "text": "From the wire."}}),
        );
        self.event(json!({"type": "step.end", "uuid": uuid, "finishReason": "end_turn", "model": self.wire.model, "messageId": marks.id}));
    }

    /// A step whose one attempt sent `request`.
    pub fn call(&self, marks: Marks<'_>, request: &Value) {
        self.step(marks, || _ = self.send(self.answered(marks, request)));
    }

    pub fn request(&self, system: &str, prompts: &[&str]) -> Value {
        let mut messages = vec![json!({"role": "system", "content": system})];
        messages.extend(
            prompts
                .iter()
                .map(|text| json!({"role": "user", "content": text})),
        );
        json!({"model": self.wire.model, "messages": messages, "prompt_cache_key": self.name, "temperature": 0.25})
    }

    pub fn answered(&self, marks: Marks<'_>, request: &Value) -> Traffic {
        let mut chunk =
            json!({"id": marks.id, "choices": [{"delta": {"content": "From the capture."}}]});
        if marks.output != NO_COUNTS {
            chunk["usage"] = json!({"prompt_tokens": 5000, "completion_tokens": marks.output});
        }
        traffic(CHAT, request, event_stream(&[chunk]))
    }

    /// It takes a tenth of a second.
    pub fn send(&self, traffic: Traffic) -> AttemptId {
        let started = Millis::new(self.wait(1));
        self.user.capture(&Traffic {
            started,
            first_byte: Some(started),
            last_seen: Millis::new(self.wait(100)),
            ..traffic
        })
    }

    pub fn shown(&self, flags: &[&str]) -> Vec<Value> {
        let output = self
            .user
            .run(&[&["show", "--session", &self.name], flags].concat())
            .ok()
            .out;
        output
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// For each call, the system prompt of its capture, or `-`.
    pub fn joined(&self) -> Vec<String> {
        let system = |call: &Value| {
            call["request"]["system_prompt"]["value"]
                .as_str()
                .unwrap_or("-")
                .to_owned()
        };
        self.shown(&[]).iter().map(system).collect()
    }

    pub fn address(&self) -> String {
        format!("/session/{}", self.name)
    }
}
