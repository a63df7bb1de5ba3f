//! A wire's line format: from bytes to typed records.
//!
//! Content is skipped or measured here, and never copied into a record.

mod counts;
pub(super) mod field;
mod kind;
mod language;
mod line;
mod measure;
pub mod peek;
pub mod record;
mod shell;
mod tool_input;
mod tool_output;

pub use self::counts::Counts;
pub use self::field::parse_json;
pub use self::kind::{Depth, Kind};
pub use self::line::{Condition, is_whole, parse_line, parse_line_with};
pub use self::tool_input::ToolInput;
pub use self::tool_output::{Refusal, SubagentReport, ToolOutput};
