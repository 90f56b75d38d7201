//! The folder that paths are relative to, and where a path's links lead.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use super::scheme;

const MOST_BYTES: usize = 4096;

#[derive(Debug, Clone)]
pub(crate) struct Root {
    canonical: PathBuf,
    /// Absolute, but with its links: the name by which a model is likely to know the root.
    given: PathBuf,
}

/// A well-formed path that, going by its text, is inside the root.
#[derive(Debug)]
pub(super) struct Located<'r> {
    /// The spelling of the root that it starts from.
    base: &'r Path,
    /// Relative and normalised; empty for the root.
    pub(super) name: String,
}

#[derive(Debug)]
pub(super) enum Unfit {
    Form(&'static str),
    Outside,
}

impl Root {
    pub(crate) fn open(folder: &Path) -> io::Result<Self> {
        let canonical = folder.canonicalize()?;
        if !canonical.is_dir() {
            return Err(ErrorKind::NotADirectory.into());
        }
        Ok(Self { canonical, given: std::path::absolute(folder)? })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.canonical
    }

    /// Reads a path's text, without looking at the disk.
    pub(super) fn locate(&self, written: &str) -> Result<Located<'_>, Unfit> {
        if let Some(fault) = fault(written) {
            return Err(Unfit::Form(fault));
        }
        let path = Path::new(written);
        let (base, relative) = if path.is_absolute() {
            let mut bases = [&self.given, &self.canonical].into_iter();
            bases
                .find_map(|base| Some((base, path.strip_prefix(base).ok()?)))
                .ok_or(Unfit::Outside)?
        } else {
            (&self.canonical, path)
        };
        let name = name_of(relative).ok_or(Unfit::Outside)?;
        // Windows takes `a.pem.`, `a.pem ` and `a.pem::$DATA` for `a.pem`.
        let is_alias = |part: &str| part.ends_with(['.', ' ']) || part.contains(':');
        if cfg!(windows) && name.split('/').any(is_alias) {
            return Err(Unfit::Form("a name may not have `:`, or end in a dot or a space"));
        }
        Ok(Located { base, name })
    }

    /// The name of the place that `path` leads to, or why it leads nowhere inside the root.
    pub(super) fn resolve(&self, path: &Located<'_>) -> Result<String, &'static str> {
        let real = match path.base.join(&path.name).canonicalize() {
            Ok(real) => real,
            Err(_) => resolve_new(path)?,
        };
        let inside = real.strip_prefix(&self.canonical).map_err(|_| "it leads out of the root")?;
        name_of(inside).ok_or("it leads to a name that is not UTF-8")
    }
}

fn fault(written: &str) -> Option<&'static str> {
    Some(if written.is_empty() {
        "it is empty"
    } else if written.len() > MOST_BYTES {
        "it is longer than 4096 bytes"
    } else if written.starts_with('~') {
        "it starts with `~`; give it relative to the root folder"
    } else if written.contains('\\') {
        "it has a backslash; separate folders with `/`"
    } else if written.contains(char::is_control) {
        "it has a control character"
    } else if written.split('/').any(|part| part == "..") {
        "it has `..`; give it relative to the root folder"
    } else if !Path::new(written).is_absolute() && scheme::is_url(written) {
        "it reads as a URL; give it relative to the root folder, starting with `./`"
    } else {
        return None;
    })
}

/// Follows the links of the deepest ancestor that exists, and adds the rest as it is.
fn resolve_new(path: &Located<'_>) -> Result<PathBuf, &'static str> {
    let mut existing = path.base.to_owned();
    let mut parts = path.name.split('/').filter(|part| !part.is_empty()).peekable();
    while let Some(part) = parts.peek() {
        let next = existing.join(part);
        match next.symlink_metadata().map_err(|error| error.kind()) {
            Ok(_) => existing = next,
            Err(ErrorKind::NotFound | ErrorKind::NotADirectory) => break,
            Err(_) => {
                return Err("a folder on its way is unreadable or a link loop, or it is too long");
            }
        }
        parts.next();
    }
    let mut real = existing.canonicalize().map_err(|_| "it has a dangling link or a link loop")?;
    real.extend(parts);
    Ok(real)
}

/// The components of a relative path, joined by `/`.
fn name_of(relative: &Path) -> Option<String> {
    let mut name = String::with_capacity(relative.as_os_str().len());
    for component in relative.components() {
        match component {
            Component::CurDir => {}
            Component::Normal(part) => {
                name.extend([if name.is_empty() { "" } else { "/" }, part.to_str()?]);
            }
            _ => return None,
        }
    }
    Some(name)
}
