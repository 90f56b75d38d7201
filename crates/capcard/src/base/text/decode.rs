//! Turns a file's bytes into text, however an editor saved it.

/// Why some bytes are not text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TextError(String);

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark, as cards and transcripts are read.
///
/// # Errors
/// Names the cause if the bytes are binary or in another encoding.
pub fn decode(bytes: &[u8]) -> Result<String, TextError> {
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            return Err(TextError("the file is in the UTF-32 encoding; save it as UTF-8".into()));
        }
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, 1..=0x7F, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, 1..=0x7F, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ if bytes.contains(&0) => return Err(TextError("the file is binary, not text".into())),
        _ => utf8(bytes)?,
    };
    Ok(match text.strip_prefix('\u{feff}') {
        Some(rest) => rest.to_owned(),
        None => text,
    })
}

fn utf8(bytes: &[u8]) -> Result<String, TextError> {
    str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
        let line = 1 + bytes.iter().take(error.valid_up_to()).filter(|&&b| b == b'\n').count();
        TextError(format!(
            "line {line} is not valid UTF-8; the file may be in an encoding such as Windows-1252, \
             so save it as UTF-8"
        ))
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, TextError> {
    let broken = || TextError("the file starts as UTF-16 but is cut off or damaged".into());
    let (pairs, []) = bytes.as_chunks::<2>() else { return Err(broken()) };
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<_, _>>()
        .map_err(|_| broken())
}
