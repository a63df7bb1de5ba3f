//! Records by their place in the wire. A history holds only places, and a page reads only its own.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

use crate::kimi::wire::parse_json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct At {
    pub offset: u64,
    pub length: u64,
}

/// Stays the same file if the wire is replaced meanwhile.
#[derive(Debug)]
pub struct Source(File);

impl Source {
    pub fn open(wire: &Path) -> io::Result<Self> {
        File::open(wire).map(Self)
    }

    /// Null if the record can no longer be read.
    pub fn record(&self, at: At) -> Value {
        let (mut file, mut bytes) = (&self.0, vec![0; at.length as usize]);
        let read = file
            .seek(SeekFrom::Start(at.offset))
            .and_then(|_| file.read_exact(&mut bytes));
        read.map(|()| parse(&bytes)).unwrap_or_default()
    }
}

/// Null for what is not JSON.
pub fn parse(json: &[u8]) -> Value {
    let text =
        simdutf8::basic::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Into::into);
    parse_json(&text, |text| serde_json::from_str(text).ok()).unwrap_or_default()
}
