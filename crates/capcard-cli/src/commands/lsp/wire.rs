//! How the protocol frames messages, and writes files and ranges.

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use capcard::internal::Position;
use serde::{Deserialize, Serialize};
use url::Url;

const LONGEST_HEADER: u64 = 8 << 10;
const LENGTH: &str = "content-length:";

/// The body of the next message; `None` at the end of the input.
///
/// `lsp_server` reads and parses in one step, and so would lose a document to one half of an
/// emoji, and would allocate whatever length a header claims.
pub(super) fn read_body(input: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        input.take(LONGEST_HEADER).read_until(b'\n', &mut line).ok().filter(|&read| read > 0)?;
        let line = String::from_utf8_lossy(&line).to_lowercase();
        // What is left of a message with too short a length comes before the next header.
        if let Some((_, count)) = line.rsplit_once(LENGTH) {
            length = count.trim().parse().ok();
        } else if let Some(length) = length.filter(|_| line.trim().is_empty()) {
            let mut body = Vec::new();
            input.take(length).read_to_end(&mut body).ok()?;
            return Some(body);
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Range {
    pub(super) start: Position,
    pub(super) end: Position,
}

impl From<[Position; 2]> for Range {
    fn from([start, end]: [Position; 2]) -> Self {
        Self { start, end }
    }
}

/// A document that is no file, such as an untitled one, has its URI for a path.
pub(super) fn path_of(uri: &str) -> PathBuf {
    let file = Url::parse(uri).ok().filter(|url| url.scheme() == "file");
    file.and_then(|url| url.to_file_path().ok()).unwrap_or_else(|| uri.into())
}

pub(super) fn uri_of(path: &Path) -> Option<String> {
    Some(Url::from_file_path(std::path::absolute(path).ok()?).ok()?.into())
}
