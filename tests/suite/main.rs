//! Tests of the whole product: the binary, as users run it, and a simulation of its core.

// Clippy takes only `#[test]` functions for test code, and not their helpers.
#![allow(clippy::unwrap_used, clippy::expect_used)]
// Some helpers serve only the tests that need Linux, signals or a POSIX shell.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod background;
mod behind;
mod claude_code;
mod counting;
mod damage;
mod destinations;
mod events;
mod exclusions;
mod faults;
mod fields;
mod files;
mod following;
mod forget;
mod format_changes;
mod homes;
mod kikimimi;
mod layers;
mod machines;
mod mishaps;
mod prices;
mod privacy;
mod refusals;
mod report;
mod resend;
mod schema;
mod settings;
mod setup;
mod shared_series;
mod simulation;
mod state_format;
mod statusline;
mod stock;
mod support;
mod tap;
mod traces;
mod transcript;
mod transports;
mod upgrade;
mod viewer;
