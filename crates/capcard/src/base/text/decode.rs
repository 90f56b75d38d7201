//! Turns a file's bytes into text, however an editor saved it.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Why some bytes are not text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TextError(String);

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark, as cards and transcripts are read.
///
/// # Errors
/// Names the cause if the bytes are binary or in another encoding.
pub fn decode(bytes: &[u8]) -> Result<String, TextError> {
    // A byte-order mark overrides this.
    let assumed = match bytes {
        [1..=0x7F, 0, 1..=0x7F, 0, ..] => UTF_16LE,
        [0, 1..=0x7F, 0, 1..=0x7F, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (text, encoding, is_damaged) = assumed.decode(bytes);
    let cause = if text.contains('\0') {
        "the file is binary, not text, or is in an encoding such as UTF-32; save it as UTF-8".into()
    } else if !is_damaged {
        return Ok(text.into_owned());
    } else if encoding == UTF_8 {
        let valid = bytes.iter().take(Encoding::utf8_valid_up_to(bytes));
        let line = 1 + valid.filter(|&&byte| byte == b'\n').count();
        format!(
            "line {line} is not valid UTF-8; the file may be in an encoding such as Windows-1252, \
             so save it as UTF-8"
        )
    } else {
        "the file starts as UTF-16 but is cut off or damaged".into()
    };
    Err(TextError(cause))
}
