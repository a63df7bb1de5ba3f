//! Turns, and the prompts and skills that start or steer them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::tools::Tools;
use super::{Fold, Pending};
use crate::event::{Delegation, Detail, Event, Print, Prompt, Skill, Turn, TurnEnded, TurnRef};
use crate::name::Name;
use crate::wire::record::{self, Message, MessageOrigin, TurnCancel, TurnPrompt};

const WAIT_IN_SILENCE: Duration = Duration::from_mins(45);
/// A wire is silent, but its turn alive, while a person or a subagent is being waited for.
const WAIT_FOR_OTHERS: Duration = Duration::from_hours(12);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenTurn {
    /// Gives the finished turn its identity and start.
    pub root: Event,
    progress: Turn,
    has_stepped: bool,
    /// One activation of a skill shows in several records.
    last_activation: Option<Print>,
}

impl OpenTurn {
    pub fn pending(&self, tools: &Tools) -> Pending {
        let wait = if tools.wait_for_others() {
            WAIT_FOR_OTHERS
        } else {
            WAIT_IN_SILENCE
        };
        Pending {
            event: self.clone().finish(tools),
            since: self.progress.end,
            wait,
        }
    }

    pub fn delegate(&mut self, delegation: Delegation) {
        if !self.progress.delegations.contains(&delegation) {
            self.progress.delegations.push(delegation);
        }
    }

    fn finish(self, tools: &Tools) -> Event {
        let unfinished = tools.unfinished_parents(&self.progress.delegations);
        Event {
            detail: Detail::Turn(Turn {
                unfinished,
                ..self.progress
            }),
            ..self.root
        }
    }
}

impl Fold<'_> {
    pub(super) fn turn_prompt(&mut self, prompt: TurnPrompt) {
        self.leave_turn();
        self.notice_unmarked_fork();
        // An import writes the other agent's conversation as a prompt, before any profile.
        if self.context.origin.session.starts_with("ses_")
            && self.state.models.alias.is_none()
            && prompt.prompt_id.0.is_none()
        {
            return;
        }
        let origin = prompt.origin.unwrap_or_default();
        let delegated = !self.context.origin.is_main() && origin.kind.is("system_trigger");
        let typed = origin.is_person() && !prompt.trigger.is("continue");
        let length = prompt.input.0.0;
        self.open_turn(prompt.prompt_id.0, delegated, typed.then_some(length));
        if typed {
            self.prompted(length, &origin);
        }
        self.notice_skill(origin);
    }

    pub(super) fn message(&mut self, message: Message) {
        // Outside a turn, messages are history that was copied from another agent.
        let (Some(turn), Some(origin)) = (&self.state.turn, message.origin) else {
            return;
        };
        // Before the first step it is the turn's own prompt; after it, a person steers the turn.
        if turn.has_stepped && message.role.is("user") && origin.is_person() {
            self.prompted(message.content.0.0, &origin);
        }
        self.notice_skill(origin);
    }

    fn prompted(&mut self, length: u64, origin: &MessageOrigin) {
        let prompt = Prompt {
            length,
            command: origin.skill_name.0.clone(),
        };
        self.emit(self.print("prompt"), Detail::Prompt(prompt));
    }

    fn notice_skill(&mut self, origin: MessageOrigin) {
        let (Some(turn), Some(name)) = (&mut self.state.turn, origin.skill_name.0) else {
            return;
        };
        let activation = origin.activation_id.0.unwrap_or(Print::of(&*name));
        if turn.last_activation.replace(activation) != Some(activation) {
            let skill = Skill {
                name,
                source: origin.skill_source.0,
                trigger: origin.trigger.0,
            };
            self.emit(
                self.print("skill").and_number(activation.0),
                Detail::Skill(skill),
            );
        }
    }

    fn open_turn(&mut self, prompt_id: Option<Name>, delegated: bool, prompt_length: Option<u64>) {
        let now = self.state.now;
        let print = self.print("turn");
        let print = self.state.mint.distinct(now, print);
        let mut root = self.event(print, Detail::Turn(Turn::default()));
        root.turn = Some(TurnRef {
            id: root.uid(),
            prompt_id,
            delegated,
        });
        let progress = Turn {
            end: now,
            prompt_length,
            ..Turn::default()
        };
        self.state.turn = Some(OpenTurn {
            root,
            progress,
            has_stepped: false,
            last_activation: None,
        });
        self.state.tools.forget_open();
        self.attempt_succeeded();
    }

    /// A step begins. It has a turn even if the prompt's line is lost.
    pub(super) fn enter_turn(&mut self) {
        if self.state.turn.is_none() {
            self.open_turn(None, !self.context.origin.is_main(), None);
        }
        self.touch_turn();
        if let Some(turn) = &mut self.state.turn {
            turn.has_stepped = true;
        }
    }

    pub(super) fn touch_turn(&mut self) {
        if let Some(turn) = &mut self.state.turn {
            turn.progress.end = turn.progress.end.max(self.state.now);
        }
    }

    /// Nothing more will come for the open turn, whether it ended or not.
    pub(super) fn leave_turn(&mut self) {
        self.abandon_step();
        if let Some(turn) = self.state.turn.take() {
            self.out.push(turn.finish(&self.state.tools));
            self.state.tools.detach_open();
        }
    }

    pub(super) fn turn_ended(&mut self, ended: record::TurnEnded) {
        let code = ended.error.as_ref().and_then(|error| error.code.0.clone());
        if let Some(error) = ended.error {
            self.turn_failed(error);
        }
        self.note_outcome(
            ended.reason.0.unwrap_or(Name::unknown()),
            ended.duration_ms.0,
            code,
        );
        self.leave_turn();
    }

    /// The first engine writes no `turn.ended`: a turn ends with a step that calls no tool.
    pub(super) fn turn_ended_unannounced(&mut self, outcome: Name) {
        self.note_outcome(outcome, None, None);
        self.leave_turn();
    }

    /// The turn stays open, because its tools report after this.
    pub(super) fn turn_cancel(&mut self, cancel: &TurnCancel) {
        if cancel.target.is_none() {
            self.note_outcome(Name::fixed("cancelled"), None, None);
        }
    }

    fn note_outcome(&mut self, outcome: Name, duration_ms: Option<u64>, error_code: Option<Name>) {
        self.touch_turn();
        let Some(turn) = self
            .state
            .turn
            .as_mut()
            .filter(|turn| turn.progress.outcome.is_none())
        else {
            return;
        };
        turn.progress.outcome = Some(outcome.clone());
        turn.progress.error_code.clone_from(&error_code);
        let duration_ms = duration_ms.unwrap_or(self.state.now.since(turn.root.time));
        self.emit(
            self.print("turn ended"),
            Detail::TurnEnded(TurnEnded {
                outcome,
                duration_ms,
                error_code,
            }),
        );
    }
}
