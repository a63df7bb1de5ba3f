//! What `listen.cjs` sends. A frame is its kind (1 byte), the request's number (4), the time (8) and
//! the payload's length (4), all little-endian, and then the payload.

use std::path::PathBuf;

use bytes::{Buf, Bytes, BytesMut};
use serde::Deserialize;

use super::encoding::MOST_BYTES;
use super::{Headers, Outcome};
use crate::model::Millis;

const HEAD_BYTES: usize = 17;

pub struct Frame {
    pub request: u32,
    pub time: Millis,
    pub report: Report,
}

pub enum Report {
    Hello(Hello),
    Begin(Begin),
    Sent(Bytes),
    Headers(Response),
    Received(Bytes),
    End(Option<NodeError>),
}

#[derive(Deserialize)]
pub struct Hello {
    pub node: String,
}

#[derive(Deserialize)]
pub struct Begin {
    pub url: String,
    pub headers: FlatHeaders,
    #[serde(flatten)]
    pub place: Place,
}

/// Where the process was when it made a request.
#[derive(Default, Deserialize)]
pub struct Place {
    pub cwd: Option<String>,
    /// Its `KIMI_CODE_HOME`, which a launcher may have set.
    pub home: Option<PathBuf>,
}

#[derive(Deserialize)]
pub struct Response {
    pub status: u16,
    pub headers: FlatHeaders,
}

#[derive(Deserialize)]
pub struct FlatHeaders(Vec<String>);

impl FlatHeaders {
    pub fn pairs(&self) -> Headers {
        let pair = |[name, value]: &[String; 2]| (name.to_ascii_lowercase(), value.clone());
        self.0.as_chunks().0.iter().map(pair).collect()
    }
}

#[derive(Deserialize)]
pub struct NodeError {
    name: String,
    code: Option<String>,
    message: String,
}

impl NodeError {
    /// Whatever the network does has a code, or is the parser's. An abort has any reason that its caller gave.
    pub fn outcome(self) -> Outcome {
        let is_parsers = self.name == "HTTPParserError";
        match self.code.or(is_parsers.then_some(self.name)) {
            Some(code) if !code.contains("ABORT") => {
                Outcome::Failed(format!("{code}: {}", self.message))
            }
            _ => Outcome::Cancelled,
        }
    }
}

/// Nothing after it on that connection can be trusted.
#[derive(Debug)]
pub struct Malformed;

impl From<serde_json::Error> for Malformed {
    fn from(_: serde_json::Error) -> Self {
        Self
    }
}

/// Takes the first frame from `buffer`, if it is whole.
pub fn next(buffer: &mut BytesMut) -> Result<Option<Frame>, Malformed> {
    let Some(mut head) = buffer.get(..HEAD_BYTES) else {
        return Ok(None);
    };
    let (kind, request) = (head.get_u8(), head.get_u32_le());
    let (time, length) = (Millis::new(head.get_u64_le()), head.get_u32_le() as usize);
    if length > MOST_BYTES {
        return Err(Malformed);
    }
    if buffer.len() < HEAD_BYTES + length {
        return Ok(None);
    }
    buffer.advance(HEAD_BYTES);
    let payload = buffer.split_to(length).freeze();
    let report = match kind {
        0 => Report::Hello(serde_json::from_slice(&payload)?),
        1 => Report::Begin(serde_json::from_slice(&payload)?),
        2 => Report::Sent(payload),
        3 => Report::Headers(serde_json::from_slice(&payload)?),
        4 => Report::Received(payload),
        5 => Report::End(serde_json::from_slice(&payload)?),
        _ => return Err(Malformed),
    };
    Ok(Some(Frame {
        request,
        time,
        report,
    }))
}
