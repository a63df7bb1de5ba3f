//! Records by their place in the wire. A history holds only places, and a page reads only its own.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::size::Sizes;
use crate::kimi::wire::parse_json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct At {
    pub offset: u64,
    pub length: u64,
}

/// What is kept of a wire while it is not open.
#[derive(Debug)]
pub struct Wire {
    path: PathBuf,
    pub sizes: Sizes,
}

impl Wire {
    pub fn at(path: &Path) -> Arc<Self> {
        Arc::new(Self {
            path: path.to_owned(),
            sizes: Sizes::default(),
        })
    }
}

/// Stays the same file if the wire is replaced meanwhile.
#[derive(Debug)]
pub struct Source {
    file: File,
    pub wire: Arc<Wire>,
}

impl Source {
    pub fn open(wire: &Arc<Wire>) -> io::Result<Self> {
        Ok(Self {
            file: File::open(&wire.path)?,
            wire: Arc::clone(wire),
        })
    }

    /// Null if the record can no longer be read.
    pub fn record(&self, at: At) -> Value {
        let (mut file, mut bytes) = (&self.file, vec![0; at.length as usize]);
        let read = file
            .seek(SeekFrom::Start(at.offset))
            .and_then(|_| file.read_exact(&mut bytes));
        read.map(|()| parse(&bytes)).unwrap_or_default()
    }
}

/// Null for what is not JSON.
pub fn parse(json: &[u8]) -> Value {
    parse_json(json, |text| serde_json::from_str(text).ok()).unwrap_or_default()
}
