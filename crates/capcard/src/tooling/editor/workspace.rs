//! The texts that an editor has open, over the files on the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::keys::keys;
use super::lines::Lines;
use super::outline::outline;
use crate::base::text::decode;
use crate::card::load::{mentions_card_key, normalised};
use crate::syntax::{Content, Node, Problems, Source};
use crate::{Card, Diagnostic, Limits, lint};

/// As many as a card may have.
const MOST_FILES: usize = 64;

/// How much is read of a text that is too large for a card, to tell whether it is meant as one.
const START: usize = 64 << 10;

/// The unsaved texts, and the bases that the host will impose.
#[derive(Debug, Default)]
pub struct Workspace {
    bases: Vec<PathBuf>,
    /// By their real paths.
    open: BTreeMap<PathBuf, Document>,
}

#[derive(Debug)]
struct Document {
    file: Arc<File>,
    is_card: bool,
}

#[derive(Debug)]
pub(super) struct File {
    pub(super) path: PathBuf,
    pub(super) lines: Arc<Lines>,
    pub(super) source: Source,
    /// Its outline, if it does not parse.
    pub(super) tree: Node,
    parses: bool,
}

/// The path that tells one file from another.
pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| normalised(path))
}

impl File {
    fn new(path: &Path, lines: Arc<Lines>) -> Self {
        let mut text = lines.text();
        if text.len() > Limits::default().card_bytes {
            text = text.get(..text.floor_char_boundary(START)).unwrap_or_default();
        }
        let source = Source::new(String::new(), Some(path.to_owned()), text);
        let parsed = source.tree(&mut Problems::default());
        let (parses, tree) = (parsed.is_some(), parsed.unwrap_or_else(|| outline(&source)));
        Self { path: path.to_owned(), lines, source, tree, parses }
    }

    pub(super) fn beside(&self, name: &str) -> PathBuf {
        normalised(&real_path(&self.path).parent().unwrap_or(Path::new("")).join(name))
    }

    /// The files under `extends` or `definitions`.
    pub(super) fn named(&self, key: &str) -> Vec<PathBuf> {
        let values = self.tree.get(key).into_iter().flat_map(|it| it.items().iter().chain([it]));
        values.filter_map(Node::as_str).take(MOST_FILES).map(|name| self.beside(name)).collect()
    }

    pub(super) fn list(&self, key: &str) -> &[Node] {
        self.tree.get(key).map(Node::items).unwrap_or_default()
    }

    /// How many of the keys at its top a card has, and how many it does not.
    fn count_keys(&self) -> (usize, usize) {
        let (known, members) = (keys(&[]), self.tree.members());
        let written = members.iter().filter(|(key, _)| !key.value.starts_with("x-"));
        let (ours, others): (Vec<_>, Vec<_>) =
            written.partition(|(key, _)| known.iter().any(|(name, _)| *name == key.value));
        (ours.len(), others.len())
    }

    /// An editor sends every JSON and YAML file, and most are not cards.
    fn looks_like_a_card(&self) -> bool {
        let has = |keys: &[&str]| keys.iter().any(|key| self.tree.get(key).is_some());
        let some_have = |list, key| self.list(list).iter().any(|it| it.get(key).is_some());
        let is_named = has(&["name", "assignment"]);
        if !is_named && some_have("tools", "inputSchema") {
            return false;
        }
        let (ours, others) = self.count_keys();
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let has_stem = self.tree.members().iter().any(|(key, _)| mentions_card_key(&key.value));
        let is_unfinished = !self.parses && matches!(self.tree.content, Content::Map(_));
        let has_sign = some_have("tools", "name")
            || some_have("rules", "require")
            || has(&["denied", "pathAllow", "pathDeny", "hostAllow", "approvalTtl"])
            || (is_named && (has_stem || has(&["extends", "halt", "marks", "principal", "facts"])));
        stem == "card"
            || stem.ends_with(".card")
            || (others == 0 && (is_named || is_unfinished))
            || (has_sign && others <= ours + 1)
    }
}

impl Workspace {
    /// One with nothing open, whose cards are all under `bases`.
    pub fn new(bases: Vec<PathBuf>) -> Self {
        Self { bases, open: BTreeMap::new() }
    }

    /// Gives the text of a file, which then stands for what the disk holds.
    pub fn set(&mut self, path: &Path, text: String) {
        let (real, file) = (real_path(path), File::new(path, Arc::new(Lines::new(text))));
        let was_card = self.open.get(&real).is_some_and(|it| it.is_card);
        let is_card = file.looks_like_a_card() || (was_card && !file.parses);
        self.open.insert(real, Document { file: Arc::new(file), is_card });
    }

    /// Goes back to what the disk holds.
    pub fn close(&mut self, path: &Path) {
        self.open.retain(|_, document| document.file.path != path);
    }

    /// A file's text, from the editor or else from the disk.
    pub fn lines(&self, path: &Path) -> Option<Arc<Lines>> {
        if let Some(document) = self.open.get(&real_path(path)) {
            return Some(Arc::clone(&document.file.lines));
        }
        // Opening a pipe or a device could wait for ever.
        let most = Limits::default().card_bytes as u64;
        fs::metadata(path).ok().filter(|it| it.is_file() && it.len() <= most)?;
        Some(Arc::new(Lines::new(decode(&fs::read(path).ok()?).ok()?)))
    }

    pub(super) fn file(&self, path: &Path) -> Option<Arc<File>> {
        match self.open.get(&real_path(path)) {
            Some(document) => Some(Arc::clone(&document.file)),
            None => Some(Arc::new(File::new(path, self.lines(path)?))),
        }
    }

    /// An open file that is a card, or may become one with the key that is being typed.
    pub(super) fn draft(&self, path: &Path) -> Option<Arc<File>> {
        let Document { file, is_card } = self.open.get(&real_path(path))?;
        (*is_card || file.count_keys().1 <= usize::from(!file.parses)).then(|| Arc::clone(file))
    }

    pub(super) fn open_cards(&self) -> impl Iterator<Item = &Path> {
        self.open.values().filter(|it| it.is_card).map(|it| it.file.path.as_path())
    }

    /// A card, and every base of it that can be read.
    pub(super) fn with_bases(&self, path: &Path) -> Vec<Arc<File>> {
        let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
        let mut waiting: Vec<_> = self.bases.iter().cloned().chain([path.to_owned()]).collect();
        while let Some(path) = waiting.pop().filter(|_| files.len() < MOST_FILES) {
            if seen.insert(real_path(&path))
                && let Some(file) = self.file(&path)
            {
                waiting.extend(file.named("extends"));
                files.push(file);
            }
        }
        files
    }

    fn named_by(&self, path: &Path) -> Vec<PathBuf> {
        let files = self.with_bases(path);
        let named = files.iter().flat_map(|it| ["extends", "definitions"].map(|key| it.named(key)));
        named.flatten().chain(self.bases.iter().cloned()).chain([path.to_owned()]).collect()
    }

    /// The real paths of all the files on which a card's diagnostics depend, missing ones too.
    pub fn files_of(&self, path: &Path) -> BTreeSet<PathBuf> {
        self.named_by(path).iter().map(|it| real_path(it)).collect()
    }

    /// What `capcard lint` would find if all were saved. A file that is no card has none.
    pub fn diagnostics(&self, path: &Path) -> Vec<Diagnostic> {
        let real = real_path(path);
        let defines = |card: &Document| {
            card.is_card && card.file.named("definitions").iter().any(|it| real_path(it) == real)
        };
        let is_definitions = self.open.iter().any(|(other, it)| *other != real && defines(it));
        if is_definitions || !self.open.get(&real).is_some_and(|it| it.is_card) {
            return Vec::new();
        }
        let mut loader = self.bases.iter().fold(Card::loader(), |loader, base| loader.base(base));
        for named in self.named_by(path) {
            if let Some(Document { file, .. }) = self.open.get(&real_path(&named)) {
                loader = loader.file(&file.path, file.lines.text()).file(named, file.lines.text());
            }
        }
        match loader.load(path) {
            Ok(card) => lint::check(&card),
            Err(error) => error.diagnostics().to_vec(),
        }
    }
}
