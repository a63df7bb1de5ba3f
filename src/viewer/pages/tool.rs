//! One tool call and its result, whether or not a model call followed.

use maud::{Markup, html};

use super::rows::{Rows, tool_badges};
use super::{Layout, call_url, local, message, row_url};
use crate::model::SpanId;
use crate::report::money;
use crate::viewer::render::duration;
use crate::viewer::study::{NodeKind, Progress};
use crate::viewer::transcript::Session;

pub fn tool(session: &Session<'_>, rows: &Rows<'_>, id: SpanId) -> Option<Markup> {
    let tree = rows.tree;
    let at = tree.position(id)?;
    let node = &tree.rows[at];
    let NodeKind::Tool { note, progress } = node.kind else {
        return None;
    };
    let [call, result] = note.messages();
    let subagents: Vec<_> = tree.rows[at..node.end]
        .iter()
        .filter(|row| row.parent == Some(at))
        .collect();
    let content = html! {
        h1 { (note.name) (tool_badges(progress)) }
        p.muted { (local(node.span.start)) " · " (note.agent) " · " (duration(node.span.millis())) }
        nav.jump aria-label="Around it" {
            @if let Some(uid) = note.caller { a href=(call_url(&session.id, uid)) accesskey="p" { "← The call that asked for it" } }
            a href=(row_url(&session.id, id)) { "Its row" }
        }
        (rows.ancestry(at))
        section.card #arguments {
            h2 { "Arguments" }
            @match &call {
                Some(call) => (message::blocks(call)),
                None => p.note { "The wire has only the result of this tool call." },
            }
        }
        section.card #result {
            h2 { "Result" }
            @match (&result, progress) {
                (Some(result), _) => (message::blocks(result)),
                (None, Progress::Running) => p.note { "None yet." },
                (None, _) => p.note { "The wire has none. Kimi Code may have been stopped while the tool ran." },
            }
        }
        @if !subagents.is_empty() { section.card {
            h2 { "Subagents" }
            table { tbody { @for turn in subagents { tr {
                td.name { span.label { (rows.label(turn, true)) } }
                td.cost { (money(&turn.totals)) }
            } } } }
        } }
    };
    let layout = Layout {
        live: node.is_running().then_some((session, true)),
        ..Layout::below(session, &row_url(&session.id, id), &note.name)
    };
    Some(layout.around(&content))
}
