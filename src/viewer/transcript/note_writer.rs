//! Takes [`Notes`] as a wire is replayed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::history::Entry;
use super::notes::{CallNote, Notes, Places, PreviousStep, Purpose, ToolNote};
use super::replay::{Item, Stop};
use super::source::{At, Wire, parse};
use super::{Contents, Exchange, Tool, excerpt};
use crate::ingest::Job;
use crate::kimi::wire::Kind;
use crate::model::{Call, Detail, Event, Fingerprint, Millis, Name};

pub(super) struct NoteWriter<'n> {
    notes: &'n mut Notes,
    agent: Name,
    wire: Arc<Wire>,
    /// Tools up to these have been given their turn, and their caller.
    with_turn: usize,
    with_caller: usize,
    /// The tools that await a result, by their uuid.
    open: HashMap<String, usize>,
    /// The tools whose results were in the history at the last step.
    carried: Vec<usize>,
    /// Those that came after it.
    fresh: Vec<usize>,
    was_rewritten: bool,
    is_compacting: bool,
    /// When the last compaction's reply ended.
    compacted: Millis,
    /// When the wait for the last retry ended.
    retried: Millis,
    definitions: Option<(At, Arc<[Tool]>)>,
    /// The prompt of the open turn, and that of the turn that the current record opens.
    prompt: Option<String>,
    next_prompt: Option<Option<String>>,
    /// Of the current record.
    failure: Option<String>,
    answered: Option<usize>,
}

impl<'n> NoteWriter<'n> {
    pub fn new(notes: &'n mut Notes, job: &Job, wire: &Arc<Wire>) -> Self {
        let first_tool = notes.tools.len();
        Self {
            with_turn: first_tool,
            with_caller: first_tool,
            notes,
            agent: job.origin.agent.clone(),
            wire: Arc::clone(wire),
            open: HashMap::new(),
            carried: Vec::new(),
            fresh: Vec::new(),
            was_rewritten: false,
            is_compacting: false,
            compacted: Millis::EPOCH,
            retried: Millis::EPOCH,
            definitions: None,
            prompt: None,
            next_prompt: None,
            failure: None,
            answered: None,
        }
    }

    pub fn take(&mut self, stop: &Stop<'_>) {
        if let Item::Record(kind, at, json) = stop.item {
            return self.record(kind, at, json);
        }
        let Some(event) = stop.event() else { return };
        match &event.detail {
            Detail::Retry(retry) => {
                self.retried = event.time + Duration::from_millis(retry.delay_ms.unwrap_or(0))
            }
            Detail::Turn(_) => self.retried = Millis::EPOCH,
            _ => {}
        }
        match &event.detail {
            Detail::Call(call) => self.call(event, call, stop),
            Detail::Tool(_) => self.finished(event),
            Detail::Turn(_) => self.turn(event, stop),
            _ => (self.notes.texts).extend(self.failure.clone().map(|text| (event.uid(), text))),
        }
    }

    fn record(&mut self, kind: Kind, at: At, json: &[u8]) {
        self.opened_turn();
        (self.failure, self.answered) = (None, None);
        let text = |value: &Value| excerpt::of_text(value.as_str()?);
        match kind {
            Kind::TurnPrompt => self.next_prompt = Some(excerpt::of_content(&parse(json)["input"])),
            Kind::TurnEnded => self.failure = text(&parse(json)["error"]["message"]),
            Kind::Retrying => self.failure = text(&parse(json)["errorMessage"]),
            Kind::ToolCall => self.announced(at, &parse(json)),
            Kind::ToolResult => self.result(at, &parse(json)),
            Kind::CompactionBegin => self.is_compacting = true,
            Kind::CompactionComplete | Kind::CompactionCancel => self.is_compacting = false,
            Kind::CompactionApplied | Kind::Undo | Kind::Clear => self.was_rewritten = true,
            _ => {}
        }
    }

    /// A prompt's record first closes the turn before it, which still needs its own prompt.
    fn opened_turn(&mut self) {
        if let Some(prompt) = self.next_prompt.take() {
            self.prompt = prompt;
        }
    }

    fn turn(&mut self, event: &Event, stop: &Stop<'_>) {
        let uid = event.uid();
        if let Item::Pending(pending) = stop.item {
            self.opened_turn();
            (self.notes.open_turns).insert(uid, pending.since + pending.wait);
        }
        (self.notes.texts).extend(self.prompt.take().map(|prompt| (uid, prompt)));
        for tool in &mut self.notes.tools[self.with_turn..] {
            tool.turn = Some(uid);
        }
        self.with_turn = self.notes.tools.len();
        self.with_caller = self.with_turn;
    }

    fn call(&mut self, event: &Event, call: &Call, stop: &Stop<'_>) {
        let purpose = match &*call.scope {
            "turn" => Purpose::Step,
            "prediction" => Purpose::Prediction,
            "session" if self.is_compacting => Purpose::Compaction,
            "session" => Purpose::Review,
            _ => Purpose::Other,
        };
        let Some(exchange) = stop.exchange_without_messages() else {
            return;
        };
        let (tools, places) = (self.definitions(&exchange), self.places(&exchange, stop));
        let previous = self.previous_step(exchange, purpose, stop);
        if purpose == Purpose::Compaction {
            self.compacted = call.span.end;
        }
        self.notes.calls.push(CallNote {
            uid: event.uid(),
            purpose,
            is_copy: false,
            previous,
            tools,
            places,
        });
        if purpose != Purpose::Step {
            return;
        }
        self.drop_removed_results(stop);
        // A step's call comes after its tools, whose results only later steps are sent.
        let next = self.notes.calls.len();
        for at in self.fresh.drain(..) {
            self.notes.tools[at].carried = next..usize::MAX;
            self.carried.push(at);
        }
        for tool in &mut self.notes.tools[self.with_caller..] {
            tool.caller = Some(event.uid());
        }
        self.with_caller = self.notes.tools.len();
    }

    fn places(&mut self, brief: &Exchange, stop: &Stop<'_>) -> Places {
        let Notes { calls, trail, .. } = &mut *self.notes;
        let previous = brief.previous.as_ref().map(|it| it.event.uid());
        let last_message = brief.sent.as_ref().map(|sent| {
            trail.add(
                stop.messages(),
                previous.is_some() && sent.rewrites.is_empty(),
            )
        });
        Places {
            wire: Arc::clone(&self.wire),
            origin: brief.origin.clone(),
            event: brief.event.clone(),
            cost: brief.cost,
            sent: brief.sent.clone(),
            last_message: last_message.unwrap_or_default(),
            reply: brief.reply.clone(),
            previous: previous.and_then(|uid| calls.iter().rposition(|call| call.uid == uid)),
        }
    }

    fn previous_step(
        &mut self,
        brief: Exchange,
        purpose: Purpose,
        stop: &Stop<'_>,
    ) -> Option<PreviousStep> {
        let exchange = match &brief.sent {
            None if purpose == Purpose::Compaction => stop.compaction_exchange()?,
            None => return None,
            Some(sent) if sent.rewrites.is_empty() => brief,
            Some(_) => stop.exchange()?,
        };
        let call = exchange.event.call()?;
        // The cache ages while failed attempts are waited out.
        let took = Duration::from_millis(call.duration_ms.unwrap_or(call.span.millis()));
        let retried = std::mem::take(&mut self.retried).min(call.span.end);
        let sent = (call.span.end - took).max(call.span.start).max(retried);
        let mut previous = PreviousStep::of(&exchange, self.compacted, sent)?;
        if purpose == Purpose::Compaction {
            // They are not recorded, which is no change.
            previous.changes.parameters.clear();
        }
        Some(previous)
    }

    fn definitions(&mut self, exchange: &Exchange) -> Option<Arc<[Tool]>> {
        let at = exchange.sent.as_ref()?.tools?;
        self.definitions.take_if(|(known, _)| *known != at);
        let read = || (at, exchange.tools().value.unwrap_or_default().into());
        Some(Arc::clone(&self.definitions.get_or_insert_with(read).1))
    }

    fn drop_removed_results(&mut self, stop: &Stop<'_>) {
        if !std::mem::take(&mut self.was_rewritten) {
            return;
        }
        let place = |entry: &Entry| match entry {
            Entry::Result(at, _) => Some(*at),
            _ => None,
        };
        let kept: HashSet<_> = stop.history().iter().filter_map(place).collect();
        let Notes { calls, tools, .. } = &mut *self.notes;
        // The call that has just been noted was itself sent the rewritten history.
        let end = calls.len() - 1;
        self.carried.retain(|at| {
            let tool = &mut tools[*at];
            let is_kept = tool.result.is_some_and(|at| kept.contains(&at));
            if !is_kept {
                tool.carried.end = end.max(tool.carried.start);
            }
            is_kept
        });
    }

    fn announced(&mut self, at: At, record: &Value) {
        let (event, arguments) = (&record["event"], &record["event"]["args"]);
        let uuid = event["uuid"].as_str().unwrap_or_default();
        let mut tool = self.blank_tool(record, uuid);
        let resumed = (arguments["resume"].as_str().into_iter()).chain(
            (arguments["resume_agent_ids"].as_object().into_iter())
                .flat_map(|agents| agents.keys().map(String::as_str)),
        );
        let runs_subagents = tool.name == "Agent" || tool.name == "AgentSwarm";
        tool.resumes = runs_subagents.then(|| resumed.map(Name::new).collect());
        tool.prompt = excerpt::of_content(&arguments["prompt"]).filter(|_| runs_subagents);
        tool.asked = excerpt::of_arguments(arguments);
        tool.call = Some(at);
        self.open.insert(uuid.to_owned(), self.notes.tools.len());
        self.notes.tools.push(tool);
    }

    fn result(&mut self, at: At, record: &Value) {
        let (event, result) = (&record["event"], &record["event"]["result"]);
        let uuid = event["parentUuid"].as_str().unwrap_or_default();
        let index = self.open.remove(uuid).unwrap_or_else(|| {
            self.notes.tools.push(self.blank_tool(record, uuid));
            self.notes.tools.len() - 1
        });
        let tool = &mut self.notes.tools[index];
        tool.result = Some(at);
        if result["isError"] == true {
            tool.error = excerpt::of_content(&result["output"]);
        }
        self.answered = Some(index);
        self.fresh.push(index);
    }

    fn finished(&mut self, event: &Event) {
        if let Some(index) = self.answered {
            self.notes.tools[index].finished = Some(event.uid());
        }
    }

    fn blank_tool(&self, record: &Value, uuid: &str) -> ToolNote {
        let name = |key: &str| record["event"][key].as_str().map(Name::new);
        let start = Millis::new(record["time"].as_u64().unwrap_or_default());
        let provider_id = name("toolCallId").unwrap_or_default();
        let id = Fingerprint::of(&*self.agent)
            .and(uuid)
            .and(&*provider_id)
            .and_number(start.get());
        ToolNote {
            id: id.into(),
            agent: self.agent.clone(),
            name: name("name").unwrap_or(Name::unknown()),
            provider_id,
            start,
            asked: None,
            resumes: None,
            prompt: None,
            turn: None,
            caller: None,
            finished: None,
            error: None,
            carried: 0..0,
            wire: Arc::clone(&self.wire),
            call: None,
            result: None,
        }
    }

    /// The results that are still in the history were carried to the wire's last call.
    pub fn finish(self) {
        for at in self.carried {
            self.notes.tools[at].carried.end = self.notes.calls.len();
        }
    }
}
