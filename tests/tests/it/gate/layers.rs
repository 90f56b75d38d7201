//! The library's modules depend one way, in the order that the architecture page gives.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use capcard_tests::repository;

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_alphanumeric() || c == '_')).filter(|word| !word.is_empty())
}

/// The code of a file or a folder, less its comments and unit tests.
fn code(path: &Path) -> String {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return String::new();
    }
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|&line| line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).flat_map(|it| [it, "\n"]).collect()
}

/// What follows each `crate::`: one name, or those in braces.
fn named_from_the_top(code: &str) -> impl Iterator<Item = &str> {
    code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => words(list.split_once(';').unwrap().0).collect::<Vec<_>>(),
        None => words(rest).take(1).collect(),
    })
}

#[test]
fn a_module_uses_only_those_before_it() {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Layer |")).skip(2);
    let order: Vec<_> = rows.map_while(|row| row.split('|').nth(2)).flat_map(words).collect();

    let top = code(&repository("crates/capcard/src/lib.rs"));
    let mut home: HashMap<_, _> = order.iter().map(|&module| (module, module)).collect();
    for export in top.split("pub use ").skip(1) {
        let (module, names) = export.split_once("::").unwrap();
        home.extend(words(names.split_once(';').unwrap().0).map(|name| (name, module)));
    }

    let mut found = BTreeSet::from(["lib"]);
    for entry in fs::read_dir(repository("crates/capcard/src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let Some(place) = order.iter().position(|&module| module == name) else {
            assert_eq!(name, "lib", "the page leaves out a module");
            continue;
        };
        found.insert(order[place]);
        for used in named_from_the_top(&code(&path)).filter_map(|it| home.get(it)) {
            assert!(order[..=place].contains(used), "`{name}` uses `{used}`, which comes later");
        }
    }
    assert_eq!(found.len(), order.len() + 1, "the page names a module that does not exist");
}
