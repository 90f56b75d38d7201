//! What a host that reloads a card from its files needs to know.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::text::decode;
use crate::syntax::{Node, Problems, Source};
use crate::{Card, Limits};

/// Bounds the search. It is well above the number of files that a card may have.
const MOST_NAMED: usize = 256;

/// `files`, and all that they reach through `extends` and `definitions`, whether or not those
/// exist or load. A change to any of them may put right a card that does not load.
pub(crate) fn named_files(mut files: Vec<PathBuf>) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::from_iter(files.clone());
    while let Some(file) = files.pop() {
        for named in names_in(&file).unwrap_or_default() {
            if found.len() < MOST_NAMED && found.insert(named.clone()) {
                files.push(named);
            }
        }
    }
    found
}

fn names_in(file: &Path) -> Option<Vec<PathBuf>> {
    let most = Limits::default().card_bytes as u64;
    fs::metadata(file).ok().filter(|it| it.is_file() && it.len() <= most)?;
    let text = decode(&fs::read(file).ok()?).ok()?;
    let tree =
        Source::new(String::new(), Some(file.into()), &text).tree(&mut Problems::default())?;
    let real = file.canonicalize().ok()?;
    let folder = real.parent()?;
    let values = ["extends", "definitions"].into_iter().filter_map(|key| tree.get(key));
    let names = values.flat_map(|it| it.items().iter().chain([it])).filter_map(Node::as_str);
    Some(names.filter(|name| !name.trim().is_empty()).map(|name| folder.join(name)).collect())
}

/// How many of its layers the host imposed.
pub(crate) fn imposed_bases(card: &Card) -> usize {
    card.0.files.iter().filter(|file| file.is_imposed).count()
}
