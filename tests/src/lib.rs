//! Helpers shared by the tests, and the doctests of the README and the docs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

#[cfg(doctest)]
mod manual {
    include!(concat!(env!("OUT_DIR"), "/manual.rs"));
}

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A path in the public benchmark data, which only ignored tests may read.
pub fn data(path: &str) -> PathBuf {
    let folder = std::env::var_os("CAPCARD_DATA").expect("CAPCARD_DATA names the data folder");
    Path::new(&folder).join(path)
}

/// One of the workspace's binaries, built on first use.
pub fn binary(name: &str) -> PathBuf {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    let folder = FOLDER.get_or_init(|| {
        let test = std::env::current_exe().unwrap();
        let folder = test.parent().and_then(Path::parent).unwrap();
        let mut build = Command::new(env!("CARGO"));
        // With a test target the features are those of `cargo test`, so nothing is built twice.
        build.args(["build", "--quiet", "--workspace", "--bins", "--test", "it"]);
        if folder.ends_with("release") {
            build.arg("--release");
        }
        // What cargo sets for a test would make build scripts run again.
        for (key, _) in std::env::vars_os() {
            let name = key.to_string_lossy();
            if name.starts_with("CARGO_PKG_")
                || name.starts_with("CARGO_MANIFEST_")
                || name == "OUT_DIR"
            {
                build.env_remove(&key);
            }
        }
        assert!(build.current_dir(repository("")).status().unwrap().success());
        folder.to_owned()
    });
    folder.join(format!("{name}{}", std::env::consts::EXE_SUFFIX))
}

/// The `capcard` command, run from the repository's top.
pub fn capcard() -> Command {
    let mut command = Command::new(binary("capcard"));
    command.current_dir(repository(""));
    command
}

/// The README, the changelog and each page under `docs`, as paths in the repository.
pub fn pages() -> Vec<String> {
    let docs = std::fs::read_dir(repository("docs")).unwrap();
    let names = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let top = ["README.md", "CHANGELOG.md"].map(String::from);
    names.filter(|name| name.ends_with(".md")).chain(top).collect()
}

/// The language and the text of each fenced block on a page.
pub fn fences(page: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(repository(page)).unwrap();
    let blocks = text.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    blocks.map(|(language, text)| (language.to_owned(), text.to_owned())).collect()
}
