//! Calls as `show` prints them. Messages are read one at a time, so a long history is never in memory.

use std::borrow::Cow;
use std::io;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::study::{Listed, NoCapture, Role, Study};
use super::transcript::{
    CallNote, Captured, Contents, Exchange, Part, Session, Tool, TranscriptError,
};
use crate::model::{self, Cost, Tokens, Uid};
use crate::tap::Outcome;

/// One JSON document.
#[derive(Serialize)]
pub struct Shown<'a> {
    #[serde(flatten)]
    head: Value,
    request: Request<'a>,
    response: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    capture: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    capture_note: Option<String>,
}

#[derive(Serialize)]
struct Request<'a> {
    system_prompt: Part<String>,
    tools: Part<Vec<Tool>>,
    parameters: Part<Map<String, Value>>,
    messages: Part<Messages<'a>>,
}

struct Messages<'a>(&'a dyn Contents);

impl Serialize for Messages<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(
            (0..self.0.message_count()).filter_map(|at| self.0.messages(at..at + 1).value?.pop()),
        )
    }
}

impl<'a> Request<'a> {
    fn of(contents: &'a dyn Contents) -> Self {
        let Part {
            provenance,
            note,
            value,
        } = contents.messages(0..0);
        Self {
            system_prompt: contents.system_prompt(),
            tools: contents.tools(),
            parameters: contents.parameters(),
            messages: Part {
                provenance,
                note,
                value: value.map(|_| Messages(contents)),
            },
        }
    }
}

type Print<'p> = &'p mut dyn FnMut(&Shown<'_>) -> io::Result<()>;

/// Also one that a fork inherited. The inner error is that of printing.
pub fn show_call(
    session: &Session<'_>,
    uid: Uid,
    print: Print<'_>,
) -> Result<io::Result<()>, TranscriptError> {
    // Only a join needs all of the session's calls.
    if let Some(why) = NoCapture::in_all_of(session) {
        let rebuilt = session.exchange(uid)?;
        let shown = call(&rebuilt, &rebuilt, None, why.note());
        return Ok(print(&shown.ok_or(TranscriptError::NoCall(uid))?));
    }
    let listing = Listing::of(session)?;
    let note = listing.0.notes.call(uid);
    Ok(listing.call(note.ok_or(TranscriptError::NoCall(uid))?, print))
}

/// What `show` can print of a whole session.
pub struct Listing(Study);

impl Listing {
    pub fn of(session: &Session<'_>) -> Result<Self, TranscriptError> {
        let mut study = Study::of(session)?;
        study.take_up_captures(session);
        Ok(Self(study))
    }

    /// Agent by agent, without those that a fork inherited.
    pub fn calls(&self, print: Print<'_>) -> io::Result<()> {
        (self.0.calls()).try_for_each(|own| self.call(own.note, print))
    }

    pub fn unrecorded_count(&self) -> usize {
        self.0.unrecorded().count()
    }

    /// The captured requests that are no call, oldest first.
    pub fn unrecorded(&self, print: Print<'_>) -> io::Result<()> {
        if let Some(problem) = &self.0.attempts.problem {
            return Err(io::Error::other(problem.clone()));
        }
        for listed in self.0.unrecorded() {
            match self.0.attempts.load(listed) {
                Ok(captured) => print(&self.request(listed, &captured))?,
                Err(why) => tracing::warn!("request {} is left out. {why}", listed.id.0),
            }
        }
        Ok(())
    }

    fn call(&self, note: &CallNote, print: Print<'_>) -> io::Result<()> {
        let (open, attempts) = (self.0.open(note)?, &self.0.attempts);
        let capture = open.captured.as_ref().ok().map(|captured| {
            let earlier = attempts.of_call(note.uid).filter(|it| it.id != captured.id);
            let earlier = earlier.filter_map(|listed| attempts.load(listed).ok());
            let mut capture = capture(captured);
            capture["earlier_attempts"] = earlier.map(|it| attempt(&it)).collect();
            let difference = open.compared(|it| it.is_exact.then(|| json!(it.first_difference)));
            if let Some(difference) = difference.flatten() {
                capture["first_difference"] = difference;
            }
            capture
        });
        let shown = call(
            &open.rebuilt,
            open.contents(),
            capture,
            open.fallback_note(),
        );
        shown.map_or(Ok(()), |shown| print(&shown))
    }

    fn request<'a>(&self, listed: &Listed, captured: &'a Captured) -> Shown<'a> {
        let attempt = &listed.attempt;
        let repeated_by = match listed.role {
            Role::Repeated(uid) => Some(uid.to_string()),
            _ => None,
        };
        let (cost_usd, cost_source) = price(self.0.cost_of(attempt));
        Shown {
            head: json!({
                "session_id": self.0.session,
                "time": attempt.started.iso().to_string(),
                "model": attempt.model,
                "repeated_by": repeated_by,
                "may_be_a_call": listed.role == Role::Uncertain,
            }),
            request: Request::of(captured),
            response: json!({
                "message": captured.response(),
                "usage": attempt.tokens.map(|tokens| usage(tokens, "provider")),
                "usage_is_partial": attempt.has_partial_usage(),
                "cost_usd": cost_usd,
                "cost_source": cost_source,
            }),
            capture: Some(capture(captured)),
            capture_note: None,
        }
    }
}

fn call<'a>(
    rebuilt: &Exchange,
    contents: &'a dyn Contents,
    capture: Option<Value>,
    capture_note: Option<String>,
) -> Option<Shown<'a>> {
    let (event, origin) = (&rebuilt.event, &rebuilt.origin);
    let call = event.call()?;
    let source = call.usage_source.as_deref().unwrap_or("provider");
    let (cost_usd, cost_source) = price(rebuilt.cost);
    Some(Shown {
        head: json!({
            "uid": event.uid().to_string(),
            "session_id": origin.session,
            "agent_id": origin.agent,
            "time": event.time.iso().to_string(),
            "model": call.model,
            "model_alias": call.alias,
            "model_source": <&str>::from(call.model_source),
            "usage_scope": call.scope,
        }),
        request: Request::of(contents),
        response: json!({
            "message": contents.response(),
            "stop_reason": call.finish_reason,
            "usage": usage(call.tokens, source),
            "cost_usd": cost_usd,
            "cost_source": cost_source,
            "duration_ms": call.duration_ms,
            "ttft_ms": call.ttft_ms,
        }),
        capture,
        capture_note,
    })
}

fn usage(tokens: Tokens, source: &str) -> Value {
    json!({
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_tokens": tokens.cache_read,
        "cache_creation_tokens": tokens.cache_creation,
        "source": source,
    })
}

fn price(cost: Option<Cost>) -> (Option<f64>, Option<&'static str>) {
    (cost.map(|cost| (model::dollars(cost.nanos), cost.source.into()))).unzip()
}

/// The bodies are strings, so that they keep their bytes.
fn capture(captured: &Captured) -> Value {
    let mut capture = attempt(captured);
    capture["request_body"] = text(&captured.capture.request).into();
    capture["response_assembled"] = json!(captured.assembled);
    capture
}

fn attempt(captured: &Captured) -> Value {
    let attempt = &captured.capture.attempt;
    let outcome = match &attempt.outcome {
        Outcome::Complete => "complete",
        Outcome::Cancelled => "cancelled",
        Outcome::Failed(_) => "failed",
        Outcome::Unfinished => "unfinished",
    };
    json!({
        "started": attempt.started.iso().to_string(),
        "duration_ms": attempt.duration_ms,
        "first_byte_ms": attempt.first_byte_ms,
        "protocol": attempt.protocol,
        "url": attempt.url,
        "status": attempt.status,
        "outcome": outcome,
        "error": captured.error(),
        "is_redacted": attempt.is_redacted,
        "response_body": text(&captured.capture.response),
    })
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}
