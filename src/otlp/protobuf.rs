//! Writes protobuf fields straight into a request. Building the generated messages first takes
//! forty allocations a record; the tests decode all that is written here with those messages.

use prost::encoding::{WireType, encode_key, encode_varint};

#[derive(Debug, Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    #[inline]
    pub fn message(&mut self, field: u32, write: impl FnOnce(&mut Self)) {
        self.key(field, WireType::LengthDelimited);
        // Most are short, so one byte is set aside for the length.
        self.0.push(0);
        let start = self.0.len();
        write(self);
        match self.0.len() - start {
            short @ ..0x80 => self.0[start - 1] = short as u8,
            long => self.widen_length(start, long),
        }
    }

    fn widen_length(&mut self, start: usize, length: usize) {
        let extra = prost::encoding::encoded_len_varint(length as u64) - 1;
        self.0.resize(self.0.len() + extra, 0);
        self.0.copy_within(start..start + length, start + extra);
        encode_varint(length as u64, &mut &mut self.0[start - 1..]);
    }

    #[inline]
    pub fn bytes(&mut self, field: u32, bytes: impl AsRef<[u8]>) {
        self.message(field, |writer| writer.0.extend_from_slice(bytes.as_ref()));
    }

    pub fn text(&mut self, field: u32, text: impl std::fmt::Display) {
        // Writing to memory cannot fail.
        self.message(field, |writer| {
            _ = std::io::Write::write_fmt(&mut writer.0, format_args!("{text}"))
        });
    }

    pub fn varint(&mut self, field: u32, number: u64) {
        self.key(field, WireType::Varint);
        encode_varint(number, &mut self.0);
    }

    pub fn fixed64(&mut self, field: u32, number: u64) {
        self.key(field, WireType::SixtyFourBit);
        self.0.extend_from_slice(&number.to_le_bytes());
    }

    pub fn double(&mut self, field: u32, number: f64) {
        self.fixed64(field, number.to_bits());
    }

    #[inline]
    fn key(&mut self, field: u32, kind: WireType) {
        if field < 16 {
            self.0.push((field as u8) << 3 | kind as u8);
        } else {
            encode_key(field, kind, &mut self.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value::Value};
    use prost::Message;

    use super::*;

    #[test]
    fn the_bytes_are_those_of_the_generated_messages_at_any_length() {
        for length in [0, 1, 125, 126, 127, 128, 16_380, 16_384, 3_000_000] {
            let text = "x".repeat(length);
            let mut writer = Writer::default();
            writer.bytes(1, "key");
            writer.message(2, |value| value.bytes(1, &text));
            let value = Some(AnyValue {
                value: Some(Value::StringValue(text)),
            });
            assert!(
                writer.0
                    == KeyValue {
                        key: "key".into(),
                        value,
                        ..KeyValue::default()
                    }
                    .encode_to_vec(),
                "{length}"
            );
        }
    }
}
