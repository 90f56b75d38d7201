//! The paths and URLs that a handler is given, once they have passed the card's lists.

use std::fmt;
use std::path::{Path, PathBuf};

use compact_str::CompactString;

/// A path argument that the card allows, both as it is written and where its links lead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckedPath {
    argument: CompactString,
    pointer: String,
    written: String,
    resolved: PathBuf,
}

impl CheckedPath {
    pub(super) fn new(argument: &str, pointer: String, written: &str, resolved: PathBuf) -> Self {
        Self { argument: argument.into(), pointer, written: written.to_owned(), resolved }
    }

    /// The argument as the tool's `paths` names it, without any `?`: `path` or `edits.path`.
    pub fn argument(&self) -> &str {
        &self.argument
    }

    /// Where it is in the arguments, as a JSON pointer such as `/edits/0/path`.
    pub fn pointer(&self) -> &str {
        &self.pointer
    }

    /// The path as the model wrote it, which is what the arguments hold.
    pub fn written(&self) -> &str {
        &self.written
    }

    /// The path relative to the root, with links followed; `.` for the root itself. It starts with
    /// `./` where it would otherwise read as a URL.
    ///
    /// No part of it was a link when it was checked. Open it without following links, and a link
    /// that was swapped in since gets nowhere.
    pub fn resolved(&self) -> &Path {
        &self.resolved
    }
}

/// A URL whose scheme, host and port the card allows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckedUrl {
    argument: CompactString,
    pointer: String,
    url: String,
    host: String,
}

impl CheckedUrl {
    pub(super) fn new(argument: &str, pointer: String, url: String, host: String) -> Self {
        Self { argument: argument.into(), pointer, url, host }
    }

    /// The argument as the tool's `urls` names it, without any `?`; empty for a redirect.
    pub fn argument(&self) -> &str {
        &self.argument
    }

    /// Where it is in the arguments, as a JSON pointer; empty for a redirect.
    pub fn pointer(&self) -> &str {
        &self.pointer
    }

    /// The URL as parsed. Request this, and not the text that it came from.
    pub fn as_str(&self) -> &str {
        &self.url
    }

    /// The host as it was compared: ASCII, in lower case, with no final dot.
    pub fn host(&self) -> &str {
        &self.host
    }
}

impl fmt::Display for CheckedUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}
