//! Points out the arguments of an imported tool that look like paths or URLs.

use crate::base::text::listed;
use crate::checks::schema::refs;
use crate::syntax::Node;

#[rustfmt::skip]
const PATH_WORDS: [&str; 16] = [
    "path", "paths", "filepath", "file", "files", "filename", "filenames", "dir", "dirs",
    "directory", "directories", "folder", "folders", "cwd", "workdir", "pathname",
];
const URL_WORDS: [&str; 8] = ["url", "urls", "uri", "uris", "link", "href", "endpoint", "webhook"];
/// These name paths only in a tool that works on files.
const END_WORDS: [&str; 6] = ["source", "src", "destination", "dest", "dst", "target"];
/// Bounds the walk through `$ref`s.
const STEPS: usize = 5_000;
const DEEPEST: usize = 12;

pub(super) fn hints(tool: &str, args: &Node) -> Vec<String> {
    let on_files = words(tool).iter().any(|word| PATH_WORDS.contains(&word.as_str()));
    let mut finder =
        ResourceFinder { args, on_files, fuel: STEPS, paths: Vec::new(), urls: Vec::new() };
    finder.schema(args, "", 0);
    let kinds = [(finder.paths, "paths", "pathAllow"), (finder.urls, "urls", "hostAllow")];
    let found = kinds.into_iter().filter(|(names, ..)| !names.is_empty());
    let hint = |(names, key, list): (Vec<String>, &str, &str)| {
        let kind = if key == "paths" { "a path" } else { "a URL" };
        let names = listed(names.iter().map(String::as_str));
        format!("{names} may hold {kind}; to confine it, list it under `{key}` and add `{list}`")
    };
    found.map(hint).collect()
}

/// The words of a name in snake, kebab or camel case, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if after_lower && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
        after_lower = c.is_lowercase();
    }
    spaced.split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect()
}

struct ResourceFinder<'a> {
    args: &'a Node,
    on_files: bool,
    fuel: usize,
    paths: Vec<String>,
    urls: Vec<String>,
}

impl ResourceFinder<'_> {
    /// `name` is written as in `paths`, which passes through lists.
    fn schema(&mut self, schema: &Node, name: &str, depth: usize) {
        let Some(fuel) = self.fuel.checked_sub(1).filter(|_| depth < DEEPEST) else { return };
        self.fuel = fuel;
        self.classify(schema, name);
        for (key, inner) in schema.get("properties").map_or(&[][..], Node::members) {
            let dot = if name.is_empty() { "" } else { "." };
            self.schema(inner, &format!("{name}{dot}{}", key.value), depth + 1);
        }
        let pointer = schema.get("$ref").and_then(Node::as_str).and_then(refs::target);
        let args = self.args;
        let branches = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema.get(key));
        let same_name = branches.flat_map(Node::items).chain(schema.get("items"));
        for inner in same_name.chain(pointer.map(|pointer| args.nearest(&pointer))) {
            self.schema(inner, name, depth + 1);
        }
    }

    fn classify(&mut self, schema: &Node, name: &str) {
        let is_string = |kind: &Node| kind.as_str() == Some("string");
        let takes_text = match schema.get("type") {
            Some(kind) => is_string(kind) || kind.items().iter().any(is_string),
            None => ["$ref", "allOf", "anyOf", "oneOf"].iter().all(|key| schema.get(key).is_none()),
        };
        if !takes_text || schema.get("enum").or(schema.get("const")).is_some() {
            return;
        }
        let words = words(name);
        let last = match words.as_slice() {
            [.., kind, name] if name == "name" => kind.as_str(),
            words => words.last().map_or("", String::as_str),
        };
        let found = match schema.get("format").and_then(Node::as_str) {
            Some("uri" | "iri" | "url" | "uri-reference") => &mut self.urls,
            Some("path" | "file-path" | "directory-path") => &mut self.paths,
            _ if URL_WORDS.contains(&last) => &mut self.urls,
            _ if PATH_WORDS.contains(&last) => &mut self.paths,
            _ if self.on_files && END_WORDS.contains(&last) => &mut self.paths,
            _ => return,
        };
        if !found.iter().any(|known| known == name) {
            found.push(name.to_owned());
        }
    }
}
