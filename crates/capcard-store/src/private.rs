//! Files that only their owner can read. Outside Unix they inherit their folder's permissions.

use std::fmt::Display;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::path::Path;

use capcard::store::StoreError;

/// Options under which a new file is its owner's alone.
pub(crate) fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Makes an empty file, such as `touch` leaves, private before anything is written to it. A file
/// that is in use keeps the permissions that its operator gave it.
pub(crate) fn claim_if_empty(path: &Path) -> io::Result<()> {
    let found = fs::metadata(path)?;
    if !found.is_file() {
        let what = if found.is_dir() { "a folder, not a file" } else { "not a regular file" };
        return Err(io::Error::other(format!("it is {what}")));
    }
    #[cfg(unix)]
    if found.len() == 0 {
        use std::os::unix::fs::PermissionsExt;
        if found.permissions().mode() & 0o077 != 0 {
            fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        }
    }
    Ok(())
}

/// Makes a new file's name outlast a power cut.
pub(crate) fn sync_folder_of(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

/// An error about a file, such as ``store `a.db`: permission denied``.
pub(crate) fn error(what: &str, path: &Path, cause: impl Display) -> StoreError {
    let path = path.to_string_lossy();
    // A URL that was given in place of a path may hold a password.
    let is_url = path
        .split_once(":/")
        .is_some_and(|(scheme, rest)| scheme.len() > 1 && rest.contains(['@', '=']));
    StoreError::new(match is_url {
        true => format!("{what}: a URL is not the name of a file"),
        false => format!("{what} `{path}`: {cause}"),
    })
}
