//! Changes to JSON text that keep its numbers, its order and its members.

use std::borrow::Cow;
use std::collections::BTreeMap;

use memchr::memchr_iter;
use serde_json::value::RawValue;

/// The members of an object, each as it was written.
pub(crate) type Members = BTreeMap<String, Box<RawValue>>;

/// Valid JSON without the space between its tokens, so that it fits on one line.
pub(crate) fn compact(json: &str) -> Cow<'_, str> {
    let (mut out, mut copied, mut at) = (String::new(), 0, 0);
    while let Some((&byte, after)) = json.as_bytes().get(at..).and_then(<[u8]>::split_first) {
        if byte == b'"' {
            at += rest_of_string(after);
        } else if byte.is_ascii_whitespace() {
            out.push_str(json.get(copied..at).unwrap_or_default());
            copied = at + 1;
        }
        at += 1;
    }
    if copied == 0 {
        return Cow::Borrowed(json);
    }
    Cow::Owned(out + json.get(copied..).unwrap_or_default())
}

/// How many bytes are left of a string that has begun, with its closing quote.
fn rest_of_string(json: &[u8]) -> usize {
    // Stopping only at quotes passes over the escape at the end of every line of a text.
    let is_unescaped = |&quote: &usize| {
        json.split_at(quote).0.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0
    };
    memchr_iter(b'"', json).find(is_unescaped).map_or(json.len(), |quote| quote + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_space_outside_strings_is_removed() {
        for (sent, compacted) in [
            ("{\r\n\t\"a b\\\\\" : [ 1.50 , \"\\\" c\" ]\n}", r#"{"a b\\":[1.50,"\" c"]}"#),
            (r#" [ "" , "\\\" é" , "\\\\" , "\n " ] "#, r#"["","\\\" é","\\\\","\n "]"#),
            (r#"{"a":"b c"}"#, r#"{"a":"b c"}"#),
            (r#"[ "cut \" \"#, r#"["cut \" \"#),
        ] {
            assert_eq!(compact(sent), compacted);
        }
    }
}
