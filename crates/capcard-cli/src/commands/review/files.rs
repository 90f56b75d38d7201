//! Finds the cards in folders.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use capcard::internal::mentions_card_key;
use capcard::text::decode;
use walkdir::{DirEntry, WalkDir};

use crate::failure::Failure;
use crate::output;

const EXTENSIONS: [&str; 4] = ["json", "jsonc", "yaml", "yml"];
const SKIPPED_FOLDERS: [&str; 2] = ["node_modules", "target"];
/// A file larger than any card is left to the loader, which says so.
const MOST_BYTES: u64 = 33 << 20;

/// Each file as it is given, and the cards in and below each folder, in the order of their names.
pub(crate) fn cards(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let mut cards = Vec::new();
    for path in paths {
        let before = cards.len();
        if path.is_dir() {
            let unreadable =
                |error| Failure::at(format_args!("cannot read {}", path.display()), error);
            walk(path, &mut cards).map_err(unreadable)?;
        } else {
            cards.push(path.clone());
        }
        if cards.len() == before {
            return Err(Failure::at(path.display(), "there is no card in this folder"));
        }
    }
    Ok(cards)
}

fn walk(folder: &Path, cards: &mut Vec<PathBuf>) -> io::Result<()> {
    let is_skipped = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        entry.file_type().is_dir() && (name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name))
    };
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| !is_skipped(entry)) {
        // Links to folders are not followed, so every error is the system's own.
        let entry =
            entry.map_err(|error| error.into_io_error().unwrap_or(io::ErrorKind::Other.into()))?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let path = entry.into_path();
        if name.rsplit_once('.').is_some_and(|(_, end)| EXTENSIONS.contains(&end)) && path.is_file()
        {
            match may_be_card(&path) {
                true => cards.push(path),
                false => {
                    output::note(format_args!("skipped {}, which is not a card", path.display()))
                }
            }
        }
    }
    Ok(())
}

/// Only a file that is plainly something else is passed over, so that a broken card is reported.
fn may_be_card(path: &Path) -> bool {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes));
    let Some(text) = read.ok().and_then(|_| decode(&bytes).ok()) else { return true };
    match serde_json::from_str::<serde_json::Value>(&text) {
        Ok(json)
            if json.get("name").is_none() && json.pointer("/tools/0/inputSchema").is_some() =>
        {
            false
        }
        Ok(json) => {
            json.as_object().is_some_and(|top| top.keys().any(|key| mentions_card_key(key)))
        }
        Err(_) if path.extension().is_some_and(|end| end == "json") => true,
        Err(_) => text.trim().is_empty() || mentions_card_key(&text),
    }
}
