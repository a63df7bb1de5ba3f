//! What `init`, `doctor` and `service` need from the machine around us.

mod file;
mod neighbours;
mod probe;
mod service;
mod units;
mod unpriced;

pub use self::file::ConfigFile;
pub use self::neighbours::{Offer, git_email};
pub use self::probe::{Acceptance, probe};
pub use self::service::{Service, ServiceState};
pub use self::units::Manager;
pub use self::unpriced::{Findings, override_to_paste};
