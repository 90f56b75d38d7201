//! Replaces a file by renaming a new one over it, which also never writes through a hard link.

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use cap_std::fs::{Dir, File, OpenOptions, Permissions};

use super::walk;

pub(super) fn replace(
    root: &Path,
    path: &Path,
    contents: &[u8],
    has_made_folder: &mut bool,
) -> io::Result<()> {
    let (above, name) = walk::split(path)?;
    let mut folder = walk::open_folder(root, Path::new(""))?;
    for name in walk::names(above) {
        let made = folder.create_dir(name);
        *has_made_folder |= made.is_ok();
        folder = walk::enter(&folder, name).map_err(|error| match made {
            Err(unmade) if error.kind() == ErrorKind::NotFound => unmade,
            _ => error,
        })?;
    }
    let permissions = match folder.symlink_metadata(name) {
        Ok(old) => walk::expect_file(&old).and_then(|()| inherited(old.permissions())).map(Some)?,
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let (temporary, file) = create_temporary(&folder)?;
    let replaced =
        fill(file, permissions, contents).and_then(|()| folder.rename(&temporary, &folder, name));
    if replaced.is_err() {
        let _ = folder.remove_file(&temporary);
    }
    replaced
}

/// What the new file takes from the old: not set-user-id, which the model's text must not get.
fn inherited(old: Permissions) -> io::Result<Permissions> {
    if old.readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    #[cfg(unix)]
    let old = {
        use cap_std::fs::PermissionsExt;
        Permissions::from_mode(old.mode() & 0o777)
    };
    Ok(old)
}

fn create_temporary(folder: &Dir) -> io::Result<(String, File)> {
    static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
    loop {
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let name = format!(".capcard-{}-{number}.tmp", std::process::id());
        match folder.open_with(&name, OpenOptions::new().write(true).create_new(true)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            opened => return opened.map(|file| (name, file)),
        }
    }
}

fn fill(mut file: File, permissions: Option<Permissions>, contents: &[u8]) -> io::Result<()> {
    if let Some(permissions) = permissions {
        file.set_permissions(permissions)?;
    }
    file.write_all(contents)?;
    file.sync_all()
}
