//! Goes down a path one open folder at a time, following no link.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, File, Metadata, OpenOptions};

const SWAPPED: &str = "it has changed since it was checked, and now leads through a link";

/// The root's own links were resolved when it was set, so it is walked in the same way.
pub(super) fn open_folder(root: &Path, path: &Path) -> io::Result<Dir> {
    let top = Dir::open_ambient_dir(root.ancestors().last().unwrap_or(root), ambient_authority())?;
    names(root).chain(names(path)).try_fold(top, |folder, name| enter(&folder, name))
}

pub(super) fn enter(folder: &Dir, name: &OsStr) -> io::Result<Dir> {
    folder.open_dir_nofollow(name).map_err(|error| explain(folder, name, error))
}

pub(super) fn open_file(root: &Path, path: &Path) -> io::Result<File> {
    let (above, name) = split(path)?;
    let folder = open_folder(root, above)?;
    // Opening a device can act on it, so look first; then make sure of what was opened.
    expect_file(&folder.symlink_metadata(name)?)?;
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    let file = folder.open_with(name, &options).map_err(|error| explain(&folder, name, error))?;
    expect_file(&file.metadata()?)?;
    Ok(file)
}

pub(super) fn expect_file(found: &Metadata) -> io::Result<()> {
    match found.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(io::Error::other("it is a folder")),
        kind if kind.is_symlink() => Err(io::Error::other(SWAPPED)),
        _ => Err(io::Error::other("it is not an ordinary file")),
    }
}

/// A file's folder and its name.
pub(super) fn split(path: &Path) -> io::Result<(&Path, &OsStr)> {
    path.parent().zip(path.file_name()).ok_or_else(|| io::Error::other("it is a folder"))
}

/// Neither the root nor a checked path has `..`.
pub(super) fn names(path: &Path) -> impl Iterator<Item = &OsStr> {
    path.components().filter(|it| matches!(it, Component::Normal(_))).map(Component::as_os_str)
}

/// Systems differ in the error that they give for a link.
fn explain(folder: &Dir, name: &OsStr, error: io::Error) -> io::Error {
    let is_link = folder.symlink_metadata(name).is_ok_and(|found| found.is_symlink());
    if is_link { io::Error::other(SWAPPED) } else { error }
}
