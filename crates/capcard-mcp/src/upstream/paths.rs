//! The arguments as the server gets them: what was checked, with no path left to interpretation.

use std::path::{Path, PathBuf};

use capcard::Context;
use icu_normalizer::ComposingNormalizerBorrowed;
use rmcp::model::JsonObject;
use serde_json::Value;

use super::fault::Fault;

/// The checked arguments, with each path absolute and its links followed: the server would
/// resolve a relative one against a folder of its own.
pub(super) fn arguments(call: &Context, protected: Option<&Path>) -> Result<JsonObject, Fault> {
    let refuse = |why: &str| Fault::NotSent(why.into());
    let mut arguments = call.arguments().clone();
    for path in call.paths() {
        let root = call.root().ok_or_else(|| refuse("there is no root for its paths"))?;
        let is_root = path.resolved() == Path::new(".");
        let absolute = if is_root { root.to_owned() } else { root.join(path.resolved()) };
        if !is_root && protected.is_some_and(|card_file| holds(&absolute, card_file)) {
            return Err(refuse("the card's own file cannot be changed through its tools"));
        }
        if has_twin(&absolute) {
            return Err(refuse("a path does not exist, but another Unicode spelling of it does"));
        }
        let absolute = absolute.to_str().ok_or_else(|| refuse("a path is not valid Unicode"))?;
        let slot = arguments.pointer_mut(path.pointer());
        *slot.ok_or_else(|| refuse("a path is not among its arguments"))? = absolute.into();
    }
    match arguments {
        Value::Object(arguments) => Ok(arguments),
        _ => Err(refuse("its arguments are not an object")),
    }
}

/// Whether `path` is `file` or a folder above it. The file may be a link, or be gone for now.
fn holds(path: &Path, file: &Path) -> bool {
    let entry = std::path::absolute(file)
        .ok()
        .and_then(|file| Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?)));
    let folded = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    entry.into_iter().chain(file.canonicalize()).any(|file| folded(&file).starts_with(folded(path)))
}

/// Whether the first missing part of `path` is canonically equal to a name that exists. Some
/// servers would open that entry instead, and it has not been checked.
fn has_twin(path: &Path) -> bool {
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
