//! A local page that says where the money went and why, down to each request and response.
//!
//! [`transcript`] reads content from the wires and from `tap`'s captures. `overview` and `study` work
//! out what the front page and a session's pages say. `pages` writes that as HTML, and `json` for
//! `show`. The one script only refreshes a page.

mod charts;
mod costs;
mod guard;
mod json;
mod login;
mod overview;
mod pages;
mod render;
mod server;
mod site;
mod study;
mod terminal;
pub mod transcript;

pub use self::json::{Listing, Shown, show_call};
pub use self::server::Server;
pub use self::site::NewSettings;
