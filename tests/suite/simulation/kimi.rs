//! A model of Kimi Code that writes real files, and knows the truth about each call.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use kimi_otel::kimi::layout::{Entry, WirePath};
use kimi_otel::model::Millis;
use serde_json::{Value, json};

use super::user::CLIENTS;
use crate::support::write;

#[derive(Debug)]
pub struct Call {
    /// Unique, but for twins.
    pub output: u64,
    pub session: String,
    /// Where the call's own records name it.
    pub model: Option<&'static str>,
    pub is_written: bool,
    is_complete: bool,
    /// A wait ran out, or the wire was cut, before its last record was there to read.
    pub may_go_early: bool,
}

#[derive(Clone)]
struct Line {
    text: String,
    bills: Option<usize>,
    completes: Option<usize>,
}

#[derive(Clone)]
struct Wire {
    session: String,
    agent: String,
    lines: Vec<Line>,
    /// How many bytes of the lines are on disk.
    written: usize,
    /// A fork's `state.json`, which comes only after its copies.
    late_state: Option<Value>,
}

pub struct Kimi {
    pub home: PathBuf,
    pub now: Millis,
    pub calls: Vec<Call>,
    wires: Vec<Wire>,
    has_slept: bool,
    random: Rng,
}

impl Kimi {
    pub fn new(home: PathBuf, now: Millis, random: Rng) -> Self {
        let mut kimi = Self {
            home,
            now,
            calls: Vec::new(),
            wires: Vec::new(),
            has_slept: false,
            random,
        };
        kimi.new_session();
        kimi
    }

    fn session_dir(&self, session: &str) -> PathBuf {
        self.home.join("sessions/wd").join(session)
    }

    fn path(&self, wire: &Wire) -> PathBuf {
        self.session_dir(&wire.session)
            .join("agents")
            .join(&wire.agent)
            .join("wire.jsonl")
    }

    /// A wire of a session that is not a half-made fork.
    fn pick(&mut self) -> usize {
        let whole = (0..self.wires.len()).filter(|&at| self.wires[at].late_state.is_none());
        self.random.choice(whole.collect::<Vec<_>>()).unwrap()
    }

    /// Names are random, so that the order of a listing tells nothing.
    fn name(&mut self) -> String {
        format!("{:08x}", self.random.u32(..))
    }

    pub fn some_wires(&mut self) -> Vec<WirePath> {
        let paths: Vec<_> = self.wires.iter().map(|wire| self.path(wire)).collect();
        paths
            .iter()
            .filter(|_| self.random.bool())
            .filter_map(|path| match Entry::at(&self.home, path)? {
                Entry::Wire(wire) => Some(wire),
                Entry::Folder => None,
            })
            .collect()
    }

    pub fn new_session(&mut self) {
        let client = self.random.choice(CLIENTS).unwrap();
        let session = format!("{}-of-{client}", self.name());
        let state = json!({"createdAt": self.now.get(), "cwd": directory("/clients", &session)});
        write(
            &self.session_dir(&session).join("state.json"),
            state.to_string(),
        );
        self.new_wire(session, "main".to_owned());
    }

    pub fn new_agent(&mut self) {
        let (at, agent) = (self.pick(), self.name());
        self.new_wire(self.wires[at].session.clone(), agent);
    }

    fn new_wire(&mut self, session: String, agent: String) {
        self.wires.push(Wire {
            session,
            agent,
            lines: Vec::new(),
            written: 0,
            late_state: None,
        });
        self.add(
            self.wires.len() - 1,
            json!({"type": "metadata", "created_at": self.now.get()}),
            None,
            None,
        );
        self.write_up_to(self.wires.len() - 1, 0);
    }

    fn add(
        &mut self,
        at: usize,
        mut record: Value,
        bills: Option<usize>,
        completes: Option<usize>,
    ) {
        record["time"] = json!(self.now.get());
        self.wires[at].lines.push(Line {
            text: format!("{record}\n"),
            bills,
            completes,
        });
    }

    fn event(&mut self, at: usize, event: Value, completes: Option<usize>) {
        self.add(
            at,
            json!({"type": "context.append_loop_event", "event": event}),
            None,
            completes,
        );
    }

    fn bill(
        &mut self,
        at: usize,
        output: u64,
        scope: &str,
        model: Option<&'static str>,
        is_complete: bool,
    ) -> usize {
        let (call, session) = (self.calls.len(), self.wires[at].session.clone());
        self.calls.push(Call {
            output,
            session,
            model,
            is_written: false,
            is_complete: false,
            may_go_early: false,
        });
        let record = json!({"type": "usage.record", "model": "alias", "usage": {"output": output}, "usageScope": scope});
        self.add(at, record, Some(call), is_complete.then_some(call));
        call
    }

    /// A turn, in the order of any generation. The alias can mean another model at each step.
    pub fn work(&mut self) {
        let at = self.pick();
        self.work_in(at);
    }

    fn work_in(&mut self, at: usize) {
        let generation = self.random.char('A'..='C');
        self.add(
            at,
            json!({"type": "turn.prompt", "origin": {"kind": "user"}}),
            None,
            None,
        );
        for _ in 0..self.random.u8(1..4) {
            self.now = self.now + Duration::from_millis(self.random.u64(1..50));
            let (uuid, output) = (self.name(), self.calls.len() as u64 + 1);
            let model = self
                .random
                .choice(["kimi-k2.5", super::user::LATE_MODEL, "k3"])
                .unwrap();
            let mut end = json!({"type": "step.end", "uuid": uuid, "finishReason": "tool_use", "usage": {"output": output}, "llmFirstTokenLatencyMs": 5});
            self.event(at, json!({"type": "step.begin", "uuid": uuid}), None);
            match generation {
                'C' => end["model"] = json!(model),
                _ => self.add(
                    at,
                    json!({"type": "llm.request", "kind": "loop", "model": model, "modelAlias": "alias"}),
                    None,
                    None,
                ),
            }
            let call =
                (generation != 'A').then(|| self.bill(at, output, "turn", Some(model), false));
            if generation == 'C' && self.random.u8(..4) == 0 {
                // Concurrent reviews, equal in every value.
                for _ in 0..2 {
                    let review = self.bill(at, output + 1, "session", None, true);
                    self.calls[review].may_go_early = true;
                }
            }
            self.event(
                at,
                json!({"type": "tool.call", "uuid": uuid, "name": "Read"}),
                None,
            );
            self.event(
                at,
                json!({"type": "tool.result", "parentUuid": uuid, "result": {"output": "x"}}),
                None,
            );
            self.event(at, end, call);
            if call.is_none() {
                self.bill(at, output, "turn", Some(model), true);
            }
        }
        if self.random.bool() {
            self.add(
                at,
                json!({"type": "turn.ended", "reason": "completed"}),
                None,
                None,
            );
        }
    }

    fn text(&self, at: usize) -> String {
        self.wires[at]
            .lines
            .iter()
            .map(|line| &*line.text)
            .collect()
    }

    /// How many lines are on disk, perhaps but for their newline.
    fn whole_lines(&self, at: usize) -> usize {
        let ends = self.wires[at].lines.iter().scan(0, |end, line| {
            *end += line.text.len();
            Some(*end)
        });
        ends.take_while(|end| end - 1 <= self.wires[at].written)
            .count()
    }

    fn write_up_to(&mut self, at: usize, length: usize) {
        let (path, text) = (self.path(&self.wires[at]), self.text(at));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .unwrap();
        file.write_all(&text.as_bytes()[self.wires[at].written..length])
            .unwrap();
        self.wires[at].written = length;
        for line in &self.wires[at].lines[..self.whole_lines(at)] {
            line.bills
                .into_iter()
                .for_each(|call| self.calls[call].is_written = true);
            line.completes
                .into_iter()
                .for_each(|call| self.calls[call].is_complete = true);
        }
    }

    /// Appends, cut at any byte.
    pub fn write_some(&mut self) {
        let at = self.random.usize(..self.wires.len());
        let all = self.text(at).len();
        let length = self
            .random
            .usize(self.wires[at].written..=all + 300)
            .min(all);
        self.write_up_to(at, length);
        self.finish_fork(at);
    }

    pub fn write_all(&mut self) {
        for at in 0..self.wires.len() {
            self.write_up_to(at, self.text(at).len());
            self.finish_fork(at);
        }
    }

    fn finish_fork(&mut self, at: usize) {
        let session = self.wires[at].session.clone();
        let copies: Vec<_> = (0..self.wires.len())
            .filter(|&at| self.wires[at].session == session)
            .collect();
        if copies
            .iter()
            .all(|&at| self.wires[at].written == self.text(at).len())
            && let Some(state) = copies
                .iter()
                .filter_map(|&at| self.wires[at].late_state.take())
                .last()
        {
            write(
                &self.session_dir(&session).join("state.json"),
                state.to_string(),
            );
        }
    }

    /// Copies what a session has on disk, even in the middle of a step. The copy appears bit by bit.
    pub fn fork(&mut self) {
        let at = self.pick();
        let (source, has_marker) = (self.wires[at].session.clone(), self.random.bool());
        let session = format!("{}-of-{}", self.name(), client_of(&source));
        let cwd = directory(["/clients", "/open"][self.random.usize(..2)], &session);
        // By a clock that was set back, a fork can look older than its source.
        let made = if self.random.bool() {
            self.now
        } else {
            self.now - Duration::from_hours(9)
        };
        let late_state = Some(json!({"createdAt": made.get(), "forkedFrom": source, "cwd": cwd}));
        for at in 0..self.wires.len() {
            if self.wires[at].session == source && self.whole_lines(at) > 0 {
                let (agent, lines) = (
                    self.wires[at].agent.clone(),
                    self.wires[at].lines[..self.whole_lines(at)].to_vec(),
                );
                self.wires.push(Wire {
                    session: session.clone(),
                    agent,
                    lines,
                    written: 0,
                    late_state: late_state.clone(),
                });
                if has_marker {
                    self.add(self.wires.len() - 1, json!({"type": "forked"}), None, None);
                }
            }
        }
    }

    /// Replaces the file by rename, with every offset shifted.
    pub fn migrate(&mut self) {
        let at = self.pick();
        if self.whole_lines(at) > 0 {
            if self.has_slept {
                self.endanger(Some(at));
            }
            self.shift(at);
            self.replace(at);
        }
    }

    /// Makes the first line longer or shorter.
    fn shift(&mut self, at: usize) {
        let (padding, wire) = (self.random.usize(..600), &mut self.wires[at]);
        let mut first: Value = serde_json::from_str(&wire.lines[0].text).unwrap();
        first["padding"] = json!("x".repeat(padding));
        let old = std::mem::replace(&mut wire.lines[0].text, format!("{first}\n"));
        wire.written = (wire.written + wire.lines[0].text.len()).saturating_sub(old.len());
    }

    fn replace(&self, at: usize) {
        let path = self.path(&self.wires[at]);
        fs::write(
            path.with_extension("tmp"),
            &self.text(at)[..self.wires[at].written],
        )
        .unwrap();
        fs::rename(path.with_extension("tmp"), path).unwrap();
    }

    /// Cuts the file at a line for good.
    pub fn repair(&mut self) {
        let at = self.pick();
        if self.whole_lines(at) > 0 {
            self.endanger(Some(at));
            let kept = self.random.usize(1..=self.whole_lines(at));
            self.wires[at].lines.truncate(kept);
            self.wires[at].written = self.text(at).len();
            self.replace(at);
        }
    }

    /// Empties the file, to write it again with every offset shifted.
    pub fn truncate_in_place(&mut self) {
        let at = self.pick();
        self.endanger(Some(at));
        self.shift(at);
        self.wires[at].written = 0;
        fs::write(self.path(&self.wires[at]), "").unwrap();
        if self.random.bool() {
            self.work_in(at);
            self.write_up_to(at, self.text(at).len());
        }
    }

    pub fn delete_session(&mut self) {
        let at = self.pick();
        let session = self.wires[at].session.clone();
        for at in (0..self.wires.len()).rev() {
            if self.wires[at].session == session {
                self.endanger(Some(at));
                self.wires.remove(at);
            }
        }
        fs::remove_dir_all(self.session_dir(&session)).unwrap();
        self.new_session();
    }

    /// Moves a session out of its client's folder.
    pub fn move_session(&mut self) {
        let at = self.pick();
        let session = &self.wires[at].session;
        let file = self.session_dir(session).join("state.json");
        let mut state: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        state["cwd"] = json!(directory("/open", session));
        write(&file, state.to_string());
    }

    /// A call that waits for its end must go on waiting. Lines that are not yet on disk have a time
    /// from before the sleep, which no real line would.
    pub fn sleep(&mut self, time: Duration) {
        self.calls
            .iter_mut()
            .for_each(|call| call.may_go_early |= !call.is_written);
        (self.now, self.has_slept) = (self.now + time, true);
    }

    pub fn jump_clock(&mut self, to: Millis) {
        self.endanger(None);
        self.now = to;
    }

    /// With a wire, also its complete calls: a later reading may find only their first half.
    fn endanger(&mut self, wire: Option<usize>) {
        let own: Vec<_> = wire
            .iter()
            .flat_map(|&at| &self.wires[at].lines)
            .filter_map(|line| line.bills)
            .collect();
        for (at, call) in self.calls.iter_mut().enumerate() {
            call.may_go_early |= if wire.is_some() {
                own.contains(&at)
            } else {
                !call.is_complete
            };
        }
    }
}

fn client_of(session: &str) -> &str {
    session.rsplit('-').next().unwrap()
}

fn directory(top: &str, session: &str) -> String {
    format!("{top}/{0}/shop-of-{0}", client_of(session))
}
