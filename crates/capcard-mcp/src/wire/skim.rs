//! Finds the id of a message that is cut off or too large to keep, so that it can be answered.

use rmcp::model::RequestId;
use serde::Deserialize;

const MEMBER_BYTES: usize = 512;

/// What the short top-level members of a message say.
#[derive(Debug, Default, Deserialize, PartialEq)]
pub(crate) struct Outline {
    pub(crate) id: Option<RequestId>,
    pub(crate) method: Option<String>,
}

/// Reads a message piece by piece, in constant memory.
#[derive(Debug, Default)]
pub(super) struct Skimmer {
    outline: Outline,
    member: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Skimmer {
    pub(super) fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                _ if self.depth == 0 => {
                    self.depth = usize::from(byte == b'{');
                    continue;
                }
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b',' | b'}' | b']' if self.depth == 1 => {
                    self.end_member();
                    self.depth = usize::from(byte == b',');
                    continue;
                }
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
            if self.member.len() <= MEMBER_BYTES {
                self.member.push(byte);
            }
        }
    }

    /// A member that the end of the line cut off is left out: `12` may be the start of `123`.
    pub(super) fn finish(self) -> Outline {
        self.outline
    }

    fn end_member(&mut self) {
        let object = [b"{", self.member.as_slice(), b"}"].concat();
        if self.member.len() <= MEMBER_BYTES
            && let Ok(found) = serde_json::from_slice::<Outline>(&object)
        {
            self.outline.id = self.outline.id.take().or(found.id);
            self.outline.method = self.outline.method.take().or(found.method);
        }
        self.member.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id_in(text: &str) -> Option<RequestId> {
        let mut skimmer = Skimmer::default();
        text.as_bytes().chunks(3).for_each(|piece| skimmer.feed(piece));
        skimmer.finish().id
    }

    #[test]
    fn finds_the_top_level_id_wherever_it_stands() {
        let seven = Some(RequestId::Number(7));
        assert_eq!(id_in(r#"{"id":7,"params":{"name":"cut"#), seven);
        assert_eq!(id_in(r#"{"params":{"id":1,"a":["}",{"id":2}]},"id":7}"#), seven);
        assert_eq!(id_in(r#"{"note":"\",\"id\":1,\\", "id" : 7 }"#), seven);
        assert_eq!(id_in(r#"ready{"id":7,"result":{}}"#), seven);
        assert_eq!(id_in(&format!(r#"{{"result":"{}","id":7}}"#, "x".repeat(9000))), seven);
        assert_eq!(id_in(r#"{"id":"a,b","#), Some(RequestId::String("a,b".into())));
    }

    #[test]
    fn guesses_no_id() {
        for text in [r#"{"id":12"#, r#"{"params":{"id":1},"#, r#"{"id":null}"#, "]}}", ""] {
            assert_eq!(id_in(text), None, "{text}");
        }
    }
}
