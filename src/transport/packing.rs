//! How a transport wants its requests made.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::GzEncoder;

/// A higher level gains nothing on our requests, and the next is packed while one is in flight.
const GZIP_LEVEL: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    /// OTLP/JSON in place of protobuf.
    pub json: bool,
    pub gzip: bool,
    /// The largest body, before compression.
    pub most_bytes: usize,
}

impl Packing {
    /// Makes an encoded request ready to send.
    pub fn pack(self, body: Vec<u8>) -> io::Result<Bytes> {
        if !self.gzip {
            return Ok(body.into());
        }
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::new(GZIP_LEVEL));
        encoder.write_all(&body)?;
        Ok(encoder.finish()?.into())
    }
}
