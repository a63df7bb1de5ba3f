//! A message as OTLP/JSON.

use memchr::{memmem, memrchr};
use serde::Serialize;

pub fn write(message: &impl Serialize, out: &mut Vec<u8>) {
    let start = out.len();
    // It goes to memory, and the messages have no map whose keys could be refused.
    _ = serde_json::to_writer(&mut *out, message);
    without_nulls(&mut out[start..]);
}

/// The messages write an absent field as `null`, and the Collector refuses that for a number.
fn without_nulls(json: &mut [u8]) {
    const NULL: &[u8] = b"\":null";
    // After a letter, the quote ends a field's name. Inside a text it would follow a backslash.
    let ends: Vec<_> = memmem::find_iter(json, NULL)
        .filter(|&at| json[..at].last().is_some_and(u8::is_ascii_alphabetic))
        .collect();
    for end in ends.into_iter().rev() {
        if let Some(comma) = memrchr(b',', &json[..end]) {
            json[comma..end + NULL.len()].fill(b' ');
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn null_fields_go_and_texts_stay() {
        let mut json = br#"{"a":"b\":null","c":":null","min":null,"max":null}"#.to_vec();
        super::without_nulls(&mut json);
        let value: serde_json::Value = serde_json::from_slice(&json).unwrap();
        assert_eq!(value.to_string(), r#"{"a":"b\":null","c":":null"}"#);
    }
}
