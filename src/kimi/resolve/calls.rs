//! Each `usage.record` is one call. This pairs it with its own request and its own `step.end`.
//!
//! The first engine writes the usage after the `step.end`; later ones before it, and from 2.11
//! only the `step.end` names the model. One file can hold all three orders.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ordinals::Ordinals;
use super::{Emitter, Models, Pending};
use crate::kimi::wire::Counts;
use crate::kimi::wire::record::{Request, StepEnd, Usage};
use crate::model::{Call, Detail, Event, Fingerprint, Interval, Millis, ModelSource, Name, Tokens};

const WAIT_FOR_TIMINGS: Duration = Duration::from_mins(10);
const WAIT_FOR_MODEL: Duration = Duration::from_mins(45);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Calls {
    /// Apart from those of other events, so that a call's identity does not depend on them.
    ordinals: Ordinals,
    step: Step,
    /// A compaction can run beside a step, so its request is kept apart.
    compaction_request: Option<Attempt>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Step {
    uuid: Option<Fingerprint>,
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
pub struct Ending {
    uuid: Option<Fingerprint>,
    tokens: Option<Tokens>,
    pub model: Option<Name>,
    reason: Name,
    ttft_ms: Option<u64>,
    duration_ms: Option<u64>,
    request_id: Option<Name>,
    response_id: Option<Name>,
}

/// A call as its `usage.record` alone gives it.
pub struct Unpaired(Fingerprint, Call);

impl Unpaired {
    pub fn is_of_step(&self) -> bool {
        self.1.scope == "turn"
    }
}

impl Calls {
    /// The wait runs from the wire's `last_record`: while it is written to, its step can still end.
    pub fn pending(&self, last_record: Millis) -> impl Iterator<Item = Pending> {
        self.step
            .held
            .iter()
            .chain(&self.step.followers)
            .map(move |event| {
                let is_named = event
                    .call()
                    .is_some_and(|call| call.model_source == ModelSource::Wire);
                Pending {
                    event: event.clone(),
                    since: event.time.max(last_record),
                    wait: if is_named {
                        WAIT_FOR_TIMINGS
                    } else {
                        WAIT_FOR_MODEL
                    },
                }
            })
    }

    /// When the step's last attempt began, if the wire records attempts.
    pub fn last_attempt(&self) -> Option<Millis> {
        self.step.request.as_ref().map(|request| request.time)
    }

    pub fn begin_step(&mut self, uuid: Option<Fingerprint>, out: &Emitter<'_>) {
        self.step = Step {
            uuid,
            began: Some(out.now()),
            ..Step::default()
        };
    }

    /// No `step.end` or usage will come for the current step.
    pub fn abandon_step(&mut self, out: &mut Emitter<'_>) {
        let step = std::mem::take(&mut self.step);
        out.stamps.losses.unread_steps += u64::from(step.ended.is_some());
        for event in step.held.into_iter().chain(step.followers) {
            out.push(event);
        }
    }

    /// A request that its compaction never used must not serve a later one.
    pub fn forget_compaction_request(&mut self) {
        self.compaction_request = None;
    }

    pub fn request(&mut self, request: Request, model: Name, out: &Emitter<'_>) {
        let slot = if request.kind.is("compaction") {
            &mut self.compaction_request
        } else {
            &mut self.step.request
        };
        *slot = Some(Attempt {
            model,
            alias: request.model_alias.0,
            effort: request.thinking_effort.0,
            time: out.now(),
        });
    }

    pub fn unpaired(&mut self, usage: Usage, models: &Models, out: &mut Emitter<'_>) -> Unpaired {
        let counts = usage.usage.0.unwrap_or_default();
        match counts.tokens() {
            None => out.stamps.losses.unread_steps += 1,
            Some(_) => out.stamps.losses.odd_usages += u64::from(counts.is_odd()),
        }
        let tokens = counts.tokens().unwrap_or_default();
        let alias = usage.alias.0.unwrap_or(Name::unknown());
        // Kimi Code's own default.
        let scope = usage.usage_scope.0.unwrap_or(Name::fixed("session"));
        let fingerprint = [
            tokens.input,
            tokens.output,
            tokens.cache_read,
            tokens.cache_creation,
        ]
        .into_iter()
        .fold(
            out.fingerprint("call").and(&*alias).and(&*scope),
            Fingerprint::and_number,
        );
        let likely = models.likely(&alias, out.context);
        let (model, model_source) = likely.unwrap_or((Name::unknown(), ModelSource::None));
        let now = out.now();
        let call = Call {
            model,
            model_source,
            provider: None,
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
        };
        Unpaired(self.ordinals.distinct(now, fingerprint), call)
    }

    /// A compaction, a review or a prediction.
    pub fn side_call(
        &mut self,
        Unpaired(fingerprint, mut call): Unpaired,
        compaction_began: Option<Millis>,
        out: &mut Emitter<'_>,
    ) {
        if call.scope == "session" {
            call.span = Interval::new(compaction_began.unwrap_or(call.span.start), call.span.end);
            if let Some(request) = self
                .compaction_request
                .take_if(|request| request.serves(&call))
            {
                request.describe(&mut call);
            }
        }
        let held = self.step.held.as_ref().and_then(Event::call);
        let follows = call.model_source == ModelSource::None
            && held.is_some_and(|held| held.alias == call.alias);
        let event = out.event(fingerprint, Detail::Call(call));
        if follows {
            self.step.followers.push(event);
        } else {
            out.push(event);
        }
    }

    /// True if the call's step has ended already, and called no tool.
    pub fn step_call(
        &mut self,
        Unpaired(fingerprint, mut call): Unpaired,
        models: &mut Models,
        out: &mut Emitter<'_>,
    ) -> bool {
        let request = self.step.request.take();
        // With lines missing, this usage can belong to a step whose beginning we never saw.
        if self.step.held.is_some()
            || self
                .step
                .ended
                .as_ref()
                .is_some_and(|ending| !ending.fits(&call))
        {
            self.abandon_step(out);
        }
        models.use_alias(&call.alias);
        call.effort = models.effort();
        call.step = self.step.uuid;
        if let Some(request) = request.filter(|request| request.serves(&call)) {
            request.describe(&mut call);
        }
        let began = self.step.began.unwrap_or(call.span.start);
        let Some(ending) = self.step.ended.take() else {
            call.span = Interval::new(began, out.now());
            self.step.held = Some(out.event(fingerprint, Detail::Call(call)));
            return false;
        };
        // Here the usage follows the step's tools, so the reply ended when the timings say.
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
            replied.map_or(attempt, |replied| replied.min(out.now())),
        );
        call.duration_ms = None;
        ending.describe(&mut call);
        out.push(out.event(fingerprint, Detail::Call(call)));
        self.step = Step::default();
        ending.reason != "tool_use"
    }

    pub fn end_step(&mut self, ending: Ending, models: &mut Models, out: &mut Emitter<'_>) {
        let same_uuid = self
            .step
            .uuid
            .zip(ending.uuid)
            .map(|(begun, ended)| begun == ended);
        let held = self.step.held.as_ref().and_then(Event::call);
        if held.is_some_and(|call| same_uuid.unwrap_or(ending.fits(call))) {
            return self.release(&ending, models, out);
        }
        if held.is_some() || self.step.ended.is_some() || same_uuid == Some(false) {
            self.abandon_step(out);
        }
        // A failed step is not billed, and leaves no usage.
        self.step.ended = Some(ending).filter(|ending| !ending.has_failed());
    }

    fn release(&mut self, ending: &Ending, models: &mut Models, out: &mut Emitter<'_>) {
        let Step {
            mut held,
            mut followers,
            ..
        } = std::mem::take(&mut self.step);
        if let Some(Event {
            detail: Detail::Call(call),
            ..
        }) = &mut held
        {
            ending.describe(call);
            if let Some(model) = &ending.model {
                models.learn(&call.alias, model);
            }
        }
        for follower in &mut followers {
            if let (Detail::Call(call), Some(model)) = (&mut follower.detail, &ending.model) {
                call.model = model.clone();
                call.model_source = ModelSource::Earlier;
            }
        }
        for event in held.into_iter().chain(followers) {
            out.push(event);
        }
    }
}

impl Attempt {
    fn serves(&self, call: &Call) -> bool {
        self.alias.as_ref().is_none_or(|alias| *alias == call.alias)
    }

    fn describe(self, call: &mut Call) {
        call.model = self.model;
        call.model_source = ModelSource::Wire;
        call.effort = self.effort.or(call.effort.take());
        call.span = Interval::new(self.time, call.span.end);
        call.duration_ms = Some(call.span.millis());
    }
}

impl Ending {
    pub fn of(end: StepEnd) -> Self {
        let ttft_ms = end.llm_first_token_latency_ms.0;
        let timings = ttft_ms.zip(end.llm_stream_duration_ms.0);
        Self {
            uuid: end.uuid.0,
            tokens: end.usage.0.as_ref().and_then(Counts::tokens),
            model: end.model.0,
            reason: end.finish_reason.0.unwrap_or(Name::unknown()),
            ttft_ms,
            duration_ms: timings.map(|(first, rest)| first.saturating_add(rest)),
            request_id: end.request_id.0,
            response_id: end.message_id.0,
        }
    }

    pub fn has_failed(&self) -> bool {
        self.reason == "error" || self.reason == "interrupted"
    }

    fn fits(&self, call: &Call) -> bool {
        self.tokens.is_none_or(|tokens| tokens == call.tokens)
    }

    fn describe(&self, call: &mut Call) {
        if let Some(model) = &self.model {
            call.model = model.clone();
            call.model_source = ModelSource::Wire;
        }
        call.duration_ms = self.duration_ms.or(call.duration_ms);
        call.ttft_ms = self.ttft_ms;
        call.request_id.clone_from(&self.request_id);
        call.response_id.clone_from(&self.response_id);
        call.finish_reason = Some(self.reason.clone());
    }
}
