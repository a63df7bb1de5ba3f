//! Format 1's values were postcard, by position. So the order of the fields below is that format,
//! and must never change.

use serde::de::DeserializeOwned;

use crate::model::{
    ApiError, ApiRetry, Call, Compaction, Cost, CostSource, Decision, DecisionSource, Delegation,
    Detail, DirectoryId, Event, Fingerprint, Identity, Interval, Millis, ModelSource, Name, Origin,
    Place, Price, Project, Prompt, Repository, SessionStart, Skill, SpanId, SubagentRun, Tokens,
    ToolDecision, ToolOutcome, ToolRun, ToolUse, Turn, TurnEnded, TurnRef, Uid, UnfinishedTool,
    WireCreated, Work, shape,
};

pub struct Reader<'b> {
    rest: &'b [u8],
    price: Price,
    /// Some text did not have its field's shape.
    pub was_scrubbed: bool,
}

pub struct OldEvent {
    pub event: Event,
    pub price: Price,
    pub was_scrubbed: bool,
}

pub struct OldOrigin {
    pub origin: Origin,
    pub directories: Vec<DirectoryId>,
}

impl<'b> Reader<'b> {
    /// `None` if the value is damaged or null.
    pub fn column<T>(
        row: &'b rusqlite::Row<'_>,
        column: usize,
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> rusqlite::Result<Option<T>> {
        let bytes = row.get_ref(column)?.as_bytes().ok();
        Ok(bytes.and_then(|rest| {
            read(&mut Self {
                rest,
                price: Price::default(),
                was_scrubbed: false,
            })
        }))
    }

    pub fn take<T: DeserializeOwned>(&mut self) -> Option<T> {
        let (value, rest) = postcard::take_from_bytes(self.rest).ok()?;
        self.rest = rest;
        Some(value)
    }

    pub fn maybe<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.take()? {
            read(self).map(Some)
        } else {
            Some(None)
        }
    }

    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.take::<u64>()?).map(|_| read(self)).collect()
    }

    pub fn one_of<T: Copy>(&mut self, variants: &[T]) -> Option<T> {
        variants.get(self.take::<usize>()?).copied()
    }

    pub fn name(&mut self) -> Option<Name> {
        self.shaped(Name::new)
    }

    pub fn keyword(&mut self) -> Option<Name> {
        self.shaped(shape::keyword)
    }

    pub fn title(&mut self) -> Option<Name> {
        self.shaped(shape::title)
    }

    pub fn tool_name(&mut self) -> Option<Name> {
        self.shaped(shape::tool_name)
    }

    fn id(&mut self) -> Option<Name> {
        self.shaped(shape::id)
    }

    fn shaped(&mut self, shape: fn(&str) -> Name) -> Option<Name> {
        let text: String = self.take()?;
        let name = shape(&text);
        self.was_scrubbed |= *name != *text;
        Some(name)
    }

    pub fn time(&mut self) -> Option<Millis> {
        self.take().map(Millis::new)
    }

    fn span_id(&mut self) -> Option<SpanId> {
        self.take().map(SpanId)
    }

    fn interval(&mut self) -> Option<Interval> {
        Some(Interval::new(self.time()?, self.time()?))
    }

    pub fn place(&mut self) -> Option<Place> {
        Some(Place {
            trace: Uid(self.take()?),
            parent: self.maybe(Self::span_id)?,
        })
    }

    pub fn project(&mut self) -> Option<Project> {
        let repository = |input: &mut Self| {
            Some(Repository {
                name: input.name()?,
                owner: input.name()?,
                url: input.name()?,
            })
        };
        let mut project = Project {
            name: self.name()?,
            repository: self.maybe(repository)?,
        };
        // A comment after a remote's URL was taken for a part of it.
        if project
            .repository
            .take_if(|repository| {
                repository.url.contains([';', '#']) || repository.url.contains("%20")
            })
            .is_some()
        {
            self.was_scrubbed = true;
        }
        Some(project)
    }

    pub fn origin(&mut self) -> Option<OldOrigin> {
        Some(OldOrigin {
            origin: Origin {
                session: self.name()?,
                agent: self.name()?,
                project: self.maybe(Self::project)?,
            },
            directories: self.list(|input| input.take().map(DirectoryId))?,
        })
    }

    pub fn event(&mut self) -> Option<OldEvent> {
        let turn = |input: &mut Self| {
            Some(TurnRef {
                id: Uid(input.take()?),
                prompt_id: input.maybe(Self::id)?,
                delegated: input.take()?,
            })
        };
        let event = Event {
            identity: Identity {
                fingerprint: Fingerprint(self.take()?),
                wire_created: WireCreated::new(self.take::<Option<u64>>()?.unwrap_or(0)),
            },
            time: self.time()?,
            agent_name: self.maybe(Self::title)?,
            turn: self.maybe(turn)?,
            detail: self.detail()?,
        };
        Some(OldEvent {
            event,
            price: std::mem::take(&mut self.price),
            was_scrubbed: self.was_scrubbed,
        })
    }

    fn detail(&mut self) -> Option<Detail> {
        Some(match self.take::<u32>()? {
            0 => Detail::Call(self.call()?),
            1 => Detail::Tool(self.tool_run()?),
            2 => Detail::Decision(ToolDecision {
                span_id: self.span_id()?,
                tool: self.tool()?,
                decision: self.decision()?,
            }),
            3 => Detail::Prompt(Prompt {
                length: self.take()?,
                command: self.maybe(Self::title)?,
            }),
            4 => Detail::Error(self.error()?),
            5 => Detail::Retry(ApiRetry {
                failure: self.error()?,
                delay_ms: self.take()?,
            }),
            6 => Detail::Compaction(Compaction {
                trigger: self.maybe(Self::keyword)?,
                success: self.take()?,
                duration_ms: self.take()?,
                pre_tokens: self.take()?,
                post_tokens: self.take()?,
            }),
            7 => Detail::Subagent(SubagentRun {
                agent: self.id()?,
                kind: self.maybe(Self::title)?,
                background: self.take()?,
                outcome: self.keyword()?,
                duration_ms: self.take()?,
                context_tokens: self.take()?,
            }),
            8 => Detail::Skill(Skill {
                name: self.title()?,
                source: self.maybe(Self::keyword)?,
                trigger: self.maybe(Self::keyword)?,
            }),
            9 => Detail::TurnEnded(TurnEnded {
                outcome: self.keyword()?,
                duration_ms: self.take()?,
                error_code: self.maybe(Self::keyword)?,
            }),
            10 => Detail::Turn(self.turn()?),
            11 => Detail::Session(self.session_start()?),
            _ => return None,
        })
    }

    fn call(&mut self) -> Option<Call> {
        use ModelSource::{Config, Earlier, Wire};
        let call = Call {
            model: self.name()?,
            model_source: self.one_of(&[Wire, Earlier, Config, ModelSource::None])?,
            provider: None,
            alias: self.name()?,
            scope: self.keyword()?,
            tokens: Tokens {
                input: self.take()?,
                output: self.take()?,
                cache_read: self.take()?,
                cache_creation: self.take()?,
            },
            usage_source: self.maybe(Self::keyword)?,
            effort: self.maybe(Self::keyword)?,
            span: self.interval()?,
            duration_ms: self.take()?,
            ttft_ms: self.take()?,
            request_id: self.maybe(Self::id)?,
            response_id: self.maybe(Self::id)?,
            finish_reason: self.maybe(Self::keyword)?,
            step: self.take::<Option<u64>>()?.map(Fingerprint),
        };
        let cost = |input: &mut Self| {
            Some(Cost {
                nanos: input.take()?,
                source: input.one_of(&[CostSource::List, CostSource::Override])?,
            })
        };
        self.price = Price {
            api_model: self.maybe(Self::name)?,
            cost: self.maybe(cost)?,
        };
        Some(call)
    }

    fn tool(&mut self) -> Option<ToolUse> {
        Some(ToolUse {
            name: self.tool_name()?,
            id: self.maybe(Self::id)?,
            model: self.maybe(Self::name)?,
            language: self.maybe(Self::name)?,
        })
    }

    fn tool_run(&mut self) -> Option<ToolRun> {
        Some(ToolRun {
            tool: self.tool()?,
            span_id: self.span_id()?,
            span: self.interval()?,
            approval: self.maybe(Self::interval)?,
            duration_ms: self.take()?,
            outcome: self.outcome()?,
            input_bytes: self.take()?,
            output_bytes: self.take()?,
            implied_decision: self.maybe(Self::decision)?,
            work: Work {
                lines_added: self.take()?,
                lines_removed: self.take()?,
                commits: self.take()?,
                pull_requests: self.take()?,
            },
        })
    }

    pub fn outcome(&mut self) -> Option<ToolOutcome> {
        use ToolOutcome::{Error, NotFound, Rejected, Success};
        self.one_of(&[Success, Error, Rejected, NotFound])
    }

    fn decision(&mut self) -> Option<Decision> {
        Some(Decision {
            accepted: self.take()?,
            source: self.decision_source()?,
            permission_mode: self.maybe(Self::keyword)?,
        })
    }

    pub fn decision_source(&mut self) -> Option<DecisionSource> {
        use DecisionSource::{
            AutoReview, Config, UserAbort, UserPermanent, UserReject, UserTemporary,
        };
        self.one_of(&[
            Config,
            UserTemporary,
            UserPermanent,
            UserReject,
            UserAbort,
            AutoReview,
        ])
    }

    pub fn session_start(&mut self) -> Option<SessionStart> {
        self.one_of(&[SessionStart::Fresh, SessionStart::Fork])
    }

    fn error(&mut self) -> Option<ApiError> {
        Some(ApiError {
            model: self.maybe(Self::name)?,
            name: self.maybe(Self::keyword)?,
            code: self.maybe(Self::keyword)?,
            status: self.take()?,
            kind: None,
            request_id: self.maybe(Self::id)?,
            attempt: self.take()?,
            duration_ms: self.take()?,
        })
    }

    fn turn(&mut self) -> Option<Turn> {
        let delegation = |input: &mut Self| {
            Some(Delegation {
                child: input.id()?,
                since: input.time()?,
                tool_span: input.maybe(Self::span_id)?,
            })
        };
        let unfinished = |input: &mut Self| {
            Some(UnfinishedTool {
                tool: input.tool()?,
                span_id: input.span_id()?,
                start: input.time()?,
            })
        };
        Some(Turn {
            end: self.time()?,
            outcome: self.maybe(Self::keyword)?,
            error_code: self.maybe(Self::keyword)?,
            prompt_length: self.take()?,
            delegations: self.list(delegation)?,
            unfinished: self.list(unfinished)?,
            is_promptless: false,
        })
    }
}
