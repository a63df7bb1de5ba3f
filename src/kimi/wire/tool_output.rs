//! What a tool's output says about the call, from the fixed phrases that Kimi Code opens it with.

use memchr::memmem;

use super::measure::{Measure, RawText};
use crate::model::{Name, shape};

/// No fixed phrase lies further into an output than this.
const HEAD: usize = 400;
const OPENINGS: [&str; 7] = [
    "Tool ",
    "Invalid args for tool ",
    "The user manually interrupted ",
    "Replaced ",
    "agent_id: ",
    "task_id: ",
    "<agent_swarm",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolOutput {
    pub bytes: u64,
    pub refusal: Option<Refusal>,
    /// How many places an edit changed.
    pub replacements: Option<u64>,
    /// Before 2.1.0, this is all that ties a subagent to its tool call.
    pub subagents: Vec<SubagentReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotFound,
    Denied,
    NotApproved,
    /// Kimi Code 2.11 parses the arguments before it looks for the tool.
    BadArguments,
    /// It may have been stopped before Kimi Code looked for it.
    Interrupted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SubagentReport {
    pub agent: Name,
    pub kind: Option<Name>,
    pub status: Option<Name>,
}

impl Measure for ToolOutput {
    fn add(&mut self, text: RawText<'_>) {
        if self.bytes == 0
            && let Some(text) = text.decoded_if_opening(&OPENINGS)
        {
            self.read_opening(&text);
        }
        self.bytes += text.length();
    }
}

impl ToolOutput {
    fn read_opening(&mut self, text: &[u8]) {
        let head = || String::from_utf8_lossy(&text[..text.len().min(HEAD)]);
        if text.starts_with(b"Tool \"") {
            self.refusal = refusal(text);
        } else if text.starts_with(b"Invalid args for tool ") {
            self.refusal = Some(Refusal::BadArguments);
        } else if text.starts_with(b"The user manually interrupted ")
            || text.starts_with(b"Tool execution was interrupted")
        {
            self.refusal = Some(Refusal::Interrupted);
        } else if text.starts_with(b"Replaced ") {
            self.replacements = head()
                .split(' ')
                .nth(1)
                .and_then(|count| count.parse().ok());
        } else if text.starts_with(b"agent_id: ") || text.starts_with(b"task_id: ") {
            self.subagents.extend(single_agent(&head()));
        } else if text.starts_with(b"<agent_swarm") {
            self.subagents.extend(
                memmem::find_iter(text, b"\n<subagent ")
                    .filter_map(|at| swarm_member(&text[at + 1..])),
            );
        }
    }
}

/// The tool's name is quoted first. One that a model made up can be long, and hold quotes itself.
fn refusal(text: &[u8]) -> Option<Refusal> {
    let after_name = text.splitn(3, |byte| *byte == b'"').nth(2)?;
    let phrases = [
        (" not found", Refusal::NotFound),
        (" was denied", Refusal::Denied),
        (" was not run", Refusal::NotApproved),
        (" was aborted", Refusal::Interrupted),
    ];
    let found = phrases
        .into_iter()
        .find(|(phrase, _)| after_name.starts_with(phrase.as_bytes()));
    let has_reason = after_name.starts_with(b" failed");
    let ends_so = !has_reason && text.ends_with(b"\" not found");
    found
        .map(|(_, refusal)| refusal)
        .or(ends_so.then_some(Refusal::NotFound))
}

fn single_agent(head: &str) -> Option<SubagentReport> {
    // The subagent's own words follow the first blank line.
    let value = |key| {
        head.lines()
            .take_while(|line| !line.is_empty())
            .find_map(|line| line.strip_prefix(key))
    };
    report(
        value("agent_id: ")?,
        value("actual_subagent_type: "),
        value("status: "),
    )
}

fn swarm_member(text: &[u8]) -> Option<SubagentReport> {
    let tag = String::from_utf8_lossy(&text[..memchr::memchr(b'>', text)?]);
    let value = |key| tag.split_once(key)?.1.split('"').next();
    report(value(" agent_id=\"")?, None, value(" outcome=\""))
}

/// This text lies beside content, so only an id of Kimi Code's form and a known status are taken.
fn report(agent: &str, kind: Option<&str>, status: Option<&str>) -> Option<SubagentReport> {
    agent.strip_prefix("agent-")?.parse::<u32>().ok()?;
    let status =
        status.filter(|status| ["running", "completed", "failed", "aborted"].contains(status));
    Some(SubagentReport {
        agent: Name::new(agent),
        kind: kind.map(shape::title),
        status: status.map(Name::new),
    })
}
