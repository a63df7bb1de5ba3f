//! A local page that says where the money went and why, down to each request and response.
//!
//! [`transcript`] reads content from the wires. `overview` and `study` work out what the front page
//! and a session's pages say, and `pages` writes that as HTML. The one script only refreshes a page.

mod charts;
mod costs;
mod guard;
mod login;
mod overview;
mod pages;
mod render;
mod server;
mod site;
mod study;
mod terminal;
pub mod transcript;

pub use self::server::Server;
pub use self::site::NewSettings;
