//! All that we know of Kimi Code: where its files are, and how a wire's lines become events.
//!
//! A line goes through [`wire`], which makes a typed record of it, and then through [`resolve`].

mod aliases;
pub mod credentials;
mod error_kind;
pub mod homes;
pub mod layout;
mod registry;
pub mod resolve;
mod session;
mod status_line;
pub mod wire;

pub use self::aliases::Aliases;
pub use self::registry::Registry;
pub use self::session::SessionInfo;
pub use self::status_line::StatusInput;
