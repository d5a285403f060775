//! Writes a file's text back in the encoding that it was read in.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

/// `text` in the encoding of `original`, with its byte-order mark if it has one.
pub fn encoded_like(original: &[u8], text: &str) -> Vec<u8> {
    let Some((encoding, _)) = Encoding::for_bom(original) else {
        return text.into();
    };
    let text = format!("\u{feff}{text}");
    match encoding {
        _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    }
}
