//! The words that all other folders share: events, their ids, and what is decided about them.
//!
//! No field here can hold content. All text is a [`Name`], and what comes from a wire has a [`shape`].

mod call;
mod cost;
mod envelope;
mod event;
mod failure;
mod identity;
mod ids;
mod losses;
mod name;
mod origin;
pub mod provider;
pub mod shape;
mod signal;
pub mod subscription;
mod time;
mod tool;
mod trace;
mod turn;

pub use self::call::{Call, ModelSource, Tokens, query_source};
pub use self::cost::{Cost, CostSource, Price, dollars};
pub use self::envelope::{Envelope, Installation, Naming, Seal};
pub use self::event::{Detail, Event, EventName, Interval, TurnRef};
pub use self::failure::ErrorKind;
pub use self::identity::{Fingerprint, Identity, Uid, WireCreated, hex};
pub use self::ids::{
    AgentKey, DirectoryId, EndpointId, EnvelopeId, HomeId, ProjectId, SessionKey, SpanId, WireId,
};
pub use self::losses::{FormatChange, Losses};
pub use self::name::{Name, printable};
pub use self::origin::{Location, Origin, Project, Repository};
pub use self::provider::Served;
pub use self::signal::{Selection, Signal, Stream};
pub use self::time::{Millis, NANOS_PER_MILLI};
pub use self::tool::{Decision, DecisionSource, ToolDecision, ToolOutcome, ToolRun, ToolUse, Work};
pub use self::trace::{Place, TurnOutline};
pub use self::turn::{
    ApiError, ApiRetry, Compaction, Delegation, Prompt, SessionStart, Skill, SubagentRun, Turn,
    TurnEnded, UnfinishedTool,
};
