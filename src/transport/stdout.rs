//! Prints each request as a line of OTLP/JSON, which the Collector's `otlpjsonfile` receiver reads.

use std::fmt;
use std::io::{self, Write};
use std::time::Duration;

use bytes::Bytes;

use super::{Arrival, Packing, Reply, Transport};
use crate::model::EndpointId;

/// Readers of lines have limits of their own.
const MOST_LINE_BYTES: usize = 256 << 10;

pub struct Stdout;

impl Transport for Stdout {
    fn id(&self) -> EndpointId {
        EndpointId::of("")
    }

    fn packing(&self) -> Packing {
        Packing {
            json: true,
            gzip: false,
            most_bytes: MOST_LINE_BYTES,
        }
    }

    fn send(&mut self, body: Bytes, meanwhile: &mut dyn FnMut()) -> Reply {
        let printed = print_line(&body);
        meanwhile();
        match printed {
            // A reader such as `head` has had all that it wants.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Reply::blocked(format!("cannot write: {error}"), Arrival::Possible)
            }
            _ => Reply::Accepted {
                rejected: 0,
                message: String::new(),
            },
        }
    }

    fn time_limit(&self) -> Duration {
        Duration::MAX
    }

    fn is_endpoint(&self) -> bool {
        false
    }
}

impl fmt::Display for Stdout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard output")
    }
}

fn print_line(line: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(line)?;
    writeln!(out)
}
