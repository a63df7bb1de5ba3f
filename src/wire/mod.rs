//! Kimi Code's layout on disk and its line format: from bytes to typed records.
//!
//! Content is skipped or measured here, and never copied into a record.

mod aliases;
mod field;
mod kind;
mod language;
pub mod layout;
mod line;
pub mod record;
mod session;
mod shell;
mod tool_input;
mod tool_output;

pub use self::aliases::Aliases;
pub use self::kind::{Depth, Kind};
pub use self::line::{Condition, is_whole, parse_line, parse_line_with};
pub use self::session::{SessionInfo, WorkDirIndex};
pub use self::tool_input::ToolInput;
pub use self::tool_output::{Refusal, SubagentReport, ToolOutput};
