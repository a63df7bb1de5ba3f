//! What may leave, and as what. All of it is decided by the settings of the moment, at the [`Gate`].

mod exclusions;
mod gate;
mod labels;
mod prices;

pub use self::exclusions::{Exclusions, Rule, Verdict};
pub use self::gate::{Departure, Earlier, Gate};
pub use self::labels::{Host, Labels};
pub use self::prices::{BadPrice, Prices, Rates, Schedule, Terms};
