//! A local page for sessions, requests and responses. It is rendered here and runs no script.

mod chart;
mod guard;
mod login;
mod pages;
mod render;
mod server;
mod timeline;
pub mod transcript;

pub use self::server::Server;
