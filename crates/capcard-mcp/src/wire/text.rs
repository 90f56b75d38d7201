//! Changes to JSON text that keep its numbers, its order and its members.

use std::collections::BTreeMap;

use memchr::memchr2;
use serde_json::value::RawValue;

/// The members of an object, each as it was written.
pub(crate) type Members = BTreeMap<String, Box<RawValue>>;

/// Valid JSON without the space between its tokens, so that it fits on one line.
pub(crate) fn compact(json: &str) -> Vec<u8> {
    let (mut out, mut rest) = (Vec::with_capacity(json.len()), json.as_bytes());
    while let Some((&byte, after)) = rest.split_first() {
        let length = if byte == b'"' { 1 + rest_of_string(after) } else { 1 };
        let (token, after) = rest.split_at(length);
        if !byte.is_ascii_whitespace() {
            out.extend_from_slice(token);
        }
        rest = after;
    }
    out
}

/// How many bytes are left of a string that has begun, with its closing quote.
fn rest_of_string(json: &[u8]) -> usize {
    let mut length = 0;
    while let Some(next) = json.get(length..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        if json.get(length + next) == Some(&b'"') {
            return length + next + 1;
        }
        length += next + 2;
    }
    json.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_space_outside_strings_is_removed() {
        let sent = "{\r\n\t\"a b\\\\\" : [ 1.50 , \"\\\" c\" ]\n}";
        assert_eq!(compact(sent), br#"{"a b\\":[1.50,"\" c"]}"#);
    }
}
