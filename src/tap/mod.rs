//! The exact requests and responses of Kimi Code's model calls. This is content: nothing that
//! exports may import it.
//!
//! What passed on the network is [`Traffic`]. [`Capture::of`] takes a model call from it, decoded and
//! without credentials, and [`Captures`] keeps that on disk.

mod assemble;
mod attempt;
mod capture;
mod captures;
mod encoding;
mod protocol;
mod secrets;

pub use self::attempt::{Attempt, AttemptId, Outcome};
pub use self::capture::{Capture, Headers, Traffic};
pub use self::captures::{CaptureError, Captures, Revision};
pub use self::protocol::Protocol;
pub use self::secrets::Secrets;
