//! A request and its response, whether they were captured or are rebuilt from the wire.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::{Map, Value};

use super::{Message, Part, Share, Tool, estimated_tokens};

pub trait Contents {
    fn system_prompt(&self) -> Part<String>;
    fn tools(&self) -> Part<Vec<Tool>>;
    fn parameters(&self) -> Part<Map<String, Value>>;
    fn message_count(&self) -> usize;
    fn messages(&self, range: Range<usize>) -> Part<Vec<Message>>;
    fn response(&self) -> Part<Message>;
    /// A message's share and bytes.
    fn size_of(&self, message: usize) -> (Share, u64);

    /// Estimated tokens, of the shares that have any.
    fn shares(&self) -> BTreeMap<Share, u64> {
        let prompt = self.system_prompt().value.unwrap_or_default();
        let tools = self.tools().value.unwrap_or_default();
        let of_tool = |tool: &Tool| {
            let share = tool.mcp_server().map_or(Share::Tools, |_| Share::McpTools);
            (share, tool.bytes())
        };
        let sizes = std::iter::once((Share::SystemPrompt, prompt.len() as u64))
            .chain(tools.iter().map(of_tool))
            .chain((0..self.message_count()).map(|at| self.size_of(at)));
        let mut shares = BTreeMap::<Share, u64>::new();
        for (share, bytes) in sizes.filter(|(_, bytes)| *bytes > 0) {
            *shares.entry(share).or_default() += bytes;
        }
        (shares.values_mut()).for_each(|bytes| *bytes = estimated_tokens(*bytes));
        shares
    }
}
