//! Lists a folder, holding each entry against the card.

use std::io;
use std::path::Path;

use cap_std::fs::{Dir, FileType};
use capcard::{CheckedPath, Context};
use serde_json::{Value, json};

use super::{Files, walk};

struct Listing<'a> {
    cx: &'a Context,
    max_entries: usize,
    entries: Vec<Value>,
    is_truncated: bool,
}

pub(super) fn list(
    limits: &Files,
    cx: &Context,
    root: &Path,
    path: &CheckedPath,
) -> io::Result<Value> {
    let folder = walk::open_folder(root, path.resolved())?;
    let Files { max_entries, depth, .. } = *limits;
    let mut listing = Listing { cx, max_entries, entries: Vec::new(), is_truncated: false };
    listing.add(&folder, path.written(), path.resolved(), depth)?;
    Ok(json!({"entries": listing.entries, "truncated": listing.is_truncated}))
}

impl Listing<'_> {
    fn add(&mut self, folder: &Dir, written: &str, real: &Path, depth: usize) -> io::Result<()> {
        let mut names = Vec::new();
        for entry in folder.entries()? {
            // A model could not write a name that is not UTF-8.
            names.extend(entry?.file_name().into_string());
        }
        names.sort_unstable();
        for name in names {
            let path = match written.trim_end_matches('/') {
                "." => name.clone(),
                above => format!("{above}/{name}"),
            };
            let real = real.join(&name);
            // The written name may lead elsewhere by now, so the real one is judged as well.
            if !(self.cx.allows_path(&path) && self.cx.allows_path(&real)) {
                continue;
            }
            let Ok(found) = folder.symlink_metadata(&name) else { continue };
            if self.entries.len() >= self.max_entries {
                self.is_truncated = true;
                break;
            }
            self.entries.push(json!({"path": path, "kind": kind(found.file_type())}));
            if depth > 1 && found.is_dir() {
                let inner = walk::enter(folder, name.as_ref());
                // One unreadable folder leaves a gap, and does not spoil the rest.
                let added = inner.and_then(|inner| self.add(&inner, &path, &real, depth - 1));
                self.is_truncated |= added.is_err();
            }
        }
        Ok(())
    }
}

fn kind(of: FileType) -> &'static str {
    match of {
        _ if of.is_file() => "file",
        _ if of.is_dir() => "folder",
        _ if of.is_symlink() => "link",
        _ => "other",
    }
}
