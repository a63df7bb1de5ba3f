//! A captured request that is no call of the wire.

use maud::{Markup, html};

use super::message::{self, badge, body};
use super::rows::Rows;
use super::{Layout, Query, attempts, call_url, fact, local, parts, session_url, words};
use crate::viewer::render::{self, duration};
use crate::viewer::study::{Listed, Role};
use crate::viewer::transcript::{Captured, Contents, Provenance, Session};

pub fn request(
    session: &Session<'_>,
    rows: &Rows<'_>,
    listed: &Listed,
    captured: &Captured,
    query: &Query,
) -> Markup {
    let (attempt, reply) = (&listed.attempt, captured.response());
    let (title, totals) = (words::requested(attempt), rows.study.totals_of(attempt));
    let content = html! {
        h1 { (title) (attempts::outcome(listed)) }
        p.muted { (local(attempt.started)) " · " (duration(attempt.duration_ms)) }
        p.callout { @match listed.role {
            Role::Repeated(uid) | Role::Answered(uid) => {
                "Kimi Code sent this request again, and recorded the usage of " a href=(call_url(&session.id, uid)) accesskey="n" { "the last attempt" } " only."
            }
            Role::Uncertain => "This may be one of the session's calls, but no id, count or time tells which.",
            Role::Unrecorded => "The wire has no usage for this request, so no total has it.",
        } }
        div.columns {
            section.card {
                h2 { "Request" (badge(Provenance::Captured)) }
                dl.facts {
                    @if let Some(model) = &attempt.model { (fact("Model", &**model)) }
                    (parts::parameters(&captured.parameters(), attempt.model.as_deref().unwrap_or_default()))
                }
            }
            section.card {
                h2 { "Response" (badge(Provenance::Captured)) }
                dl.facts {
                    (fact("Status", attempt.status.map_or("-".to_owned(), |status| status.to_string())))
                    @if let Some(id) = &attempt.request_id { (fact("Request id", &**id)) }
                    @if totals.calls > 0 {
                        (fact("Cost, at list prices", html! { strong { (attempts::cost(&totals, attempt.has_partial_usage())) } }))
                        (parts::tokens(&totals))
                    }
                }
                @if totals.calls == 0 { p.note { "It has no token counts." } }
                @if attempt.has_partial_usage() { p.note { "The stream stopped early, so these counts are partial." } }
                @if let Some(error) = captured.error() { div.error { (error) } }
            }
        }
        section.card #reply {
            h2 { "Reply" (badge(reply.provenance)) }
            @if reply.value.is_none() && !captured.capture.response.is_empty() {
                (render::plain(&String::from_utf8_lossy(&captured.capture.response)))
            } @else { (body(&reply, |reply| message::one(reply, None))) }
            (attempts::raw_links(&session.id, captured))
        }
        (parts::request(captured, totals.tokens.total_input(), query))
    };
    let back = session_url(&session.id) + "#captures";
    Layout::below(session, &back, title).around(&content)
}
