//! Records by their place in the wire. A history holds only places, and a page reads only its own.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use serde_json::Value;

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
        let parse = |text: &str| serde_json::from_str(text).ok();
        read.ok()
            .and_then(|_| parse(&text).or_else(|| parse(&without_lone_surrogates(&text))))
            .unwrap_or_default()
    }
}

/// JavaScript writes half a pair when it cuts a string, and Rust's strings cannot hold one.
fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut fixed, mut at) = (Cow::Borrowed(json), 0);
    while let Some(found) = json.get(at..).and_then(|rest| rest.find('\\')) {
        at += found;
        at += match (unit(at), unit(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 12,
            (Some(0xd800..0xe000), _) => {
                fixed.to_mut().replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    fixed
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_unpaired_surrogates_are_replaced() {
        let fixed = super::without_lone_surrogates(r#""\ud83d\ude00 \ud83d \\ud83d \ude00""#);
        assert_eq!(
            serde_json::from_str::<String>(&fixed).unwrap(),
            "😀 \u{fffd} \\ud83d \u{fffd}"
        );
    }
}
