//! The public API is listed in `tests/api`, so that a change to it is seen in review.

use std::fs;
use std::process::Command;

use capcard_tests::repository;

const LIBRARIES: [&str; 4] = ["capcard", "capcard-mcp", "capcard-store", "capcard-tools"];

/// The crates whose types may appear in it. None of them changes fast.
const MAY_NAME: [&str; 7] =
    ["alloc", "core", "std", "serde", "serde_core", "serde_json", "schemars"];

/// The first segment of each path in a line.
fn crates_named(line: &str) -> impl Iterator<Item = &str> {
    let paths = line.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
    let first = paths.filter_map(|path| Some(path.split_once("::")?.0));
    first.filter(|name| name.starts_with(char::is_lowercase))
}

#[test]
#[ignore = "needs rustdoc's unstable JSON output; .ci/steps/05-api runs it"]
fn the_public_api_is_as_listed() {
    let target = repository("target/api");
    let mut rustdoc = Command::new(env!("CARGO"));
    rustdoc
        .args(["doc", "--quiet", "--no-deps", "--lib", "--all-features", "--target-dir"])
        .arg(&target);
    rustdoc.args(LIBRARIES.iter().flat_map(|name| ["--package", name])).current_dir(repository(""));
    rustdoc
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTDOCFLAGS", "-Z unstable-options --output-format json");
    assert!(rustdoc.status().unwrap().success());
    for name in LIBRARIES {
        let json = target.join(format!("doc/{}.json", name.replace('-', "_")));
        let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true);
        let api = api.build().unwrap().to_string();
        // Whether a type is `Send` and `Sync` is promised; the other auto traits are not.
        let unpromised = ["Freeze for", "Unpin for", "UnwindSafe for", "StructuralPartialEq for"];
        let now: Vec<_> =
            api.lines().filter(|it| !unpromised.iter().any(|u| it.contains(u))).collect();
        let is_foreign = |it: &str| !it.starts_with("capcard") && !MAY_NAME.contains(&it);
        let leaks: Vec<_> = now.iter().filter(|line| crates_named(line).any(is_foreign)).collect();
        assert!(leaks.is_empty(), "{name} exposes a dependency: {leaks:#?}");
        let listing = repository(&format!("tests/api/{name}.txt"));
        if std::env::var_os("CAPCARD_UPDATE").is_some() {
            fs::write(&listing, now.join("\n") + "\n").unwrap();
        }
        let listed = fs::read_to_string(listing).unwrap();
        let gone: Vec<_> = listed.lines().filter(|line| !now.contains(line)).collect();
        assert!(gone.is_empty(), "{name} would break programs that use: {gone:#?}");
        let added: Vec<_> =
            now.iter().filter(|&&line| !listed.lines().any(|it| it == line)).collect();
        assert!(added.is_empty(), "list these in {name} with CAPCARD_UPDATE=1: {added:#?}");
    }
}
