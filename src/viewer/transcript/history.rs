//! The conversation as Kimi Code would hold it after each record: through undo, clear and compaction.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::REMINDER;
use super::source::At;
use crate::kimi::wire::record::MessageOrigin;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    Message(At, Author),
    /// A step's parts and tool calls.
    Reply(Vec<At>),
    /// With the call that it answers.
    Result(At, Option<Announced>),
    Summary(At),
    /// Something was sent here that the wire does not hold.
    Gap(Gap),
}

/// A tool call. They sort in the model's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Announced {
    pub index: Option<u64>,
    pub at: At,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gap {
    InterruptedTool,
    AfterCompaction,
    DamagedLine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Author {
    Person,
    /// A reminder of Kimi Code's that belongs to no one prompt.
    Reminder,
    Other,
}

/// Something that changed the history other than by adding to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewrite {
    Undo {
        prompts: usize,
    },
    Clear,
    Compaction {
        kept_prompts: usize,
    },
    /// Long tool results among the first `messages` are sent as a marker from here on.
    MicroCompaction {
        messages: usize,
    },
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Appended {
    message: Head,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    role: String,
    origin: Option<MessageOrigin>,
}

impl Appended {
    pub fn author(&self) -> Author {
        match &self.message.origin {
            _ if self.message.role != "user" => Author::Other,
            Some(origin) if origin.kind.is(REMINDER) && origin.owner_prompt_id.is_none() => {
                Author::Reminder
            }
            Some(origin) if !origin.is_person() => Author::Other,
            _ => Author::Person,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Compaction {
    compacted_count: usize,
    /// Absent from the oldest releases, which keep no prompts.
    kept_user_message_count: Option<usize>,
    retention_strategy: Option<IgnoredAny>,
}

#[derive(Debug, Default)]
pub struct History {
    pub entries: Vec<Entry>,
    pub was_compacted: bool,
    pub was_micro_compacted: bool,
    /// The current step's entry, once it has one.
    reply: Option<usize>,
    /// The calls that await a result, by their uuid.
    open_calls: Vec<(String, Announced)>,
    /// Providers want results right after their calls, so messages wait for them.
    deferred: Vec<Entry>,
}

impl History {
    pub fn append(&mut self, at: At, author: Author) {
        let list = if self.open_calls.is_empty() {
            &mut self.entries
        } else {
            &mut self.deferred
        };
        list.push(Entry::Message(at, author));
    }

    /// A step or turn begins, so no open call will get its result.
    pub fn settle(&mut self) {
        self.entries.extend(
            self.open_calls
                .drain(..)
                .map(|_| Entry::Gap(Gap::InterruptedTool)),
        );
        self.entries.append(&mut self.deferred);
        self.reply = None;
    }

    pub fn reply_part(&mut self, at: At) {
        match self.reply.and_then(|reply| self.entries.get_mut(reply)) {
            Some(Entry::Reply(parts)) => parts.push(at),
            _ => {
                self.reply = Some(self.entries.len());
                self.entries.push(Entry::Reply(vec![at]));
            }
        }
    }

    pub fn tool_call(&mut self, call: Announced, uuid: String) {
        self.reply_part(call.at);
        self.open_calls.push((uuid, call));
    }

    pub fn tool_result(&mut self, at: At, call_uuid: &str) {
        let call = self
            .open_calls
            .iter()
            .position(|(uuid, _)| uuid == call_uuid)
            .map(|open| self.open_calls.remove(open).1);
        // Results are written as they come, and sent in the order of their calls.
        let is_later = |entry: &&Entry| matches!(entry, Entry::Result(_, other) if call.is_some() && *other > call);
        let later = self.entries.iter().rev().take_while(is_later).count();
        self.entries
            .insert(self.entries.len() - later, Entry::Result(at, call));
        if self.open_calls.is_empty() {
            self.entries.append(&mut self.deferred);
        }
    }

    /// Takes back the last `count` prompts, and all that followed them.
    pub fn undo(&mut self, count: usize, keeps_reminders: bool) {
        self.settle();
        let since_summary = self
            .entries
            .iter()
            .enumerate()
            .rev()
            .take_while(|(_, entry)| !matches!(entry, Entry::Summary(_)));
        let mut prompts =
            since_summary.filter(|(_, entry)| matches!(entry, Entry::Message(_, Author::Person)));
        if let Some((cut, _)) = count.checked_sub(1).and_then(|skip| prompts.nth(skip)) {
            let undone = self.entries.split_off(cut).into_iter();
            self.entries.extend(undone.filter(|entry| {
                keeps_reminders && matches!(entry, Entry::Message(_, Author::Reminder))
            }));
        }
    }

    /// Kimi Code chooses the prompts to keep by a token budget, which we follow only by their number.
    pub fn compact(&mut self, at: At, compaction: &Compaction) -> Rewrite {
        self.settle();
        let later = self
            .entries
            .split_off(compaction.compacted_count.min(self.entries.len()));
        self.entries
            .retain(|entry| matches!(entry, Entry::Message(_, Author::Person)));
        self.entries.drain(
            ..self
                .entries
                .len()
                .saturating_sub(compaction.kept_user_message_count.unwrap_or(0)),
        );
        let kept_prompts = self.entries.len();
        self.entries.push(Entry::Summary(at));
        self.entries.extend(later);
        self.entries.extend(
            compaction
                .retention_strategy
                .map(|_| Entry::Gap(Gap::AfterCompaction)),
        );
        self.was_compacted = true;
        self.was_micro_compacted = false;
        Rewrite::Compaction { kept_prompts }
    }
}
