//! Names and reads a definitions file.

use std::fs;
use std::path::{MAIN_SEPARATOR, Path};

use same_file::Handle;

use crate::failure::Failure;
use crate::input;
use crate::save::folder;

/// The card's `definitions`, which is relative to wherever the printed card is saved. That is
/// taken to be the current folder, unless standard output is a file beside `path`.
pub(super) fn path_on_card(path: &Path) -> Result<String, Failure> {
    let name = path.file_name().filter(|_| path != Path::new("-"));
    let name =
        name.ok_or_else(|| Failure::at(path.display(), "--definitions needs a file's name"))?;
    let text = if holds_standard_output(folder(path)) { name.to_str() } else { path.to_str() };
    let text =
        text.ok_or_else(|| Failure::at(path.display(), "a card can only name it in UTF-8"))?;
    Ok(text.replace(MAIN_SEPARATOR, "/"))
}

fn holds_standard_output(folder: &Path) -> bool {
    let (Ok(out), Ok(entries)) = (Handle::stdout(), fs::read_dir(folder)) else { return false };
    if !out.as_file().metadata().is_ok_and(|it| it.is_file()) {
        return false;
    }
    let mut files = entries.flatten().filter(|it| it.file_type().is_ok_and(|it| it.is_file()));
    files.any(|file| Handle::from_path(file.path()).is_ok_and(|it| it == out))
}

/// Opens neither, since one may be a pipe that can be read only once.
pub(super) fn is_same(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}

pub(super) fn read(path: &Path) -> Result<String, Failure> {
    if path == Path::new("-") || path.metadata().is_ok_and(|it| !it.is_file()) {
        return Err(Failure::at(path.display(), "not a definitions file: it is not a plain file"));
    }
    Ok(input::text(Some(path))?.1)
}
