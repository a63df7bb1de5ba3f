//! Prints each request as a line of OTLP/JSON, which the Collector's `otlpjsonfile` receiver reads.

use std::io::{self, Write};

use super::{Reply, Transport};
use crate::journal::Fate;
use crate::otlp::to_json;
use crate::signal::Signal;

pub struct Stdout(pub Signal);

impl Transport for Stdout {
    fn send(&mut self, request: Vec<u8>) -> Reply {
        let print = |json: Vec<u8>| {
            let mut out = io::stdout().lock();
            out.write_all(&json).and_then(|()| writeln!(out))
        };
        match to_json(self.0, &request).and_then(print) {
            // A reader such as `head` has had all that it wants.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Reply::blocked(format!("cannot write: {error}"), Fate::MayHaveArrived)
            }
            _ => Reply::Accepted {
                rejected: 0,
                message: String::new(),
            },
        }
    }

    fn most_bytes(&self) -> usize {
        256 << 10
    }

    fn is_endpoint(&self) -> bool {
        false
    }
}

impl std::fmt::Display for Stdout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("standard output")
    }
}
