//! Writes a file so that a reader sees all of the write or none of it.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use tempfile::{Builder, NamedTempFile};

use crate::failure::Failure;

/// Fails if anything has that name.
pub(crate) fn create(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    let write = || -> io::Result<()> {
        temporary(path, bytes)?.persist_noclobber(path)?;
        Ok(())
    };
    write().map_err(|error| cannot_write(path, &error))
}

/// Keeps the file's permissions, and any link to it.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    let write = || -> io::Result<()> {
        let target = path.canonicalize()?;
        let new = temporary(&target, bytes)?;
        new.as_file().set_permissions(target.metadata()?.permissions())?;
        new.persist(target)?;
        Ok(())
    };
    write().map_err(|error| cannot_write(path, &error))
}

/// A file beside `path` that holds `bytes`, with the permissions that any new file gets.
fn temporary(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = Builder::new().make_in(folder(path), |name| File::create_new(name))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    Failure::at(format_args!("cannot write {}", path.display()), error)
}

pub(crate) fn folder(path: &Path) -> &Path {
    path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
