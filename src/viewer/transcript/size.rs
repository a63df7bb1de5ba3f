//! What a request is made of. The wire has no count of tokens for a part, so these are estimates.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use super::history::Entry;
use super::message::SUMMARY;
use super::source::Source;
use super::{Block, Contents, Exchange, Message, Tool};

/// About right for English and for code, with the tokenizers in use.
const BYTES_A_TOKEN: u64 = 4;

pub fn estimated_tokens(bytes: u64) -> u64 {
    bytes.div_ceil(BYTES_A_TOKEN)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Share {
    SystemPrompt,
    Tools,
    McpTools,
    Prompts,
    Reminders,
    Summary,
    Replies,
    Results,
}

impl Tool {
    pub fn mcp_server(&self) -> Option<&str> {
        Some(self.name.strip_prefix("mcp__")?.split_once("__")?.0)
    }

    pub fn bytes(&self) -> u64 {
        (self.name.len() + self.description.len() + self.parameters.to_string().len()) as u64
    }
}

impl Message {
    pub(super) fn size(&self) -> (Share, u64) {
        (self.share(), self.bytes())
    }

    fn share(&self) -> Share {
        match self.role.as_str() {
            "assistant" => Share::Replies,
            "tool" => Share::Results,
            _ if self.origin.as_deref() == Some(SUMMARY) => Share::Summary,
            _ if self.is_reminder() => Share::Reminders,
            _ => Share::Prompts,
        }
    }

    /// Without its media.
    pub fn bytes(&self) -> u64 {
        let bytes = self.content.iter().map(|block| match block {
            Block::Text { text } | Block::Thinking { text } | Block::Decoration { text } => {
                text.len()
            }
            Block::ToolCall {
                name, arguments, ..
            } => name.len() + arguments.to_string().len(),
            Block::Other { value } => value.to_string().len(),
            Block::Media { .. } | Block::Missing { .. } => 0,
        });
        bytes.sum::<usize>() as u64
    }
}

/// The share and bytes of each message of a wire that has been measured. A history is measured at
/// each of its rewrites and for each of its pages, and none of those reads a message again.
#[derive(Debug, Default)]
pub struct Sizes(Mutex<HashMap<Entry, (Share, u64)>>);

impl Source {
    pub(super) fn size_of(&self, entry: &Entry) -> (Share, u64) {
        let mut sizes = self
            .wire
            .sizes
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(size) = sizes.get(entry) {
            return *size;
        }
        let size = Message::read(entry, self).size();
        sizes.insert(entry.clone(), size);
        size
    }
}

impl Exchange {
    /// The tokens of the system prompt, the tools and the first `messages`. It is the lower of two
    /// estimates, by their size and by their share of the billed input, so as to invent no miss.
    pub(super) fn prefix_tokens(&self, messages: usize) -> u64 {
        let bytes = |entries: &[Entry]| -> u64 {
            entries
                .iter()
                .map(|entry| self.source.size_of(entry).1)
                .sum()
        };
        let (kept, dropped) = self.entries().split_at(messages.min(self.message_count()));
        let tools: u64 = self.tools().value.iter().flatten().map(Tool::bytes).sum();
        let prefix =
            self.system_prompt().value.unwrap_or_default().len() as u64 + tools + bytes(kept);
        let share = prefix as f64 / (prefix + bytes(dropped)).max(1) as f64;
        let billed = self
            .event
            .call()
            .map_or(0, |call| call.tokens.total_input());
        estimated_tokens(prefix).min((billed as f64 * share) as u64)
    }
}
