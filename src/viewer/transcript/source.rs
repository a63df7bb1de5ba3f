//! Records by their place in the wire. A history holds only places, and a page reads only its own.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use serde_json::Value;

use crate::kimi::wire::parse_json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct At {
    pub offset: u64,
    pub length: u64,
}

/// Stays the same file if the wire is replaced meanwhile.
#[derive(Debug)]
pub struct Source(pub File);

impl Source {
    /// Null if the record can no longer be read.
    pub fn record(&self, at: At) -> Value {
        let (mut file, mut bytes) = (&self.0, Vec::new());
        let read = file
            .seek(SeekFrom::Start(at.offset))
            .and_then(|_| file.take(at.length).read_to_end(&mut bytes));
        let text = String::from_utf8_lossy(&bytes);
        let parse = |_| parse_json(&text, |text| serde_json::from_str(text).ok());
        read.ok().and_then(parse).unwrap_or_default()
    }
}
