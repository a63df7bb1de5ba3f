//! What a request is made of. The wire has no count of tokens for a part, so these are estimates.

use std::collections::BTreeMap;

use super::history::Entry;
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

impl Exchange {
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
            let message = Message::read(entry, &self.source);
            let share = match (entry, message.role.as_str()) {
                (Entry::Summary(_), _) => Share::Summary,
                (_, "assistant") => Share::Replies,
                (_, "tool") => Share::Results,
                _ if message.origin.as_deref() == Some("injection") => Share::Reminders,
                _ => Share::Prompts,
            };
            add(share, message.bytes());
        }
        let used = shares.into_iter().filter(|(_, bytes)| *bytes > 0);
        used.map(|(share, bytes)| (share, estimated_tokens(bytes)))
            .collect()
    }
}
