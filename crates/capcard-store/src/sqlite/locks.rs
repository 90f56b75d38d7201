//! Locks as the operating system's locks on empty files, which end exactly when their holder does.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::bytes::sha256;
use crate::private;

/// The folder `NAME-locks` beside a store.
pub(super) struct LockFolder(PathBuf);

impl LockFolder {
    pub(super) fn beside(store: &Path) -> Self {
        Self(private::with_ending(store, "-locks"))
    }

    pub(super) fn try_lock(&self, name: &str) -> io::Result<Option<FileLock>> {
        let path = self.0.join(hex::encode(sha256(name.as_bytes())));
        match FileLock::take(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                private::create_folder(&self.0)?;
                FileLock::take(&path)
            }
            taken => taken,
        }
    }

    /// Removes the files that killed holders left.
    pub(super) fn remove_stale(&self) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            drop(FileLock::take(&entry.path()));
        }
    }
}

pub(super) struct FileLock {
    file: File,
    path: PathBuf,
}

impl FileLock {
    fn take(path: &Path) -> io::Result<Option<Self>> {
        loop {
            let file = private::options().create(true).truncate(false).open(path)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
                // Its last holder removed it after we opened it, so it excludes nobody.
                Ok(()) if is_removed(&file)? => {}
                Ok(()) => return Ok(Some(Self { file, path: path.to_owned() })),
            }
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        if cfg!(unix) {
            let _ = fs::remove_file(&self.path);
        }
        let _ = self.file.unlock();
    }
}

#[cfg(unix)]
fn is_removed(file: &File) -> io::Result<bool> {
    Ok(std::os::unix::fs::MetadataExt::nlink(&file.metadata()?) == 0)
}

#[cfg(not(unix))]
fn is_removed(_: &File) -> io::Result<bool> {
    Ok(false)
}
