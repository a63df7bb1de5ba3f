//! One pass over a wire that stops at each record and event, with the history as it was then. The
//! events are the resolver's own, so they are those of the export.

use std::collections::HashMap;
use std::io;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::exchange::{Exchange, Sent};
use super::history::{Announced, Appended, Entry, Gap, History, Rewrite};
use super::source::{At, Source, Wire};
use crate::ingest::Job;
use crate::ingest::tail::{Line, Lines};
use crate::kimi::resolve::{Pending, Resolver};
use crate::kimi::wire::record::Record;
use crate::kimi::wire::{self, Condition, Depth, Kind};
use crate::model::{Event, Fingerprint};
use crate::viewer::costs::Costs;

/// A step's request, without a copy of its messages while they are still the start of the history.
#[derive(Clone, Debug, Default)]
struct Step {
    uuid: Option<Fingerprint>,
    sent: Sent,
    message_count: usize,
    is_detached: bool,
    reply: Vec<At>,
}

#[derive(Default)]
pub struct Replay {
    history: History,
    system_prompt: Option<At>,
    snapshots: HashMap<String, At>,
    latest_tools: Option<At>,
    alias: Option<String>,
    /// Models get different tools, and a return to an earlier set leaves no record.
    tools_by_alias: HashMap<Option<String>, At>,
    /// Only the current engine writes `tools.settled`.
    is_current_engine: bool,
    step: Step,
    previous: Option<(Event, Step)>,
    /// Since the previous step's call.
    rewrites: Vec<Rewrite>,
}

/// What a pass has come to.
pub enum Item<'r> {
    /// The events that it gives come next.
    Record(Kind, At, &'r [u8]),
    Event(&'r Event),
    /// After the last record.
    Pending(&'r Pending),
}

pub struct Stop<'r> {
    pub item: Item<'r>,
    replay: &'r Replay,
    job: &'r Job,
    costs: Costs<'r>,
    source: &'r Rc<Source>,
}

impl<'r> Stop<'r> {
    pub fn event(&self) -> Option<&'r Event> {
        match self.item {
            Item::Event(event) | Item::Pending(Pending { event, .. }) => Some(event),
            Item::Record(..) => None,
        }
    }

    pub(super) fn history(&self) -> &[Entry] {
        &self.replay.history.entries
    }

    /// Of the step that this call is of.
    pub(super) fn messages(&self) -> &[Entry] {
        match self.event().and_then(|event| self.replay.step_of(event)) {
            Some(step) if step.is_detached => &step.sent.messages,
            Some(step) => &self.history()[..step.message_count.min(self.history().len())],
            None => &[],
        }
    }

    /// `None` unless this is a call.
    pub(super) fn exchange(&self) -> Option<Exchange> {
        self.exchange_with(|step| step.clone().detached(self.history()).sent)
    }

    /// Without a copy of the history, which would make a whole pass take quadratic time.
    pub(super) fn exchange_without_messages(&self) -> Option<Exchange> {
        self.exchange_with(|step| Sent {
            messages: Vec::new(),
            rewrites: step.sent.rewrites.clone(),
            ..step.sent
        })
    }

    /// The wire has no request for a compaction, which is sent the history as it stands.
    pub(super) fn compaction_exchange(&self) -> Option<Exchange> {
        let (_, previous) = self.replay.previous.as_ref()?;
        let mut step = Step {
            message_count: self.history().len(),
            ..Step::default()
        };
        step.sent.system_prompt = self.replay.system_prompt;
        step.sent.tools = previous.sent.tools;
        step.sent.rewrites.clone_from(&self.replay.rewrites);
        self.exchange_of(Some(&step), |step| {
            step.clone().detached(self.history()).sent
        })
    }

    fn exchange_with(&self, sent: impl Fn(&Step) -> Sent) -> Option<Exchange> {
        self.exchange_of(self.replay.step_of(self.event()?), sent)
    }

    fn exchange_of(&self, step: Option<&Step>, sent: impl Fn(&Step) -> Sent) -> Option<Exchange> {
        let exchange = |event: &Event, step: Option<&Step>| Exchange {
            origin: self.job.origin.clone(),
            event: event.clone(),
            cost: self.costs.of(event),
            sent: step.map(&sent),
            reply: step.map(|step| step.reply.clone()).unwrap_or_default(),
            previous: None,
            source: Rc::clone(self.source),
        };
        let event = self.event().filter(|event| event.call().is_some())?;
        let previous = step
            .and(self.replay.previous.as_ref())
            .map(|(event, step)| Box::new(exchange(event, Some(step))));
        Some(Exchange {
            previous,
            ..exchange(event, step)
        })
    }
}

pub fn replay<B>(
    job: &Job,
    wire: &Arc<Wire>,
    costs: Costs<'_>,
    mut visit: impl FnMut(Stop<'_>) -> ControlFlow<B>,
) -> io::Result<Option<B>> {
    let source = Rc::new(Source::open(wire)?);
    let mut buffer = Vec::new();
    let mut lines = Lines::open(job.path.file(), None, &mut buffer)?;
    let (mut resolver, mut replay) = (Resolver::default(), Replay::default());
    let mut stop_at = |replay: &Replay, item: Item<'_>| {
        visit(Stop {
            item,
            replay,
            job,
            costs,
            source: &source,
        })
    };
    let (mut records, mut events) = (Vec::new(), Vec::new());
    while let Some(line) = lines.next(wire::is_whole)? {
        let (offset, bytes) = match line {
            Line::Bytes { offset, bytes } => (offset, bytes),
            Line::TooLong => {
                replay.damaged_line();
                continue;
            }
        };
        let condition = wire::parse_line_with(bytes, Depth::Content, |kind, json| {
            let start = json.as_ptr().addr() - bytes.as_ptr().addr();
            Head::parse(json)
                .map(|head| records.push((kind, start..start + json.len(), head)))
                .is_some()
        });
        if condition == Condition::Damaged {
            replay.damaged_line();
        }
        let flow = records.drain(..).try_for_each(|(kind, range, head)| {
            let at = At {
                offset: offset + range.start as u64,
                length: range.len() as u64,
            };
            let json = &bytes[range];
            stop_at(&replay, Item::Record(kind, at, json))?;
            // The resolver goes first: the next step's beginning can release the last step's call.
            if let Some(record) = Record::parse(kind, json) {
                resolver.push(record, job.context(), &mut events);
            }
            for event in events.drain(..) {
                stop_at(&replay, Item::Event(&event))?;
                replay.passed(event);
            }
            replay.push(kind, at, head, json);
            ControlFlow::Continue(())
        });
        if flow.is_break() {
            return Ok(flow.break_value());
        }
    }
    let pending = resolver.pending();
    let flow = (pending.iter()).try_for_each(|pending| stop_at(&replay, Item::Pending(pending)));
    Ok(flow.break_value())
}

/// The few fields that shape the history. Content stays in the file.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    event: EventHead,
    system_prompt: Option<IgnoredAny>,
    kind: Option<String>,
    model_alias: Option<String>,
    hash: String,
    tools_hash: String,
    count: usize,
    cutoff: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EventHead {
    uuid: Option<String>,
    parent_uuid: String,
    call_index: Option<u64>,
}

impl Head {
    fn parse(json: &[u8]) -> Option<Self> {
        let is_json = || serde_json::from_slice::<IgnoredAny>(json).is_ok();
        serde_json::from_slice(json)
            .ok()
            .or_else(|| is_json().then(Self::default))
    }
}

impl Replay {
    fn step_of(&self, event: &Event) -> Option<&Step> {
        event
            .call()?
            .step
            .filter(|step| self.step.uuid == Some(*step))
            .map(|_| &self.step)
    }

    fn passed(&mut self, event: Event) {
        // A call without counts would hide the next one's miss.
        let has_counts = |event: &Event| {
            event
                .call()
                .is_some_and(|call| call.tokens.total_input() > 0)
        };
        if !has_counts(&event) && self.previous.as_ref().is_some_and(|(it, _)| has_counts(it)) {
            return;
        }
        if let Some(step) = self.step_of(&event).cloned() {
            // Those that came after its request are news to the next one.
            let known = step.sent.rewrites.len().min(self.rewrites.len());
            self.rewrites.drain(..known);
            self.previous = Some((event, step));
        }
    }

    /// It may have been a part of the reply, if one is under way.
    fn damaged_line(&mut self) {
        self.history.entries.push(Entry::Gap(Gap::DamagedLine));
        self.step.sent.reply_is_damaged = true;
    }

    fn push(&mut self, kind: Kind, at: At, head: Head, json: &[u8]) {
        match kind {
            Kind::Profile => self.profile(at, head),
            Kind::ToolsSettled => {
                (self.is_current_engine, self.latest_tools) = (true, self.latest_tools.or(Some(at)))
            }
            Kind::ToolsSnapshot => {
                self.snapshots.insert(head.hash, at);
                self.latest_tools = Some(at);
                // It is written after the step's beginning.
                if self.step.reply.is_empty() && self.step.sent.request.is_none() {
                    self.step.sent.tools = Some(at);
                }
            }
            Kind::Message => self.history.append(
                at,
                serde_json::from_slice::<Appended>(json)
                    .unwrap_or_default()
                    .author(),
            ),
            Kind::TurnPrompt => self.history.settle(),
            Kind::StepBegin => {
                self.history.settle();
                self.step = Step {
                    uuid: head.event.uuid.map(Fingerprint::of),
                    ..Step::default()
                };
                self.note_request();
            }
            Kind::Request if head.kind.as_deref() != Some("compaction") => {
                self.note_request();
                self.step.sent.request = Some(at);
                self.step.sent.tools = self.snapshots.get(&head.tools_hash).copied();
            }
            Kind::ContentPart => {
                self.step.reply.push(at);
                self.history.reply_part(at);
            }
            Kind::ToolCall => {
                self.step.reply.push(at);
                self.history.tool_call(
                    Announced {
                        index: head.event.call_index,
                        at,
                    },
                    head.event.uuid.unwrap_or_default(),
                );
            }
            Kind::ToolResult => self.history.tool_result(at, &head.event.parent_uuid),
            Kind::Undo => self.rewrite(|replay| {
                replay.history.undo(head.count, replay.is_current_engine);
                Rewrite::Undo {
                    prompts: head.count,
                }
            }),
            Kind::Clear => self.rewrite(|replay| {
                replay.history = History::default();
                Rewrite::Clear
            }),
            Kind::CompactionApplied => {
                let compaction = serde_json::from_slice(json).unwrap_or_default();
                self.rewrite(|replay| replay.history.compact(at, &compaction));
                self.ask_again();
            }
            Kind::MicroCompaction => {
                self.rewrite(|replay| {
                    replay.history.was_micro_compacted = true;
                    Rewrite::MicroCompaction {
                        messages: head.cutoff,
                    }
                });
                self.ask_again();
            }
            _ => {}
        }
    }

    fn profile(&mut self, at: At, head: Head) {
        self.system_prompt = head.system_prompt.map(|_| at).or(self.system_prompt);
        if head.model_alias.is_some() {
            let left = std::mem::replace(&mut self.alias, head.model_alias);
            self.tools_by_alias
                .extend(self.latest_tools.map(|tools| (left, tools)));
            self.latest_tools = self
                .tools_by_alias
                .get(&self.alias)
                .copied()
                .or(self.latest_tools);
        }
    }

    /// A step that has no reply yet is sent with the compacted history, as when its context overflowed.
    fn ask_again(&mut self) {
        if self.step.reply.is_empty() {
            self.note_request();
        }
    }

    fn note_request(&mut self) {
        let History {
            entries,
            was_compacted,
            was_micro_compacted,
            ..
        } = &self.history;
        (self.step.message_count, self.step.is_detached) = (entries.len(), false);
        self.step.sent = Sent {
            system_prompt: self.system_prompt,
            tools: self.latest_tools,
            rewrites: self.rewrites.clone(),
            was_compacted: *was_compacted,
            was_micro_compacted: *was_micro_compacted,
            ..Sent::default()
        };
    }

    fn rewrite(&mut self, change: impl FnOnce(&mut Self) -> Rewrite) {
        for step in self
            .previous
            .iter_mut()
            .map(|(_, step)| step)
            .chain([&mut self.step])
        {
            *step = std::mem::take(step).detached(&self.history.entries);
        }
        let rewrite = change(self);
        self.rewrites.push(rewrite);
    }
}

impl Step {
    fn detached(mut self, entries: &[Entry]) -> Self {
        if !std::mem::replace(&mut self.is_detached, true) {
            self.sent.messages = entries.iter().take(self.message_count).cloned().collect();
        }
        self
    }
}
