//! Applies the fixes that have one right answer and grant nothing more.

mod text;

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::lint::Linter;
use crate::{Card, CardLoader, Diagnostic, Fix, diff};
use text::StoredText;

/// Bounds the passes over the findings, in case two fixes undo each other.
const MOST_FIXES: usize = 1_000;

/// A file that [`fix`] has mended in memory.
#[derive(Debug, Clone)]
pub struct FixedFile {
    path: PathBuf,
    original: Vec<u8>,
    bytes: Vec<u8>,
    fixes: Vec<String>,
}

impl FixedFile {
    /// Its path, as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What it held when it was read. Check that it still does before you replace it.
    pub fn original(&self) -> &[u8] {
        &self.original
    }

    /// What to save, in the file's own encoding and line ends.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The title of each fix, in the order in which they were applied.
    pub fn fixes(&self) -> impl ExactSizeIterator<Item = &str> {
        self.fixes.iter().map(String::as_str)
    }
}

/// Lints the cards at `paths`, and applies each [certain](Fix::is_certain) fix after which all of
/// them load and [`diff`] finds none wider. It returns the files that changed, and saves nothing.
///
/// Only the files at `paths` are edited, so never a definitions file, nor a base that is not among
/// them. A card that does not load is passed over.
pub fn fix(paths: &[impl AsRef<Path>], loader: &CardLoader, linter: &Linter) -> Vec<FixedFile> {
    let mut fixer = Fixer { loader, cards: Vec::new(), files: BTreeMap::new() };
    for path in paths {
        fixer.add(path.as_ref());
    }
    for _ in 0..MOST_FIXES {
        let mut applied = 0;
        for at in 0..fixer.cards.len() {
            applied += fixer.mend(at, linter);
        }
        if applied == 0 {
            break;
        }
    }
    let changed = fixer.files.into_values().filter_map(|File { path, original, text, fixes }| {
        let bytes = text.bytes();
        (bytes != original).then_some(FixedFile { path, original, bytes, fixes })
    });
    changed.collect()
}

struct Fixer<'a> {
    loader: &'a CardLoader,
    cards: Vec<Loaded>,
    /// The files that may be edited, by their paths with links resolved.
    files: BTreeMap<PathBuf, File>,
}

#[derive(Clone)]
struct File {
    path: PathBuf,
    original: Vec<u8>,
    text: StoredText,
    fixes: Vec<String>,
}

struct Loaded {
    path: PathBuf,
    /// The card with the fixes so far.
    card: Card,
    /// Each of its files by number: as the card spells it, and with links resolved.
    files: Vec<(PathBuf, PathBuf)>,
}

impl Fixer<'_> {
    fn add(&mut self, path: &Path) -> Option<()> {
        // A pipe can be read only once.
        let real = path.canonicalize().ok().filter(|it| it.is_file())?;
        let original = fs::read(&real).ok().filter(|_| self.loader.load(path).is_ok())?;
        let text = StoredText::new(&original)?;
        let card = self.loader.clone().file(path, text.text.as_str()).load(path).ok()?;
        let files = card.files().map(|it| Some((it.to_owned(), it.canonicalize().ok()?)));
        let files = files.collect::<Option<_>>()?;
        self.cards.push(Loaded { path: path.to_owned(), card, files });
        let file = File { path: path.to_owned(), original, text, fixes: Vec::new() };
        self.files.entry(real).or_insert(file);
        Some(())
    }

    /// Applies the fixes for one card's findings one by one, and counts them.
    fn mend(&mut self, at: usize, linter: &Linter) -> usize {
        let mut refused = HashSet::new();
        for applied in 0..MOST_FIXES {
            let found = self.cards.get(at).map(|it| linter.check(&it.card)).unwrap_or_default();
            let mut mends = |finding: &Diagnostic| {
                let key = (finding.code().to_owned(), finding.message().to_owned(), finding.line());
                let mut fixes = finding.problem.remedies.iter().filter(|it| it.is_certain);
                if fixes.next().is_none() || refused.contains(&key) {
                    return false;
                }
                let is_mended = finding.fixes().iter().any(|fix| self.apply(at, fix).is_some());
                if !is_mended {
                    refused.insert(key);
                }
                is_mended
            };
            if !found.iter().any(&mut mends) {
                return applied;
            }
        }
        0
    }

    /// Changes nothing unless every card that has an edited file loads, and is no wider.
    fn apply(&mut self, at: usize, fix: &Fix) -> Option<()> {
        let loaded = self.cards.get(at).filter(|_| fix.is_certain())?;
        let mut edited = BTreeMap::<PathBuf, File>::new();
        for edit in fix.edits().iter().rev() {
            loaded.card.0.files.iter().find(|file| file.name.span.file == edit.number)?;
            let (_, real) = loaded.files.get(usize::from(edit.number))?;
            let file = self.files.get(real)?;
            edited.entry(real.clone()).or_insert_with(|| file.clone()).text.apply(edit)?;
        }
        let mut reloaded = Vec::new();
        let has_edit =
            |it: &&mut Loaded| it.files.iter().any(|(_, real)| edited.contains_key(real));
        for loaded in self.cards.iter_mut().filter(has_edit) {
            let mut loader = self.loader.clone();
            for (spelt, real) in &loaded.files {
                if let Some(file) = edited.get(real).or(self.files.get(real)) {
                    loader = loader.file(spelt, file.text.text.as_str());
                }
            }
            let card = loader.load(&loaded.path).ok()?;
            let has_same_files = card.files().eq(loaded.card.files());
            if !has_same_files
                || diff::compare_without_witnesses(&loaded.card, &card).may_grant_more()
            {
                return None;
            }
            reloaded.push((loaded, card));
        }
        if reloaded.iter().all(|(loaded, card)| loaded.card.digest() == card.digest()) {
            return None;
        }
        reloaded.into_iter().for_each(|(loaded, card)| loaded.card = card);
        edited.values_mut().for_each(|file| file.fixes.push(fix.title().to_owned()));
        self.files.extend(edited);
        Some(())
    }
}
