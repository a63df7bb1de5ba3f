//! What `init`, `doctor`, `service` and `hook` need from the machine around us.

mod age_limits;
pub mod claude_code;
mod file;
mod hook;
mod launch;
mod neighbours;
mod probe;
mod proxy;
mod service;
mod units;
mod unpriced;

pub use self::age_limits::AgeLimit;
pub use self::file::ConfigFile;
pub use self::hook::Hook;
pub use self::launch::{Launch, StateFlag, lasting_path};
pub use self::neighbours::{Offer, git_email};
pub use self::probe::{Acceptance, probe};
pub use self::proxy::proxy_for;
pub use self::service::{Service, ServiceState};
pub use self::units::Manager;
pub use self::unpriced::{Findings, override_to_paste};
