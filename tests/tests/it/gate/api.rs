//! The public API is listed in `tests/api`, so that a change to it is seen in review.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use capcard_tests::repository;
use public_api::PublicApi;
use serde_json::Value;

const LIBRARIES: [&str; 5] =
    ["capcard", "capcard-approvals", "capcard-mcp", "capcard-store", "capcard-tools"];

/// The crates whose types may appear in it. None of them changes fast.
const MAY_NAME: [&str; 7] =
    ["alloc", "core", "std", "serde", "serde_core", "serde_json", "schemars"];

/// The one function that names another crate: a host mounts the page as axum's router.
const ROUTER: &str = "fn capcard_approvals::ApprovalsPage::router<";

/// The MCP server also names the traits of streams and of HTTP, which are as stable.
const MCP_MAY_NAME: [&str; 5] = ["bytes", "http", "http_body", "tokio", "tower_service"];

/// Whether a type is `Send` and `Sync` is promised; the other auto traits are not.
const UNPROMISED: [&str; 4] =
    ["Freeze for", "Unpin for", "UnwindSafe for", "StructuralPartialEq for"];

const DECLARATIONS: [&str; 4] = ["pub struct ", "pub enum ", "pub trait ", "pub type "];

/// The `impl` line implies these, and their text differs between derived and written ones.
fn is_serde_method(line: &str) -> bool {
    (line.contains("::serialize<") && line.contains("::Serializer"))
        || (line.contains("::deserialize<") && line.contains("::Deserializer"))
}

fn is_in_path(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == ':'
}

/// The first segment of each path in a line.
fn crates_named(line: &str) -> impl Iterator<Item = &str> {
    let first = line.split(|c| !is_in_path(c)).filter_map(|path| Some(path.split_once("::")?.0));
    first.filter(|name| name.starts_with(char::is_lowercase))
}

/// Maps the path where a type or trait is defined, or exported, to the path where it is exported.
#[derive(Default)]
struct Exports(HashMap<String, String>);

impl Exports {
    fn add(&mut self, api: &PublicApi, json: &Path) {
        let docs: Value = serde_json::from_slice(&fs::read(json).unwrap()).unwrap();
        for item in api.items() {
            let line = item.to_string();
            let Some((_, rest)) = DECLARATIONS.iter().find_map(|start| line.split_once(start))
            else {
                continue;
            };
            let exported = rest.split(|c| !is_in_path(c)).next().unwrap().trim_end_matches(':');
            // An associated type has no path of its own.
            if let Some(defined) = docs["paths"][item.id().0.to_string()]["path"].as_array() {
                let defined: Vec<_> = defined.iter().flat_map(Value::as_str).collect();
                self.0.entry(defined.join("::")).or_insert_with(|| exported.to_owned());
                self.0.insert(exported.to_owned(), exported.to_owned());
            }
        }
    }

    /// Rustdoc names another crate's type, or a sealed trait, by the module that defines it.
    fn public_path(&self, path: &str) -> String {
        let segments: Vec<_> = path.split("::").collect();
        let Some(at) = segments.iter().position(|it| it.starts_with(char::is_uppercase)) else {
            return path.to_owned();
        };
        let (modules, names) = segments.split_at(at);
        let modules = match (self.0.get(&segments[..=at].join("::")), modules) {
            (Some(exported), _) => return [&[exported.as_str()], &names[1..]].concat().join("::"),
            // Constants are listed where they are exported.
            _ if !names[0].contains(char::is_lowercase) => modules,
            (None, [name, ..]) if name.starts_with("capcard") => &[*name, "{private}"],
            // The other crates export their types from a top-level module.
            (None, _) => &modules[..at.min(2)],
        };
        [modules, names].concat().join("::")
    }

    fn with_public_paths(&self, line: &str) -> String {
        let mut listed = String::new();
        for piece in line.split_inclusive(|c| !is_in_path(c)) {
            let path = piece.trim_end_matches(|c| !is_in_path(c) || c == ':');
            listed += &self.public_path(path);
            listed += &piece[path.len()..];
        }
        listed
    }
}

#[test]
fn no_private_module_is_listed() {
    let pairs =
        [("capcard::state::Ticket", "capcard::Ticket"), ("capcard::Ticket", "capcard::Ticket")];
    let exports = Exports(pairs.map(|(from, to)| (from.into(), to.into())).into());
    for (line, listed) in [
        (
            "fn capcard::Ticket::id(&capcard::state::Ticket)",
            "fn capcard::Ticket::id(&capcard::Ticket)",
        ),
        (
            "capcard::Ticket: capcard::a::b::Sealed<T>",
            "capcard::Ticket: capcard::{private}::Sealed<T>",
        ),
        ("-> std::io::error::Result<Self>", "-> std::io::Result<Self>"),
        ("const capcard::reason::OK: &str", "const capcard::reason::OK: &str"),
    ] {
        assert_eq!(exports.with_public_paths(line), listed);
    }
}

#[test]
#[ignore = "needs rustdoc's unstable JSON output; .ci/steps/05-api runs it"]
fn the_public_api_is_as_listed() {
    let folder = std::env::var_os("CAPCARD_API_JSON").expect("set by .ci/steps/05-api");
    // A library comes after those that it uses, so their exports are known.
    let mut exports = Exports::default();
    for name in LIBRARIES {
        let json = Path::new(&folder).join(format!("{}.json", name.replace('-', "_")));
        let builder = public_api::Builder::from_rustdoc_json(&json).omit_blanket_impls(true);
        let api = builder.build().unwrap();
        exports.add(&api, &json);
        let mut now: Vec<_> =
            api.items().map(|item| exports.with_public_paths(&item.to_string())).collect();
        now.retain(|line| !UNPROMISED.iter().any(|it| line.contains(it)));
        now.retain(|line| !is_serde_method(line));

        let also: &[&str] = if name == "capcard-mcp" { &MCP_MAY_NAME } else { &[] };
        let is_foreign =
            |it: &str| !it.starts_with("capcard") && !MAY_NAME.contains(&it) && !also.contains(&it);
        let is_leak = |line: &&String| !line.contains(ROUTER) && crates_named(line).any(is_foreign);
        let leaks: Vec<_> = now.iter().filter(is_leak).collect();
        assert!(leaks.is_empty(), "{name} exposes a dependency: {leaks:#?}");

        let listing = repository(&format!("tests/api/{name}.txt"));
        if std::env::var_os("CAPCARD_BLESS").is_some() {
            fs::write(&listing, now.join("\n") + "\n").unwrap();
        }
        let listed: Vec<_> =
            fs::read_to_string(listing).unwrap().lines().map(String::from).collect();
        let gone: Vec<_> = listed.iter().filter(|line| !now.contains(line)).collect();
        assert!(gone.is_empty(), "{name} would break programs that use: {gone:#?}");
        let added: Vec<_> = now.iter().filter(|line| !listed.contains(line)).collect();
        assert!(added.is_empty(), "list these in {name} with CAPCARD_BLESS=1: {added:#?}");
    }
}
