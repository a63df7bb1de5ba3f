//! What a request is made of. The wire has no count of tokens for a part, so these are estimates.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use super::history::Entry;
use super::message::SUMMARY;
use super::{Block, Exchange, Message, Tool};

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
            Block::Media { .. } | Block::Missing { .. } => 0,
        });
        bytes.sum::<usize>() as u64
    }
}

/// The share and bytes of each message of a wire that has been measured. A history is measured at
/// each of its rewrites and for each of its pages, and none of those reads a message again.
#[derive(Debug, Default)]
pub struct Sizes(Mutex<HashMap<Entry, (Share, u64)>>);

impl Exchange {
    fn size_of(&self, entry: &Entry) -> (Share, u64) {
        let sizes = self.source.wire.sizes.0.lock();
        let mut sizes = sizes.unwrap_or_else(PoisonError::into_inner);
        if let Some(size) = sizes.get(entry) {
            return *size;
        }
        let message = Message::read(entry, &self.source);
        let size = (message.share(), message.bytes());
        sizes.insert(entry.clone(), size);
        size
    }

    /// The tokens of the system prompt, the tools and the first `messages`. It is the lower of two
    /// estimates, by their size and by their share of the billed input, so as to invent no miss.
    pub(super) fn prefix_tokens(&self, messages: usize) -> u64 {
        let bytes =
            |entries: &[Entry]| -> u64 { entries.iter().map(|entry| self.size_of(entry).1).sum() };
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

    /// Estimated tokens, of the shares that have any.
    pub fn shares(&self) -> BTreeMap<Share, u64> {
        let mut shares = BTreeMap::new();
        let mut add = |share, bytes: u64| *shares.entry(share).or_default() += bytes;
        let prompt = self.system_prompt().value.unwrap_or_default();
        add(Share::SystemPrompt, prompt.len() as u64);
        for tool in self.tools().value.unwrap_or_default() {
            let share = tool.mcp_server().map_or(Share::Tools, |_| Share::McpTools);
            add(share, tool.bytes());
        }
        for entry in self.entries() {
            let (share, bytes) = self.size_of(entry);
            add(share, bytes);
        }
        let used = shares.into_iter().filter(|(_, bytes)| *bytes > 0);
        used.map(|(share, bytes)| (share, estimated_tokens(bytes)))
            .collect()
    }
}
