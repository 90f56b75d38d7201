//! Finds the cards in folders.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use capcard::internal::{mentions_card_key, parse_document};
use capcard::text::decode;
use serde_json::Value;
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
    let (mut found, mut definitions) = (Vec::new(), HashSet::new());
    for entry in entries.filter_entry(|entry| !is_skipped(entry)) {
        // Links to folders are not followed, so every error is the system's own.
        let entry =
            entry.map_err(|error| error.into_io_error().unwrap_or(io::ErrorKind::Other.into()))?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let path = entry.into_path();
        if name.rsplit_once('.').is_some_and(|(_, end)| EXTENSIONS.contains(&end)) && path.is_file()
        {
            let text = read(&path);
            let json = text.as_deref().and_then(|text| parse(&name, text));
            definitions.extend(json.iter().flat_map(|card| named_definitions(&path, card)));
            let kind = text.map_or(Kind::Card, |text| kind(&name, &text, json.as_ref()));
            found.push((path, kind));
        }
    }
    for (path, kind) in found {
        let is_card = match kind {
            Kind::Card => true,
            Kind::CardOrDefinitions => {
                !path.canonicalize().is_ok_and(|it| definitions.contains(&it))
            }
            Kind::Other => false,
        };
        match is_card {
            true => cards.push(path),
            false => output::note(format_args!("skipped {}, which is not a card", path.display())),
        }
    }
    Ok(())
}

enum Kind {
    Card,
    /// A broken card, unless another names it under `definitions`.
    CardOrDefinitions,
    Other,
}

fn read(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes)).ok()?;
    decode(&bytes).ok()
}

fn parse(name: &str, text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().or_else(|| parse_document(name, text))
}

fn items<'v>(file: &'v Value, key: &str) -> Option<&'v [Value]> {
    file.get(key)?.as_array().map(Vec::as_slice)
}

fn named_definitions(path: &Path, card: &Value) -> Vec<PathBuf> {
    let names = items(card, "definitions").into_iter().flatten().chain(card.get("definitions"));
    let files = names.filter_map(|name| Some(path.parent()?.join(name.as_str()?)));
    files.filter_map(|file| file.canonicalize().ok()).collect()
}

/// Only a file that is plainly something else is passed over, so that a broken card is reported.
fn kind(name: &str, text: &str, parsed: Option<&Value>) -> Kind {
    if let Some(file) = parsed
        && let Some(tools) = items(file, "tools")
    {
        let has_schemas = tools.iter().any(|tool| tool.get("inputSchema").is_some());
        return match (has_schemas, file.get("name")) {
            (true, None) => Kind::Other,
            (false, _) if !tools.is_empty() => Kind::Card,
            _ => Kind::CardOrDefinitions,
        };
    }
    let is_card = match serde_json::from_str::<Value>(text) {
        Ok(json) => {
            json.as_object().is_some_and(|top| top.keys().any(|key| mentions_card_key(key)))
        }
        Err(_) => name.ends_with(".json") || text.trim().is_empty() || mentions_card_key(text),
    };
    if is_card || parsed.is_some_and(is_layer) { Kind::Card } else { Kind::Other }
}

/// A layer may have only keys that other kinds of file have too, such as `extends` and `rules`.
fn is_layer(file: &Value) -> bool {
    let has_any = |keys: &[&str]| keys.iter().any(|key| file.get(key).is_some());
    let mut rules = items(file, "rules").into_iter().flatten();
    has_any(&["pathDeny", "approvalTtl"])
        || (has_any(&["name"]) && has_any(&["extends", "halt", "marks", "principal"]))
        || rules.any(|rule| rule.get("require").is_some() || rule.get("tools").is_some())
}
