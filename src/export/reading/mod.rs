//! From wires to the journal. `wires` knows which have changed, the [`Reader`] makes a `pass` over
//! those, and an `intake` stores what it finds. `review` applies new settings to what is stored.

mod intake;
mod moves;
mod pass;
mod problems;
mod reader;
mod recall;
mod release;
mod review;
mod turns;
mod wires;

pub use self::pass::Observer;
pub use self::reader::{Reader, Scope};
pub use self::recall::StateDir;
pub use self::wires::stored_start;
