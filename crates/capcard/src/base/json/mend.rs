//! Repairs the broken characters in JSON that another program wrote.

use std::borrow::Cow;

use memchr::memmem;

const ESCAPE_BYTES: usize = r"\u0000".len();

/// Puts U+FFFD for each broken character: bytes that are not UTF-8, and the half of a surrogate
/// pair that is left when JavaScript cuts a string. Most parsers refuse a whole message for one.
pub fn mend(json: &[u8]) -> Cow<'_, str> {
    // The strict check is several times faster than the lossy one.
    let mut text = str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Cow::from);
    for at in lone_surrogates(text.as_bytes()) {
        text.to_mut().replace_range(at..at + ESCAPE_BYTES, r"\ufffd");
    }
    text
}

fn lone_surrogates(json: &[u8]) -> Vec<usize> {
    let unit = |at: usize| {
        let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let is_escape = |&at: &usize| {
        json.split_at(at).0.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0
    };
    let (mut lone, mut second_half) = (Vec::new(), None);
    for at in memmem::find_iter(json, br"\u").filter(is_escape) {
        match (unit(at), unit(at + ESCAPE_BYTES)) {
            _ if second_half == Some(at) => {}
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => second_half = Some(at + ESCAPE_BYTES),
            (Some(0xd800..=0xdfff), _) => lone.push(at),
            _ => {}
        }
    }
    lone
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_broken_characters_are_replaced() {
        for (sent, mended) in [
            (r#""a\ud83d""#, r#""a\ufffd""#),
            (r#""\uDE00a""#, r#""\ufffda""#),
            (r#""\ud83d\ud83d\ude00\ude00""#, r#""\ufffd\ud83d\ude00\ufffd""#),
            (r#""\ud83d\u0041\ud83d\\ude00""#, r#""\ufffd\u0041\ufffd\\ude00""#),
            (r#""\\ud83d \\\ud83d é""#, r#""\\ud83d \\\ufffd é""#),
            (r#""\ud8é \ud8"#, r#""\ud8é \ud8"#),
        ] {
            assert_eq!(mend(sent.as_bytes()), mended);
        }
        assert_eq!(mend(b"\"a\xf0\x9f\""), "\"a\u{fffd}\"");
    }
}
