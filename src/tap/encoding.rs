//! Undoes a response's `content-encoding`, as far as its bytes go.

use std::io::Read;

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// Of one body, compressed or not.
pub const MOST_BYTES: usize = 128 << 20;
/// An empty last block, and room for a checksum.
const ZSTD_END: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];

/// Nothing is kept of an unknown encoding, since a credential could not be found in it.
pub fn decode(encodings: &str, body: &[u8]) -> Vec<u8> {
    let undo = |body: Vec<u8>, encoding: &str| match &*encoding.trim().to_ascii_lowercase() {
        "" | "identity" => body,
        "gzip" | "x-gzip" => read(MultiGzDecoder::new(&*body)),
        // Servers send it with and without zlib's header, whose low bits name the method.
        "deflate" if body.first().is_some_and(|byte| byte & 0x0f == 8) => {
            read(ZlibDecoder::new(&*body))
        }
        "deflate" => read(DeflateDecoder::new(&*body)),
        "br" => read(brotli_decompressor::Decompressor::new(&*body, 4096)),
        "zstd" => zstd(&body),
        _ => Vec::new(),
    };
    encodings.rsplit(',').fold(body.to_owned(), undo)
}

fn read(decoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    // A stream that was cut ends in an error, after all that came of it.
    let _ = decoder.take(MOST_BYTES as u64).read_to_end(&mut bytes);
    bytes
}

fn zstd(mut body: &[u8]) -> Vec<u8> {
    let (mut decoder, mut bytes) = (FrameDecoder::new(), Vec::new());
    let one_block = || BlockDecodingStrategy::UptoBlocks(1);
    while bytes.len() < MOST_BYTES && decoder.reset(&mut body).is_ok() {
        while !decoder.is_finished() {
            if bytes.len() >= MOST_BYTES || decoder.decode_blocks(&mut body, one_block()).is_err() {
                // The decoder holds its window back until the frame ends.
                let _ = decoder.decode_blocks(&ZSTD_END[..], one_block());
                bytes.extend(decoder.collect().unwrap_or_default());
                return bytes;
            }
            bytes.extend(decoder.collect().unwrap_or_default());
        }
    }
    bytes
}
