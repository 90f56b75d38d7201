//! Applies the fixes that have one right answer and grant nothing more.

mod text;

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::lint::Linter;
use crate::syntax::{Edit, Remedy, Span};
use crate::{Card, CardLoader, Fix, diff};
use text::StoredText;

/// Bounds the passes over the findings, in case two fixes undo each other.
const MOST_PASSES: usize = 1_000;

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
    // A fix may be refused only until another is made, in this card or in a base.
    for _ in 0..MOST_PASSES {
        let before = fixer.count();
        (0..fixer.cards.len()).for_each(|at| fixer.mend(at, linter));
        if fixer.count() == before {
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

/// A remedy's title and place. One that has moved since it was refused is tried again.
type Name = (String, Option<Span>);

fn name(remedy: &Remedy) -> Name {
    (remedy.title.clone(), place(remedy))
}

fn place(remedy: &Remedy) -> Option<Span> {
    remedy.edits.first().map(Edit::span)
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

    fn count(&self) -> usize {
        self.files.values().map(|file| file.fixes.len()).sum()
    }

    /// Applies the fixes for one card's findings.
    fn mend(&mut self, at: usize, linter: &Linter) {
        let mut refused = HashSet::new();
        for _ in 0..MOST_PASSES {
            let found = self.cards.get(at).map(|it| linter.check(&it.card)).unwrap_or_default();
            let remedies = found.iter().flat_map(|it| &it.problem.remedies);
            let mut remedies = Vec::from_iter(remedies.filter(|it| it.is_certain));
            remedies.sort_by_key(|it| place(it));
            remedies.dedup_by_key(|it| place(it));
            remedies.retain(|it| !refused.contains(&name(it)));
            if remedies.is_empty() {
                return;
            }
            // Each pass lints again, so it takes many fixes. Neighbours wait for the next one, since
            // the fix for the last member of an object also removes the object.
            let apart = Vec::from_iter(remedies.into_iter().step_by(2));
            self.apply_some(at, &apart, &mut refused);
        }
    }

    /// Applies all of `remedies` together or, failing that, the first part of them that it can.
    fn apply_some(&mut self, at: usize, remedies: &[&Remedy], refused: &mut HashSet<Name>) -> bool {
        if self.apply(at, remedies).is_some() {
            return true;
        }
        if remedies.len() <= 1 {
            refused.extend(remedies.iter().map(|it| name(it)));
            return false;
        }
        let (first, rest) = remedies.split_at(remedies.len() / 2);
        self.apply_some(at, first, refused) || self.apply_some(at, rest, refused)
    }

    /// Changes nothing unless every card that has an edited file loads, and is no wider.
    fn apply(&mut self, at: usize, remedies: &[&Remedy]) -> Option<()> {
        let loaded = self.cards.get(at)?;
        let edits = remedies.iter().flat_map(|it| it.edits.iter().cloned()).collect();
        let all = Remedy { title: String::new(), edits, is_certain: true };
        let fix = Fix::new(&loaded.card.0.sources, &all)?;
        let mut edited = BTreeMap::<PathBuf, File>::new();
        for edit in fix.edits().iter().rev() {
            loaded.card.0.files.iter().find(|file| file.name.span.file == edit.number)?;
            let (_, real) = loaded.files.get(usize::from(edit.number))?;
            let file = self.files.get(real)?;
            edited.entry(real.clone()).or_insert_with(|| file.clone()).text.apply(edit)?;
        }
        for remedy in remedies {
            let (_, real) = loaded.files.get(usize::from(place(remedy)?.file))?;
            edited.get_mut(real)?.fixes.push(remedy.title.clone());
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
        self.files.extend(edited);
        Some(())
    }
}
