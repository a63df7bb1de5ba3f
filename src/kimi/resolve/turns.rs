//! Turns, and the prompts and skills that start or steer them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Emitter, Pending, Tools};
use crate::kimi::wire::record::{Message, MessageOrigin, TurnCancel, TurnPrompt};
use crate::model::{
    Delegation, Detail, Event, Fingerprint, Name, Prompt, Skill, Turn, TurnEnded, TurnRef,
};

const WAIT_IN_SILENCE: Duration = Duration::from_mins(45);
/// A wire is silent, but its turn alive, while a person or a subagent is being waited for.
const WAIT_FOR_OTHERS: Duration = Duration::from_hours(12);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Turns {
    open: Option<OpenTurn>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OpenTurn {
    /// Gives the finished turn its identity and start.
    root: Event,
    progress: Turn,
    has_stepped: bool,
    has_call: bool,
    /// One activation of a skill shows in several records.
    last_activation: Option<Fingerprint>,
}

/// How a turn began.
pub struct Opening {
    prompt_id: Option<Name>,
    is_delegated: bool,
    is_promptless: bool,
}

impl Opening {
    pub fn of(prompt: &TurnPrompt, out: &Emitter<'_>) -> Self {
        let is_triggered = prompt
            .origin
            .0
            .as_ref()
            .is_some_and(|origin| origin.kind.is("system_trigger"));
        Self {
            prompt_id: prompt.prompt_id.0.clone(),
            is_delegated: is_triggered && !out.context.origin.is_main(),
            is_promptless: false,
        }
    }

    /// A step has a turn even if the prompt's line is lost.
    pub fn promptless(out: &Emitter<'_>) -> Self {
        Self {
            prompt_id: None,
            is_delegated: !out.context.origin.is_main(),
            is_promptless: true,
        }
    }
}

impl Turns {
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn pending(&self, tools: &Tools) -> Option<Pending> {
        self.open.as_ref().map(|turn| Pending {
            event: turn.clone().finish(tools),
            since: turn.progress.end,
            wait: if tools.wait_for_others() {
                WAIT_FOR_OTHERS
            } else {
                WAIT_IN_SILENCE
            },
        })
    }

    pub fn open(&mut self, opening: Opening, out: &mut Emitter<'_>) {
        let fingerprint = out.distinct(out.fingerprint("turn"));
        let mut root = out.event(fingerprint, Detail::Turn(Turn::default()));
        root.turn = Some(TurnRef {
            id: root.uid(),
            prompt_id: opening.prompt_id,
            delegated: opening.is_delegated,
        });
        out.stamps.turn.clone_from(&root.turn);
        let progress = Turn {
            end: out.now(),
            is_promptless: opening.is_promptless,
            ..Turn::default()
        };
        self.open = Some(OpenTurn {
            root,
            progress,
            has_stepped: false,
            has_call: false,
            last_activation: None,
        });
    }

    /// The prompt that has just opened the turn.
    pub fn prompt(&mut self, prompt: TurnPrompt, out: &mut Emitter<'_>) {
        let Some(turn) = &mut self.open else { return };
        let origin = prompt.origin.0.unwrap_or_default();
        if origin.is_person() && !prompt.trigger.is("continue") {
            let length = prompt.input.0.0;
            turn.progress.prompt_length = Some(length);
            typed(length, &origin, out);
        }
        turn.notice_skill(origin, out);
    }

    pub fn message(&mut self, message: Message, out: &mut Emitter<'_>) {
        // Outside a turn, messages are history that was copied from another agent.
        let (Some(turn), Some(origin)) = (&mut self.open, message.origin.0) else {
            return;
        };
        // Before the first step it is the turn's own prompt; after it, a person steers the turn.
        if turn.has_stepped && message.role.is("user") && origin.is_person() {
            typed(message.content.0.0, &origin, out);
        }
        turn.notice_skill(origin, out);
    }

    pub fn touch(&mut self, out: &Emitter<'_>) {
        if let Some(turn) = &mut self.open {
            turn.progress.end = turn.progress.end.max(out.now());
        }
    }

    pub fn step_began(&mut self, out: &Emitter<'_>) {
        self.touch(out);
        if let Some(turn) = &mut self.open {
            turn.has_stepped = true;
        }
    }

    pub fn call_made(&mut self) {
        if let Some(turn) = &mut self.open {
            turn.has_call = true;
        }
    }

    pub fn delegate(&mut self, delegation: Delegation, out: &Emitter<'_>) {
        self.touch(out);
        if let Some(turn) = &mut self.open
            && !turn.progress.delegations.contains(&delegation)
        {
            turn.progress.delegations.push(delegation);
        }
    }

    /// The turn stays open, because its tools report after this.
    pub fn cancel(&mut self, cancel: &TurnCancel, out: &mut Emitter<'_>) {
        if cancel.target.is_none() {
            self.note_outcome(Name::fixed("cancelled"), None, None, out);
        }
    }

    pub fn note_outcome(
        &mut self,
        outcome: Name,
        duration_ms: Option<u64>,
        error_code: Option<Name>,
        out: &mut Emitter<'_>,
    ) {
        self.touch(out);
        let Some(turn) = self
            .open
            .as_mut()
            .filter(|turn| turn.progress.outcome.is_none())
        else {
            return;
        };
        out.stamps.losses.turns_without_calls +=
            u64::from(outcome == "completed" && !turn.has_call);
        turn.progress.outcome = Some(outcome.clone());
        turn.progress.error_code.clone_from(&error_code);
        let duration_ms = duration_ms.unwrap_or(out.now().since(turn.root.time));
        let ended = TurnEnded {
            outcome,
            duration_ms,
            error_code,
        };
        out.emit(out.fingerprint("turn ended"), Detail::TurnEnded(ended));
    }

    pub fn close(&mut self, tools: &Tools, out: &mut Emitter<'_>) {
        if let Some(turn) = self.open.take() {
            out.push(turn.finish(tools));
            out.stamps.turn = None;
        }
    }
}

impl OpenTurn {
    fn notice_skill(&mut self, origin: MessageOrigin, out: &mut Emitter<'_>) {
        let Some(name) = origin.skill_name.0 else {
            return;
        };
        let activation = origin.activation_id.0.unwrap_or(Fingerprint::of(&*name));
        if self.last_activation.replace(activation) != Some(activation) {
            let skill = Skill {
                name,
                source: origin.skill_source.0,
                trigger: origin.trigger.0,
            };
            out.emit(
                out.fingerprint("skill").and_number(activation.0),
                Detail::Skill(skill),
            );
        }
    }

    fn finish(self, tools: &Tools) -> Event {
        let unfinished = tools.unfinished_parents(&self.progress.delegations);
        let turn = Turn {
            unfinished,
            ..self.progress
        };
        Event {
            detail: Detail::Turn(turn),
            ..self.root
        }
    }
}

fn typed(length: u64, origin: &MessageOrigin, out: &mut Emitter<'_>) {
    let prompt = Prompt {
        length,
        command: origin.skill_name.0.clone(),
    };
    out.emit(out.fingerprint("prompt"), Detail::Prompt(prompt));
}
