//! Notices changes on the disk, since most editors report only their own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// `None` for a file that is missing.
type Stamp = Option<(u64, Option<SystemTime>)>;

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|it| (it.len(), it.modified().ok()))
}

/// How some files were when they were last looked at.
#[derive(Default)]
pub(super) struct Stamps(BTreeMap<PathBuf, Stamp>);

impl Stamps {
    /// Take them before the files are read, so that a write in between is noticed.
    pub(super) fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect())
    }

    pub(super) fn has(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    pub(super) fn are_outdated(&self) -> bool {
        self.0.iter().any(|(path, known)| stamp(path) != *known)
    }
}
