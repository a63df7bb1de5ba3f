//! Which files have new bytes, and reading them. What the bytes mean is not known here.

mod lines;
mod pool;
mod position;
mod watch;

pub use self::lines::{Line, Lines, MAX_LINE_BYTES};
pub use self::pool::in_order;
pub use self::position::{Position, Stamp};
pub use self::watch::{Hint, Watch};
