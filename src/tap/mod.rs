//! The exact requests and responses of Kimi Code's model calls. This is content: nothing that
//! exports may import it.
//!
//! The `script` in Kimi Code's process sends `frames` to the [`Recorder`], in a process of its own,
//! which puts them together as [`Traffic`]. [`Capture::of`] takes a model call from that, decoded and
//! without credentials. The `keeper` applies exclusions and limits, and [`Captures`] is the file.

mod assemble;
mod attempt;
mod capture;
mod captures;
mod encoding;
mod exclusions;
mod frames;
mod keeper;
mod pieces;
mod protocol;
mod recorder;
pub mod script;
mod secrets;

pub use self::attempt::{Attempt, AttemptId, Outcome};
pub use self::capture::{Capture, Headers, Traffic};
pub use self::captures::{CaptureError, Captures, Limits, Revision};
pub use self::keeper::{CurrentSettings, NoSettings, Settings};
pub use self::protocol::Protocol;
pub use self::recorder::Recorder;
pub use self::secrets::Secrets;
