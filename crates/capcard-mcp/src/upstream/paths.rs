//! The arguments as the server gets them: what was checked, with no path left to interpretation.

use std::path::{Path, PathBuf};

use capcard::CheckedPath;
use icu_normalizer::ComposingNormalizerBorrowed;
use rmcp::model::JsonObject;
use serde_json::Value;

use super::error::RequestError;

/// The files that no tool may name, by their [`names`].
#[derive(Default)]
pub(super) struct ProtectedFiles(Vec<PathBuf>);

/// What decides whether a call's paths may be forwarded.
pub(super) struct PathRules<'a> {
    pub(super) root: Option<&'a Path>,
    pub(super) writes: bool,
    pub(super) card_files: &'a [PathBuf],
    pub(super) protected: &'a ProtectedFiles,
}

impl ProtectedFiles {
    pub(super) fn add(&mut self, path: &Path) {
        self.0.extend(names(path));
    }
}

impl PathRules<'_> {
    /// The checked arguments, with each path absolute and its links followed: the server would
    /// resolve a relative one against a folder of its own.
    pub(super) fn arguments(
        &self,
        arguments: &Value,
        paths: &[CheckedPath],
    ) -> Result<JsonObject, RequestError> {
        let mut arguments = arguments.clone();
        for path in paths {
            let slot = arguments.pointer_mut(path.pointer());
            let slot = slot.ok_or_else(|| refuse("a path is not among its arguments"))?;
            *slot = self.absolute(path)?.into();
        }
        match arguments {
            Value::Object(arguments) => Ok(arguments),
            _ => Err(refuse("its arguments are not an object")),
        }
    }

    fn absolute(&self, path: &CheckedPath) -> Result<String, RequestError> {
        let root = self.root.ok_or_else(|| refuse("there is no root for its paths"))?;
        let is_root = path.resolved() == Path::new(".");
        let absolute = if is_root { root.to_owned() } else { root.join(path.resolved()) };
        let name = folded(&absolute);
        let may_change = |file: &Path| self.writes && !is_root && file.starts_with(&name);
        if self.protected.0.iter().any(|file| name.starts_with(file) || may_change(file)) {
            return Err(refuse("the gate's own files cannot be reached through its tools"));
        }
        // The card's files are looked for afresh, as an edit may have put a link in the place of one.
        if self.writes
            && self.card_files.iter().flat_map(|file| names(file)).any(|file| may_change(&file))
        {
            return Err(refuse("the card's own files cannot be changed through its tools"));
        }
        if has_other_spelling(&absolute) {
            return Err(refuse("a path does not exist, but another Unicode spelling of it does"));
        }
        absolute.into_os_string().into_string().map_err(|_| refuse("a path is not valid Unicode"))
    }
}

fn refuse(why: &str) -> RequestError {
    RequestError::NotSent(why.into())
}

/// Where a file is, and where it leads. It may be a link, or be missing for now, with its folder.
fn names(file: &Path) -> impl Iterator<Item = PathBuf> {
    let entry = std::path::absolute(file).ok().and_then(|file| {
        let mut folders = file.ancestors().skip(1);
        folders.find_map(|folder| {
            Some(folder.canonicalize().ok()?.join(file.strip_prefix(folder).ok()?))
        })
    });
    entry.into_iter().chain(file.canonicalize()).map(|name| folded(&name))
}

/// Some file systems ignore case.
fn folded(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

/// Whether the first missing part of `path` is canonically equal to a name that exists. Some
/// servers would open that entry instead, and it has not been checked.
fn has_other_spelling(path: &Path) -> bool {
    let missing = path.ancestors().take_while(|part| part.symlink_metadata().is_err()).last();
    let Some((folder, name)) = missing.and_then(|it| it.parent().zip(it.file_name()?.to_str()))
    else {
        return false;
    };
    let nfc = ComposingNormalizerBorrowed::new_nfc();
    let name = nfc.normalize(name);
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| nfc.normalize(&entry.file_name().to_string_lossy()) == name)
}
