//! The main job. A [`Reader`] moves wires into the journal, and an [`Exporter`] for each destination
//! and signal moves the journal to an endpoint. Both take the time as an argument and never sleep;
//! a [`Bridge`] adds the threads and the clock.

mod behind;
mod bridge;
mod control;
mod outcome;
mod reading;
mod sending;
mod settings;
mod status;
mod supervisor;

pub use self::behind::{is_behind, wires_behind};
pub use self::bridge::{Bridge, Setup};
pub use self::control::{Reload, Reloaded, Stopper};
pub use self::outcome::{BridgeError, Ending, Outcome, Progress};
pub use self::reading::StateDir;
pub use self::reading::{Observer, Reader, Scope};
pub use self::sending::{
    Exporter, Machine, Permit, Purpose, Route, Step, Totals, open_exporters, requeue,
};
pub use self::settings::{Destination, Settings};
pub use self::status::{SignalStatus, Signals, Status};
pub use self::supervisor::Delivery;
