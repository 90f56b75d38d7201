//! Finds and parses every file of a card: the loaded one, its bases and its definitions.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::Limits;
use crate::base::json::Number;
use crate::base::text::{decode, near_miss, quoted};
use crate::syntax::{Content, Node, Problem, Problems, Source, Sources, Span, Text};

/// The most files in one card, definitions included.
const MOST_FILES: usize = 64;
/// The most `extends` in a row.
const DEEPEST: usize = 16;

pub(crate) struct FileOptions<'a> {
    pub(crate) limits: &'a Limits,
    /// The texts that take the place of the disk, by their normalised paths.
    pub(crate) given: &'a BTreeMap<PathBuf, Arc<str>>,
    pub(crate) bases: &'a [PathBuf],
}

/// What the host asked to load.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    Path(&'a Path),
    Text(&'a str),
}

#[derive(Clone)]
pub(crate) struct Files {
    pub(crate) sources: Sources,
    /// Each after its bases, and those that only the host named last. Empty if the loaded file
    /// could not be parsed.
    pub(super) cards: Vec<File>,
    pub(super) definitions: Vec<File>,
    /// Whether a file of definitions could not be read.
    pub(super) lacks_definitions: bool,
}

#[derive(Clone)]
pub(super) struct File {
    pub(super) source: Arc<Source>,
    pub(super) tree: Node,
    pub(super) is_imposed: bool,
}

impl File {
    pub(super) fn has_tools(&self) -> bool {
        self.tree.get("tools").is_some()
    }
}

/// `path` without `.`, and without each `..` that follows a name.
pub(crate) fn normalised(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        match (part, parts.last()) {
            (Component::ParentDir, Some(Component::Normal(_))) => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.into_iter().collect()
}

/// Where a file is.
struct Place {
    /// As messages show it.
    path: PathBuf,
    /// With its links resolved, if it is on the disk. It tells one file from another.
    real: PathBuf,
    /// False for embedded text and all that it names.
    may_use_disk: bool,
}

impl Place {
    fn on_disk(path: &Path) -> Self {
        let real = path.canonicalize().unwrap_or_else(|_| normalised(path));
        Self { path: path.to_owned(), real, may_use_disk: true }
    }

    fn embedded(path: &Path) -> Self {
        Self { path: normalised(path), real: normalised(path), may_use_disk: false }
    }

    /// The file that this one calls `name`. A link to a base must not change what that base
    /// extends, so names start from where the file really is.
    fn beside(&self, name: &str) -> Self {
        let from = |file: &Path| file.parent().unwrap_or(Path::new("")).join(name);
        if !self.may_use_disk {
            return Self::embedded(&from(&self.path));
        }
        let (shown, real) = (normalised(&from(&self.path)), Self::on_disk(&from(&self.real)).real);
        let is_same = shown.canonicalize().ok() == real.canonicalize().ok();
        Self { path: if is_same { shown } else { real.clone() }, real, may_use_disk: true }
    }
}

/// Why a file's text is not to be had.
enum Unread {
    Missing(io::Error),
    NotGiven,
    TooLarge,
    Encoding(String),
}

struct Reader<'a> {
    options: &'a FileOptions<'a>,
    problems: &'a mut Problems,
    bytes_left: usize,
    /// Every file but the loaded one.
    others: Vec<Arc<Source>>,
    /// The number of each card that has been reached.
    numbers: HashMap<PathBuf, u16>,
    /// The chain of `extends` that is being followed.
    chain: Vec<Arc<Source>>,
    cards: Vec<File>,
    definitions: Vec<File>,
    definitions_read: Vec<PathBuf>,
    lacks_definitions: bool,
}

/// What is wrong goes to `problems`.
pub(crate) fn files(
    name: String,
    start: Start<'_>,
    options: &FileOptions<'_>,
    problems: &mut Problems,
) -> Files {
    let mut reader = Reader {
        options,
        problems,
        bytes_left: options.limits.card_bytes,
        others: Vec::new(),
        numbers: HashMap::new(),
        chain: Vec::new(),
        cards: Vec::new(),
        definitions: Vec::new(),
        definitions_read: Vec::new(),
        lacks_definitions: false,
    };
    let loaded = reader.loaded(name, start);
    if !reader.cards.is_empty() {
        for base in options.bases {
            reader.impose(base, start);
        }
    }
    let Reader { others, cards, definitions, lacks_definitions, .. } = reader;
    Files { sources: Sources::new(loaded, &others), cards, definitions, lacks_definitions }
}

impl Reader<'_> {
    fn loaded(&mut self, name: String, start: Start<'_>) -> Arc<Source> {
        let (place, text) = match start {
            Start::Text(text) => {
                (Place::embedded(Path::new(&name)), self.count(text.len()).map(|()| text.into()))
            }
            Start::Path(path) => {
                let place = Place::on_disk(path);
                let text = self.text(&place);
                (place, text)
            }
        };
        let most = self.options.limits.card_bytes;
        let (code, message) = match text {
            Ok(text) => {
                let path = place.may_use_disk.then(|| place.path.clone());
                let source = Arc::new(Source::new(name, path, &text));
                self.add_card(&place, &source);
                return source;
            }
            Err(Unread::Missing(error)) => {
                ("unreadable", format!("cannot read {}: {error}", quoted(&name)))
            }
            Err(Unread::NotGiven) => ("unreadable", format!("cannot read {}", quoted(&name))),
            Err(Unread::TooLarge) => ("too-large", format!("the card is larger than {most} bytes")),
            Err(Unread::Encoding(error)) => ("encoding", error),
        };
        self.problems.push(Problem::error(code, Span::TOP, message));
        Arc::new(Source::new(name, None, ""))
    }

    fn impose(&mut self, base: &Path, start: Start<'_>) {
        let is_embedded = matches!(start, Start::Text(_)) && self.given(base).is_some();
        let place = if is_embedded { Place::embedded(base) } else { Place::on_disk(base) };
        let known = self.cards.len();
        let number = self.extend(&place, Span::TOP);
        for (at, file) in self.cards.iter_mut().enumerate() {
            let is_named = Some(file.source.file) == number;
            file.is_imposed |= is_named;
            if file.has_tools() && (is_named || at >= known) {
                let message =
                    "a base that the host imposes may only add checks, but this has `tools`";
                let problem = Problem::error("invalid-layer", file.tree.key_span("tools"), message);
                self.problems
                    .push(problem.help("load this file as the card, or remove its `tools`"));
            }
        }
    }

    fn add_card(&mut self, place: &Place, source: &Arc<Source>) {
        self.numbers.insert(place.real.clone(), source.file);
        let Some(tree) = source.tree(self.problems) else { return };
        if !is_known_format(&tree, self.problems) {
            return;
        }
        self.chain.push(Arc::clone(source));
        for name in file_names(&tree, "extends", self.problems) {
            self.extend(&place.beside(&name.value), name.span);
        }
        self.chain.pop();
        if tree.get("tools").is_some() {
            let before = self.problems.count();
            for name in file_names(&tree, "definitions", self.problems) {
                self.add_definitions(&place.beside(&name.value), name.span);
            }
            self.lacks_definitions |= self.problems.count() > before;
        }
        self.cards.push(File { source: Arc::clone(source), tree, is_imposed: false });
    }

    /// Adds the card that `named_at` names, unless it has been reached before. Returns its number.
    fn extend(&mut self, place: &Place, named_at: Span) -> Option<u16> {
        if let Some(&number) = self.numbers.get(&place.real) {
            let cycle = self.chain.iter().skip_while(|source| source.file != number);
            let names: Vec<_> = cycle.map(|source| quoted(&source.name)).collect();
            if let Some(first) = names.first() {
                let message =
                    format!("`extends` makes a cycle: {}, then {first} again", names.join(", "));
                let problem = Problem::error("extends-cycle", named_at, message);
                self.problems
                    .push(problem.help("remove this entry; a base need not name what extends it"));
            }
            return Some(number);
        }
        if self.chain.len() > DEEPEST {
            let message = format!("`extends` goes more than {DEEPEST} files deep");
            let problem = Problem::error("too-large", named_at, message);
            self.problems.push(problem.help("name the bases side by side, in one list"));
            return None;
        }
        let source = self.other(place, named_at, "the base")?;
        self.add_card(place, &source);
        Some(source.file)
    }

    fn add_definitions(&mut self, place: &Place, named_at: Span) {
        if self.definitions_read.contains(&place.real) {
            return;
        }
        let Some(source) = self.other(place, named_at, "the definitions") else { return };
        self.definitions_read.push(place.real.clone());
        if let Some(tree) = source.tree(self.problems) {
            self.definitions.push(File { source, tree, is_imposed: false });
        }
    }

    /// Reads a file that another one names, or that the host imposes.
    fn other(&mut self, place: &Place, named_at: Span, what: &str) -> Option<Arc<Source>> {
        let name = place.path.display().to_string();
        let number =
            u16::try_from(self.others.len() + 1).ok().filter(|&it| usize::from(it) < MOST_FILES);
        let Some(number) = number else {
            let message = format!("the card has more than {MOST_FILES} files");
            self.problems.push(Problem::error("too-large", named_at, message).help("merge some"));
            return None;
        };
        // Opening a pipe or a device could wait for ever.
        let is_special = place.may_use_disk && place.real.metadata().is_ok_and(|it| !it.is_file());
        let is_named_by_card = named_at != Span::TOP;
        let text = if is_special && is_named_by_card {
            Err(Unread::Missing(io::Error::other("it is not a plain file")))
        } else {
            self.text(place)
        };
        match text {
            Ok(text) => {
                let path = place.may_use_disk.then(|| place.path.clone());
                let source = Arc::new(Source::new(name, path, &text).numbered(number));
                self.others.push(Arc::clone(&source));
                Some(source)
            }
            Err(unread) => {
                let subject = format!("{what} {}", quoted(&name));
                self.problems.push(self.problem(unread, place, named_at, &subject));
                None
            }
        }
    }

    fn problem(&self, unread: Unread, place: &Place, named_at: Span, subject: &str) -> Problem {
        match unread {
            Unread::Missing(error) => {
                let message = format!("cannot read {subject}: {error}");
                let help = match (similar_file(&place.path), named_at == Span::TOP) {
                    (Some(likely), _) => format!("did you mean {}?", quoted(&likely)),
                    (None, true) => {
                        "the host imposes it; check the path that it was given".to_owned()
                    }
                    (None, false) => {
                        "the path starts from the folder of the file that names it".to_owned()
                    }
                };
                Problem::error("missing-file", named_at, message).help(help)
            }
            Unread::NotGiven => {
                let message = format!("the card was loaded from text, and {subject} was not given");
                let help = "give its text with `CardLoader::file`, or load the card from its path";
                Problem::error("missing-file", named_at, message).help(help)
            }
            Unread::TooLarge => {
                let most = self.options.limits.card_bytes;
                let message = format!("with {subject}, the card is larger than {most} bytes");
                Problem::error("too-large", named_at, message)
            }
            Unread::Encoding(error) => {
                Problem::error("encoding", named_at, format!("in {subject}, {error}"))
            }
        }
    }

    fn given(&self, path: &Path) -> Option<&Arc<str>> {
        self.options.given.get(&normalised(path))
    }

    fn text(&mut self, place: &Place) -> Result<Arc<str>, Unread> {
        if let Some(text) = self.given(&place.path).cloned() {
            return self.count(text.len()).map(|()| text);
        }
        if !place.may_use_disk {
            return Err(Unread::NotGiven);
        }
        let (mut bytes, most) = (Vec::new(), self.bytes_left as u64 + 1);
        let read = fs::File::open(&place.path).and_then(|it| it.take(most).read_to_end(&mut bytes));
        self.count(read.map_err(Unread::Missing)?)?;
        decode(&bytes).map(Into::into).map_err(|error| Unread::Encoding(error.to_string()))
    }

    fn count(&mut self, bytes: usize) -> Result<(), Unread> {
        let left = self.bytes_left.checked_sub(bytes);
        self.bytes_left = left.unwrap_or(0);
        left.map(drop).ok_or(Unread::TooLarge)
    }
}

/// The file in the same folder whose name is nearly that of `path`.
fn similar_file(path: &Path) -> Option<String> {
    let folder = Path::new(".").join(path.parent()?);
    let entries = fs::read_dir(folder).ok()?.take(2_000).flatten();
    let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let wanted = path.file_name()?.to_str()?;
    let others = || names.iter().map(String::as_str).filter(|name| *name != wanted);
    let same_stem = others().find(|name| Path::new(name).file_stem() == path.file_stem());
    same_stem.or_else(|| near_miss(wanted, others())).map(str::to_owned)
}

/// The value of `extends` or of `definitions`: one name, or a list of them.
fn file_names(card: &Node, key: &str, problems: &mut Problems) -> Vec<Text> {
    let Some(node) = card.get(key) else { return Vec::new() };
    let mut names = match &node.content {
        Content::String(_) => node.to_text(key, problems).into_iter().collect(),
        Content::List(_) => card.texts(key, problems).unwrap_or_default(),
        _ => {
            problems.push(node.mismatch(key, "the path of a file, or a list of them"));
            Vec::new()
        }
    };
    names.retain(|name| {
        let is_local = !name.value.contains("://") && !name.value.trim().is_empty();
        if !is_local {
            let message =
                format!("{} in `{key}` is not the path of a local file", quoted(&name.value));
            let problem = Problem::error("invalid-value", name.span, message);
            problems.push(problem.help("keep a copy beside the card, and name that"));
        }
        is_local
    });
    names
}

/// A newer card is refused for that alone: its other keys may mean anything.
fn is_known_format(card: &Node, problems: &mut Problems) -> bool {
    let Some(format) = card.get("format") else { return true };
    match format.content {
        Content::Number(Number::Int(1)) => {}
        Content::Number(newer @ (Number::Int(2..) | Number::Big(_))) => {
            let message =
                format!("the card's `format` is {newer}, and this capcard reads format 1");
            let problem = Problem::error("newer-format", format.span, message);
            problems.push(problem.help("upgrade capcard"));
            return false;
        }
        _ => problems.push(format.mismatch("format", "`1`")),
    }
    true
}
