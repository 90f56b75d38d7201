//! Files that only their owner can read. Outside Unix they inherit their folder's permissions.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use capcard::internal::TILDE_ADVICE;
use capcard::store::StoreError;

use crate::failure;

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
    if found.len() == 0 { restrict(path) } else { Ok(()) }
}

/// Takes away any access that users other than its owner have.
pub(crate) fn restrict(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    if is_open_to_others(path) {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    }
    Ok(())
}

#[cfg(unix)]
pub(crate) fn is_open_to_others(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    fs::metadata(path).is_ok_and(|found| found.permissions().mode() & 0o066 != 0)
}

#[cfg(not(unix))]
pub(crate) fn is_open_to_others(_: &Path) -> bool {
    false
}

/// A file's device and inode, which differ from those of any file that takes its name.
#[cfg(unix)]
pub(crate) fn file_id(file: io::Result<fs::Metadata>) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    file.ok().map(|file| (file.dev(), file.ino()))
}

/// Elsewhere a file that is open cannot be deleted.
#[cfg(not(unix))]
pub(crate) fn file_id(_: io::Result<fs::Metadata>) -> Option<(u64, u64)> {
    None
}

/// The name of a file that goes beside `path`.
pub(crate) fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// Makes a new file's name outlast a power cut.
pub(crate) fn sync_folder_of(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

/// An error about a file, such as ``store `a.db`: permission denied``.
pub(crate) fn error(what: &str, path: &Path, cause: impl Into<StoreError>) -> StoreError {
    let (path, cause) = (path.to_string_lossy(), cause.into());
    // A URL that was given in place of a path may hold a password.
    let is_url = path
        .split_once(":/")
        .is_some_and(|(scheme, rest)| scheme.len() > 1 && rest.contains(['@', '=']));
    let message = match is_url {
        true => format!("{what}: a URL is not the name of a file"),
        false if path.starts_with('~') => format!("{what} `{path}`: {cause}; {TILDE_ADVICE}"),
        false => format!("{what} `{path}`: {cause}"),
    };
    failure::of_file(message, cause)
}
