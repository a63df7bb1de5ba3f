//! Which files have new bytes, and reading them. What the bytes mean is not known here.

mod cached;
mod lines;
mod pool;
mod position;
mod watch;

pub use self::cached::Cached;
pub use self::lines::{Line, Lines, MAX_LINE_BYTES, ends};
pub use self::pool::in_order;
pub use self::position::{Position, Stamp, modified_nanos};
pub use self::watch::{Hint, Watch};
