//! Modules depend one way: the library's folders in the order that the architecture page gives,
//! and no module of any crate in a circle with its siblings.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use capcard_tests::repository;

/// The segments of a path from its crate's top.
type Name = Vec<String>;

/// Each module of a crate, with every path that it names.
struct Crate(BTreeMap<Name, Vec<Import>>);

struct Import {
    /// The name that it has in the module.
    alias: String,
    path: Name,
}

/// The words and signs of a file, less its comments and unit tests.
fn tokens(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().take_while(|&line| line != "mod tests {");
    let mut tokens = Vec::new();
    for line in lines.filter(|line| !line.trim_start().starts_with("//")) {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let characters: Vec<_> = line.chars().collect();
        let runs = characters.chunk_by(|&a, &b| (is_word(a) && is_word(b)) || [a, b] == [':'; 2]);
        tokens.extend(runs.map(String::from_iter).filter(|it| !it.trim().is_empty()));
    }
    tokens
}

/// Reads `a::{b, c::d as e}` after `prefix`, and returns the tokens that follow it.
fn read_tree<'t>(mut prefix: Name, tokens: &'t [String], out: &mut Vec<Import>) -> &'t [String] {
    match tokens {
        [open, rest @ ..] if open == "{" => {
            let mut rest = rest;
            while rest[0] != "}" {
                rest = read_tree(prefix.clone(), rest, out);
                rest = rest.strip_prefix(&[",".to_owned()]).unwrap_or(rest);
            }
            &rest[1..]
        }
        [word, rest @ ..] => {
            match word.as_str() {
                "crate" => prefix.clear(),
                "super" => _ = prefix.pop(),
                "self" => {}
                _ => prefix.push(word.clone()),
            }
            let (alias, rest) = match rest {
                [sign, rest @ ..] if sign == "::" => return read_tree(prefix, rest, out),
                [sign, alias, rest @ ..] if sign == "as" => (alias, rest),
                _ => (word, rest),
            };
            out.push(Import { alias: alias.clone(), path: prefix });
            rest
        }
        [] => tokens,
    }
}

impl Crate {
    fn read(source: &Path) -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.add(source, &[]);
        modules
    }

    fn add(&mut self, folder: &Path, module: &[String]) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let stem = path.file_stem().unwrap().to_str().unwrap();
            let name = match stem {
                "tests" => continue,
                "mod" | "lib" | "main" => module.to_vec(),
                _ => [module, &[stem.to_owned()]].concat(),
            };
            if path.is_dir() {
                self.add(&path, &name);
            } else if path.extension().is_some_and(|it| it == "rs") {
                let (tokens, mut imports) = (tokens(&path), Vec::new());
                let mut rest = &tokens[..];
                while let [word, after @ ..] = rest {
                    rest = match word.as_str() {
                        "use" => read_tree(name.clone(), after, &mut imports),
                        "crate" | "super" if after[0] == "::" => {
                            let rest = read_tree(name.clone(), rest, &mut imports);
                            imports.last_mut().unwrap().alias.clear();
                            rest
                        }
                        _ => after,
                    };
                }
                // Only a folder's own file passes names on.
                if name != module {
                    imports.iter_mut().for_each(|import| import.alias.clear());
                }
                self.0.insert(name, imports);
            }
        }
    }

    /// The deepest module on `path`, and the rest of it.
    fn split<'p>(&self, path: &'p [String]) -> (&'p [String], &'p [String]) {
        path.split_at((0..=path.len()).rfind(|&at| self.0.contains_key(&path[..at])).unwrap())
    }

    /// The module that defines what `path` names, through any re-exports.
    fn home(&self, path: &[String]) -> Name {
        let (module, rest) = self.split(path);
        let mut imports = self.0[module].iter().filter(|it| self.split(&it.path).0 != module);
        match imports.find(|import| rest.first() == Some(&import.alias)) {
            Some(export) => self.home(&[&export.path, &rest[1..]].concat()),
            None => module.to_vec(),
        }
    }

    /// Which module uses which of its siblings, with a file that shows it.
    fn uses(&self) -> BTreeMap<(Name, Name), String> {
        let mut uses = BTreeMap::new();
        for (user, imports) in &self.0 {
            for used in imports.iter().map(|import| self.home(&import.path)) {
                if let Some(fork) = user.iter().zip(&used).position(|(a, b)| a != b) {
                    let why = format!("{} uses {}", user.join("::"), used.join("::"));
                    uses.insert((user[..=fork].to_vec(), used[..=fork].to_vec()), why);
                }
            }
        }
        uses
    }

    /// The uses that are part of a circle.
    fn circles(&self) -> Vec<String> {
        let uses = self.uses();
        let leads_back = |start: &Name, goal: &Name| {
            let (mut seen, mut open) = (BTreeSet::new(), vec![start]);
            while let Some(at) = open.pop() {
                let next = uses.keys().filter(|(user, _)| user == at).map(|(_, used)| used);
                open.extend(next.filter(|&used| seen.insert(used)));
            }
            seen.contains(goal)
        };
        let circular = uses.iter().filter(|((user, used), _)| leads_back(used, user));
        circular.map(|(_, why)| why.clone()).collect()
    }
}

#[test]
fn a_folder_uses_only_those_before_it() {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Folder |")).skip(2);
    let order: Vec<_> = rows.map_while(|row| row.split(['`', '/']).nth(1)).collect();
    let library = Crate::read(&repository("crates/capcard/src"));

    let folders: BTreeSet<_> = library.0.keys().filter_map(|it| Some(&**it.first()?)).collect();
    assert_eq!(folders, order.iter().copied().collect(), "the page lists other folders");
    let place = |module: &Name| order.iter().position(|&it| it == module[0]);
    for ((user, used), why) in library.uses() {
        assert!(place(&used) <= place(&user), "{why}, which comes later");
    }
}

#[test]
fn no_module_is_in_a_circle_with_its_siblings() {
    let mut circles = Vec::new();
    for folder in fs::read_dir(repository("crates")).unwrap().map(|entry| entry.unwrap().path()) {
        let name = folder.file_name().unwrap().display();
        let found = Crate::read(&folder.join("src")).circles();
        circles.extend(found.iter().map(|why| format!("{name}: {why}")));
    }
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_circle_is_found_at_any_depth_and_through_a_re_export() {
    let source = tempfile::tempdir().unwrap();
    fs::create_dir_all(source.path().join("outer/deep")).unwrap();
    for (file, text) in [
        ("lib.rs", "mod outer;\npub use outer::First as Renamed;"),
        ("outer/mod.rs", "pub use first::First;"),
        ("outer/first.rs", "use super::{deep::{self, leaf::Leaf}};"),
        ("outer/bystander.rs", "use super::First;"),
        ("outer/deep/mod.rs", ""),
        ("outer/deep/leaf.rs", "fn make() { crate::Renamed::new() }"),
    ] {
        fs::write(source.path().join(file), text).unwrap();
    }
    assert_eq!(
        Crate::read(source.path()).circles(),
        ["outer::deep::leaf uses outer::first", "outer::first uses outer::deep::leaf"]
    );
}
