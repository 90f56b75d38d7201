//! Reads, writes and lists the very path that the card checked.

mod list;
mod walk;
mod write;

use std::io::{self, ErrorKind, Read};
use std::path::Path;

use capcard::text::escape;
use capcard::{CheckedPath, Context, HandlerError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// Makes handlers for the files under the dispatcher's root.
///
/// Each takes the argument `path`, which the card must check as a path, and opens the place that
/// was checked without following any link: one swapped in since the check fails the call.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Files {
    max_bytes: usize,
    max_entries: usize,
    depth: usize,
}

/// The argument of [`Files::read`] and [`Files::list`]: `path`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct PathArguments {
    #[expect(dead_code, reason = "`build` asks the card for it; the checked path is what is used")]
    path: Value,
}

/// The arguments of [`Files::write`]: `path`, and the string `contents`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct WriteArguments {
    #[expect(dead_code, reason = "`build` asks the card for it; the checked path is what is used")]
    path: Value,
    // Not a `String`, so that a card may list its arguments with no types.
    contents: Value,
}

impl Default for Files {
    fn default() -> Self {
        Self { max_bytes: 1 << 20, max_entries: 1_000, depth: 1 }
    }
}

impl Files {
    /// With the default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// The largest file that is read or written. Default: 1 MiB.
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    /// The most entries in a listing. Default: 1,000.
    pub fn max_entries(self, max_entries: usize) -> Self {
        Self { max_entries, ..self }
    }

    /// How many levels a listing covers. Default: 1, the folder's own entries; from 1 to 64.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth: depth.clamp(1, 64), ..self }
    }

    /// A handler that returns the text of a UTF-8 file.
    pub fn read(self) -> impl Fn(PathArguments, Context) -> Result<String, HandlerError> {
        move |_, cx| {
            let (root, path) = checked(&cx)?;
            let text = self.read_text(root, path.resolved());
            text.map_err(|error| nothing_happened(error_message("read", path, &error)))
        }
    }

    /// A handler that creates or replaces a file, and makes the folders above it.
    ///
    /// A reader sees the old text or the new, never a part. The file keeps its permissions.
    pub fn write(self) -> impl Fn(WriteArguments, Context) -> Result<String, HandlerError> {
        move |WriteArguments { contents, .. }, cx| {
            let (root, path) = checked(&cx)?;
            let text = contents
                .as_str()
                .ok_or_else(|| nothing_happened("`contents` must be a string."))?;
            let mut has_made_folder = false;
            let written = self.check_size(text.len()).and_then(|()| {
                write::replace(root, path.resolved(), text.as_bytes(), &mut has_made_folder)
            });
            match written.map_err(|error| error_message("write", path, &error)) {
                Ok(()) => Ok(format!("Wrote {} bytes to {}.", text.len(), path.written())),
                Err(why) if has_made_folder => Err(HandlerError::failed(why).tell_model()),
                Err(why) => Err(nothing_happened(why)),
            }
        }
    }

    /// A handler that lists a folder, in order of name, as
    /// `{"entries": [{"path", "kind"}], "truncated"}`. A `kind` is `file`, `folder`, `link` or
    /// `other`.
    ///
    /// An entry that a call of the tool could not name is left out, with all below it.
    pub fn list(self) -> impl Fn(PathArguments, Context) -> Result<Value, HandlerError> {
        move |_, cx| {
            let (root, path) = checked(&cx)?;
            list::list(&self, &cx, root, path)
                .map_err(|why| nothing_happened(error_message("list", path, &why)))
        }
    }

    fn read_text(&self, root: &Path, path: &Path) -> io::Result<String> {
        let most = (self.max_bytes as u64).saturating_add(1);
        let mut bytes = Vec::new();
        walk::open_file(root, path)?.take(most).read_to_end(&mut bytes)?;
        self.check_size(bytes.len())?;
        String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text"))
    }

    fn check_size(&self, bytes: usize) -> io::Result<()> {
        if bytes > self.max_bytes {
            return Err(io::Error::other(format!("it is larger than {} bytes", self.max_bytes)));
        }
        Ok(())
    }
}

/// The root and the checked `path`. Text that the card did not check as a path is never opened.
fn checked(cx: &Context) -> Result<(&Path, &CheckedPath), HandlerError> {
    let path = cx.paths().iter().find(|path| path.pointer() == "/path");
    cx.root().zip(path).ok_or_else(|| match cx.arguments().get("path") {
        Some(Value::String(_)) => HandlerError::nothing_happened(format!(
            "the card does not check the `path` of `{}`: give it `paths` and a `pathAllow`",
            cx.tool()
        )),
        _ => nothing_happened("`path` must be one string."),
    })
}

fn nothing_happened(why: impl Into<String>) -> HandlerError {
    HandlerError::nothing_happened(why.into()).tell_model()
}

/// Names the path as the model wrote it, and never where the root is.
fn error_message(verb: &str, path: &CheckedPath, error: &io::Error) -> String {
    let why = match error.kind() {
        ErrorKind::Other => error.to_string(),
        ErrorKind::NotFound => "it does not exist".to_owned(),
        kind => kind.to_string(),
    };
    format!("Cannot {verb} `{}`: {why}.", escape(path.written()))
}
