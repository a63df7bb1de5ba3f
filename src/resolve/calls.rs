//! Each `usage.record` is one call. This pairs it with its own request and its own `step.end`.
//!
//! The first engine writes the usage after the `step.end`; later ones before it, and from 2.11
//! only the `step.end` names the model. One file can hold all three orders.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Fold, Mint, Pending};
use crate::event::{Call, Detail, Event, Interval, ModelSource, Print, Tokens};
use crate::name::Name;
use crate::time::Millis;
use crate::wire::record::{Counts, Request, StepEnd, Usage};

const WAIT_FOR_TIMINGS: Duration = Duration::from_mins(10);
const WAIT_FOR_MODEL: Duration = Duration::from_mins(45);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Calls {
    /// Apart from the other events' mint, so that a call's identity does not depend on them.
    mint: Mint,
    step: Step,
    /// A compaction can run beside a step, so its request is kept apart.
    compaction_request: Option<Attempt>,
    pub unread_steps: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Step {
    uuid: Option<Print>,
    began: Option<Millis>,
    request: Option<Attempt>,
    /// The step's call, until its end.
    held: Option<Event>,
    /// Reviews on the same alias, whose model nothing has named yet.
    followers: Vec<Event>,
    /// The step's end, until its call.
    ended: Option<Ending>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Attempt {
    model: Name,
    alias: Option<Name>,
    effort: Option<Name>,
    time: Millis,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Ending {
    tokens: Option<Tokens>,
    model: Option<Name>,
    reason: Name,
    ttft_ms: Option<u64>,
    duration_ms: Option<u64>,
    request_id: Option<Name>,
    response_id: Option<Name>,
}

impl Calls {
    pub fn pending(&self) -> impl Iterator<Item = Pending> {
        self.step
            .held
            .iter()
            .chain(&self.step.followers)
            .map(|event| {
                let named = event
                    .call()
                    .is_some_and(|call| call.model_source == ModelSource::Wire);
                let wait = if named {
                    WAIT_FOR_TIMINGS
                } else {
                    WAIT_FOR_MODEL
                };
                Pending {
                    event: event.clone(),
                    since: event.time,
                    wait,
                }
            })
    }

    /// When the step's last attempt began, if the wire records attempts.
    pub fn last_attempt(&self) -> Option<Millis> {
        self.step.request.as_ref().map(|request| request.time)
    }
}

impl Fold<'_> {
    pub(super) fn step_begin(&mut self, uuid: Option<Print>) {
        self.abandon_step();
        self.enter_turn();
        self.state.calls.step = Step {
            uuid,
            began: Some(self.state.now),
            ..Step::default()
        };
    }

    /// No `step.end` or usage will come for the current step.
    pub(super) fn abandon_step(&mut self) {
        let step = std::mem::take(&mut self.state.calls.step);
        self.state.calls.unread_steps += u64::from(step.ended.is_some());
        self.out.extend(step.held.into_iter().chain(step.followers));
    }

    /// A request that its compaction never used must not serve a later one.
    pub(super) fn forget_compaction_request(&mut self) {
        self.state.calls.compaction_request = None;
    }

    pub(super) fn request(&mut self, request: Request) {
        let Some(model) = request.model.0 else { return };
        let alias = request.model_alias.0;
        if let Some(alias) = &alias {
            self.state
                .models
                .earlier
                .insert(alias.clone(), model.clone());
        }
        let attempt = Attempt {
            model,
            alias,
            effort: request.thinking_effort.0,
            time: self.state.now,
        };
        if request.kind.is("compaction") {
            self.state.calls.compaction_request = Some(attempt);
        } else {
            self.attempt_began(&attempt.model);
            self.state.calls.step.request = Some(attempt);
        }
    }

    pub(super) fn usage(&mut self, usage: Usage) {
        let of_step = usage.usage_scope.is("turn");
        let of_session = usage.usage_scope.is("session") || usage.usage_scope.0.is_none();
        let (print, mut call) = self.unpaired_call(usage);
        if of_step {
            self.step_usage(print, call);
            return;
        }
        if let Some((began, _)) = self.state.compaction.as_ref().filter(|_| of_session) {
            call.span = Interval::new(*began, call.span.end);
        }
        let calls = &mut self.state.calls;
        if let Some(request) = calls
            .compaction_request
            .take_if(|request| of_session && request.serves(&call))
        {
            request.describe(&mut call);
        }
        let follows = call.model_source == ModelSource::None
            && calls
                .step
                .held
                .as_ref()
                .and_then(Event::call)
                .is_some_and(|held| held.alias == call.alias);
        let event = self.event(print, Detail::Call(call));
        if follows {
            self.state.calls.step.followers.push(event)
        } else {
            self.out.push(event)
        }
    }

    fn unpaired_call(&mut self, usage: Usage) -> (Print, Call) {
        let counts = usage.usage.unwrap_or_default();
        self.state.calls.unread_steps += u64::from(counts.tokens().is_none());
        let tokens = counts.tokens().unwrap_or_default();
        let alias = usage.alias.0.unwrap_or(Name::unknown());
        // Kimi Code's own default.
        let scope = usage.usage_scope.0.unwrap_or(Name::fixed("session"));
        let print = [
            tokens.input,
            tokens.output,
            tokens.cache_read,
            tokens.cache_creation,
        ]
        .into_iter()
        .fold(
            self.print("call").and(&*alias).and(&*scope),
            Print::and_number,
        );
        let (model, model_source) = self
            .likely_model(&alias)
            .unwrap_or((Name::unknown(), ModelSource::None));
        let now = self.state.now;
        let call = Call {
            model,
            model_source,
            alias,
            scope,
            tokens,
            usage_source: counts.source.0,
            effort: None,
            span: Interval::new(now, now),
            duration_ms: None,
            ttft_ms: None,
            request_id: None,
            response_id: None,
            finish_reason: None,
            step: None,
            canonical_model: None,
            cost: None,
        };
        (self.state.calls.mint.distinct(now, print), call)
    }

    fn step_usage(&mut self, print: Print, mut call: Call) {
        let step = &self.state.calls.step;
        // With lines missing, this usage can belong to a step whose beginning we never saw.
        if step.held.is_some()
            || step
                .ended
                .as_ref()
                .is_some_and(|ending| !ending.fits(&call))
        {
            let request = self.state.calls.step.request.take();
            self.abandon_step();
            self.state.calls.step.request = request;
        }
        self.attempt_succeeded();
        self.touch_turn();
        let state = &mut *self.state;
        let step = &mut state.calls.step;
        state.models.alias = Some(call.alias.clone());
        call.effort.clone_from(&state.models.effort);
        call.step = step.uuid;
        if let Some(request) = step.request.take().filter(|request| request.serves(&call)) {
            request.describe(&mut call);
        }
        let Some(ending) = step.ended.take() else {
            call.span = Interval::new(step.began.unwrap_or(call.span.start), state.now);
            self.state.calls.step.held = Some(self.event(print, Detail::Call(call)));
            return;
        };
        // Here the usage follows the step's tools, so the reply ended when the timings say.
        let began = step.began.unwrap_or(call.span.start);
        let attempt = if call.model_source == ModelSource::Wire {
            call.span.start
        } else {
            began
        };
        let replied = ending
            .duration_ms
            .map(|duration| attempt + Duration::from_millis(duration));
        call.span = Interval::new(
            began,
            replied.map_or(attempt, |replied| replied.min(state.now)),
        );
        call.duration_ms = None;
        let is_last_step = ending.reason != "tool_use";
        ending.describe(&mut call);
        self.out.push(self.event(print, Detail::Call(call)));
        self.state.calls.step = Step::default();
        if is_last_step {
            self.turn_ended_unannounced(Name::fixed("completed"));
        }
    }

    pub(super) fn step_end(&mut self, end: StepEnd) {
        self.touch_turn();
        let (ttft_ms, stream_ms) = (
            end.llm_first_token_latency_ms.0,
            end.llm_stream_duration_ms.0,
        );
        let ending = Ending {
            tokens: end.usage.as_ref().and_then(Counts::tokens),
            model: end.model.0,
            reason: end.finish_reason.0.unwrap_or(Name::unknown()),
            ttft_ms,
            duration_ms: ttft_ms
                .zip(stream_ms)
                .map(|(first, rest)| first.saturating_add(rest)),
            request_id: end.request_id.0,
            response_id: end.message_id.0,
        };
        let failed = ending.reason == "error" || ending.reason == "interrupted";
        if failed {
            self.attempt_failed(ending.model.as_ref())
        } else {
            self.attempt_succeeded()
        }

        let step = &self.state.calls.step;
        let same_uuid = step
            .uuid
            .zip(end.uuid.0)
            .map(|(begun, ended)| begun == ended);
        let own_call = step
            .held
            .as_ref()
            .and_then(Event::call)
            .is_some_and(|call| same_uuid.unwrap_or(ending.fits(call)));
        if own_call {
            return self.release(&ending);
        }
        if step.held.is_some() || step.ended.is_some() || same_uuid == Some(false) {
            self.abandon_step();
        }
        // A failed step is not billed, and leaves no usage.
        self.state.calls.step.ended = (!failed).then_some(ending);
    }

    fn release(&mut self, ending: &Ending) {
        let Step {
            mut held,
            mut followers,
            ..
        } = std::mem::take(&mut self.state.calls.step);
        if let Some(Event {
            detail: Detail::Call(call),
            ..
        }) = &mut held
        {
            ending.describe(call);
            if let Some(model) = &ending.model {
                self.state
                    .models
                    .earlier
                    .insert(call.alias.clone(), model.clone());
            }
        }
        for follower in &mut followers {
            if let (Detail::Call(call), Some(model)) = (&mut follower.detail, &ending.model) {
                (call.model, call.model_source) = (model.clone(), ModelSource::Earlier);
            }
        }
        self.out.extend(held.into_iter().chain(followers));
    }
}

impl Attempt {
    fn serves(&self, call: &Call) -> bool {
        self.alias.as_ref().is_none_or(|alias| *alias == call.alias)
    }

    fn describe(self, call: &mut Call) {
        (call.model, call.model_source) = (self.model, ModelSource::Wire);
        call.effort = self.effort.or(call.effort.take());
        call.span = Interval::new(self.time, call.span.end);
        call.duration_ms = Some(call.span.millis());
    }
}

impl Ending {
    fn fits(&self, call: &Call) -> bool {
        self.tokens.is_none_or(|tokens| tokens == call.tokens)
    }

    fn describe(&self, call: &mut Call) {
        if let Some(model) = &self.model {
            (call.model, call.model_source) = (model.clone(), ModelSource::Wire);
        }
        call.duration_ms = self.duration_ms.or(call.duration_ms);
        call.ttft_ms = self.ttft_ms;
        call.request_id.clone_from(&self.request_id);
        call.response_id.clone_from(&self.response_id);
        call.finish_reason = Some(self.reason.clone());
    }
}
